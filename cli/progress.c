#include "progress.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <ingot/hub.h>

#include "print.h"

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static volatile sig_atomic_t caught_signal;

static void catch_signal(int number) { caught_signal = number; }

/* A signal that is ignored, as under nohup, stays so. */
static void handle_ending_signals(void (*handler)(int), int flags) {
    for (size_t i = 0; i < sizeof ending_signals / sizeof *ending_signals; i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN) continue;
        action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | flags};
        sigaction(ending_signals[i], &action, NULL);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool is_uninterrupted(void *context) {
    (void)context;
    return caught_signal == 0;
}

void cli_progress_start(cli_progress *progress) {
    *progress = (cli_progress){.on_terminal = isatty(STDERR_FILENO), .started = now()};
    handle_ending_signals(catch_signal, 0);
    ingot_set_waiter((ingot_waiter){is_uninterrupted, NULL});
}

static int bar_width(void) {
    enum { WIDEST = 40, ROOM_FOR_FIGURES = 40 };
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_col >= WIDEST + ROOM_FOR_FIGURES)
        return WIDEST;
    return size.ws_col > ROOM_FOR_FIGURES ? size.ws_col - ROOM_FOR_FIGURES : 0;
}

static void draw(double fraction, uint64_t done, double elapsed) {
    const int width = bar_width();
    fputs("\r[", stderr);
    for (int i = 0; i < width; i++) fputc(i < fraction * width ? '#' : '-', stderr);
    fprintf(stderr, "] %3d%%", (int)(100 * fraction));
    if (done > 0 && elapsed > 0) {
        const unsigned long left = (unsigned long)(elapsed / fraction - elapsed + 0.5);
        fprintf(stderr, "  %s/s  %lu:%02lu left", cli_bytes_text((uint64_t)((double)done / elapsed)).text, left / 60,
                left % 60);
    }
    fputs("\033[K", stderr);
    fflush(stderr);
}

bool cli_progress_report(void *context, uint64_t done, uint64_t total) {
    const double seconds_between_draws = 0.1;
    cli_progress *progress = context;
    const double time = progress->on_terminal ? now() : 0;
    if (progress->on_terminal && (done == total || time - progress->drawn_at >= seconds_between_draws)) {
        draw(total > 0 ? (double)done / (double)total : 1, done, time - progress->started);
        progress->drawn_at = time;
        progress->is_drawn = true;
    }
    progress->has_cancelled = caught_signal != 0;
    return !progress->has_cancelled;
}

static double finish(const cli_progress *progress, bool may_end) {
    if (progress->is_drawn) fputs("\r\033[K", stderr);
    fflush(stderr);
    handle_ending_signals(may_end || caught_signal ? SIG_DFL : catch_signal, (int)SA_RESETHAND);
    if (may_end && caught_signal) raise(caught_signal);
    return now() - progress->started;
}

double cli_progress_finish(cli_progress *progress) { return finish(progress, true); }
double cli_progress_finish_writing(cli_progress *progress) { return finish(progress, progress->has_cancelled); }
