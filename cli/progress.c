#include "progress.h"

#include <ingot/hub.h>

#include "print.h"
#include "system.h"

static bool is_uninterrupted(void *context) {
    (void)context;
    return !cli_is_interrupted();
}

void cli_progress_start(cli_progress *progress) {
    *progress = (cli_progress){.on_terminal = cli_stderr_is_terminal(), .started = cli_seconds()};
    cli_catch_interrupts(CLI_CATCH_ALL);
    ingot_set_waiter((ingot_waiter){is_uninterrupted, NULL});
}

static int bar_width(void) {
    enum { WIDEST = 40, ROOM_FOR_FIGURES = 40 };
    const int columns = cli_terminal_columns();
    if (columns == 0 || columns >= WIDEST + ROOM_FOR_FIGURES) return WIDEST;
    return columns > ROOM_FOR_FIGURES ? columns - ROOM_FOR_FIGURES : 0;
}

static void draw(double fraction, uint64_t done, double elapsed, const char *unit) {
    const int width = bar_width();
    fputs("\r[", stderr);
    for (int i = 0; i < width; i++) fputc(i < fraction * width ? '#' : '-', stderr);
    fprintf(stderr, "] %3d%%", (int)(100 * fraction));
    if (done > 0 && elapsed > 0) {
        const unsigned long left = (unsigned long)(elapsed / fraction - elapsed + 0.5);
        const uint64_t rate = (uint64_t)((double)done / elapsed);
        fprintf(stderr, "  %s%s/s  %lu:%02lu left", (unit ? cli_number_text(rate) : cli_bytes_text(rate)).text,
                unit ? unit : "", left / 60, left % 60);
    }
    fputs("\033[K", stderr);
    fflush(stderr);
}

bool cli_progress_report(void *context, uint64_t done, uint64_t total) {
    const double seconds_between_draws = 0.1;
    cli_progress *progress = context;
    const double time = progress->on_terminal ? cli_seconds() : 0;
    if (progress->on_terminal && (done == total || time - progress->drawn_at >= seconds_between_draws)) {
        draw(total > 0 ? (double)done / (double)total : 1, done, time - progress->started, progress->unit);
        progress->drawn_at = time;
        progress->is_drawn = true;
    }
    progress->has_cancelled = cli_is_interrupted();
    return !progress->has_cancelled;
}

static double finish(const cli_progress *progress, bool may_end) {
    if (progress->is_drawn) fputs("\r\033[K", stderr);
    fflush(stderr);
    cli_catch_interrupts(may_end || cli_is_interrupted() ? CLI_CATCH_NONE : CLI_CATCH_ONE);
    if (may_end && cli_is_interrupted()) cli_end_by_interrupt();
    return cli_seconds() - progress->started;
}

double cli_progress_finish(cli_progress *progress) { return finish(progress, true); }
double cli_progress_finish_writing(cli_progress *progress) { return finish(progress, progress->has_cancelled); }
