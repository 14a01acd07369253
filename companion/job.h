/* What both commands have: how they fail, their progress, and their files. */
#ifndef INGOT_COMPANION_JOB_H
#define INGOT_COMPANION_JOB_H

#include <stdio.h>

#include "cli/companion.h"
#include "cli/print.h"
#include "cli/progress.h"

typedef struct {
    const cli_text_options *options;
    cli_progress progress;
    uint64_t done, total, reported; /* Tokens. */
    ingot_error error;
} job;

#define TRY(call)                            \
    do {                                     \
        const ingot_status tried = (call);   \
        if (tried != INGOT_OK) return tried; \
    } while (0)

__attribute__((format(printf, 3, 4))) void job_set_error(job *j, ingot_status status, const char *format, ...);
/* A macro, so that the analyser sees the status. */
#define job_fail(j, status, ...) (job_set_error(j, status, __VA_ARGS__), (ingot_status)(status))
/* Fails with errno, as the cause of what went wrong with `path`. `remedy` may be empty. */
void job_set_file_error(job *j, const char *path, const char *remedy);
#define job_fail_file(j, path, remedy) (job_set_file_error(j, path, remedy), (ingot_status)INGOT_ERR_IO)
/* If so, progress and the kind of a failure go to stderr as lines, and an evaluation's Markdown follows its JSON. */
bool job_reports_to_python(void);
/* Prints the error, and returns the exit status that goes with it. */
int job_give_up(const job *j);
__attribute__((format(printf, 2, 3))) void job_warn(job *j, const char *format, ...);

/* Starts the bar anew, for `total` tokens. */
void job_expect(job *j, uint64_t total);
/* Draws the bar. False once a signal has come. */
bool job_goes_on(job *j);

int job_threads(const job *j);

typedef struct {
    char text[4096];
} job_path;

/* A name for a large file in the temporary folder. Its user removes it as soon as it is open. */
job_path job_temporary_path(const char *extension);

/* Fails if writing `output` would replace `input`. */
ingot_status job_protect(job *j, const char *input, const char *output);

/* The last part of a path or address, as messages show it. The caller frees it. */
char *job_short_name(const char *path);

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

#endif
