/* A progress bar on stderr, if that is a terminal, and stopping cleanly on a signal. */
#ifndef INGOT_CLI_PROGRESS_H
#define INGOT_CLI_PROGRESS_H

#include <ingot/convert.h>

typedef struct {
    bool on_terminal, is_drawn, has_cancelled;
    double started, drawn_at; /* Seconds. */
    const char *unit;         /* NULL for bytes, or such as " tokens". Set it after the start. */
} cli_progress;

/* From here on, a signal that would end the program makes cli_progress_report() return false. */
void cli_progress_start(cli_progress *progress);

/* An ingot_progress_fn, whose context is a cli_progress. */
bool cli_progress_report(void *context, uint64_t done, uint64_t total);

/* Clears the bar and returns the seconds taken. If a signal came, the program now ends by it. */
double cli_progress_finish(cli_progress *progress);
/* The same after work that writes files. A signal that comes too late to stop it is dropped, now and from here on, so
 * that a run which ends as interrupted has changed nothing. A second one is not. */
double cli_progress_finish_writing(cli_progress *progress);

#endif
