#include "system.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#if defined(__APPLE__)
#include <mach-o/dyld.h>
#endif

/* Files that can stay open are read faster, and need no hidden name while they are written. */
static void allow_many_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
#if defined(__APPLE__)
    if (limit.rlim_max > OPEN_MAX && limit.rlim_cur < OPEN_MAX) limit.rlim_cur = OPEN_MAX; /* It takes no more. */
#else
    limit.rlim_cur = limit.rlim_max;
#endif
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int count, char **words) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size is then an error that can be named. */
    allow_many_files();
    return cli_main(count, words);
}

static bool find_self(char out[PATH_MAX]) {
#if defined(__APPLE__)
    char started[PATH_MAX];
    return _NSGetExecutablePath(started, &(uint32_t){sizeof started}) == 0 && realpath(started, out);
#else
    return realpath("/proc/self/exe", out);
#endif
}

int cli_become(const char *program, char **words) {
    char self[PATH_MAX], beside[PATH_MAX];
    if (find_self(self) &&
        snprintf(beside, sizeof beside, "%.*s%s", (int)(cli_name_in_path(self) - self), self, program) < PATH_MAX) {
        execv(beside, words);
        if (errno != ENOENT) return errno;
    }
    execvp(program, words);
    return errno;
}

FILE *cli_open_to_read(const char *path) { return fopen(path, "rb"); }

const char *cli_name_in_path(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

double cli_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

bool cli_stderr_is_terminal(void) { return isatty(STDERR_FILENO); }

int cli_terminal_columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static volatile sig_atomic_t caught_signal;

static void catch_signal(int number) { caught_signal = number; }

/* A signal that is ignored, as under nohup, stays so. */
void cli_catch_interrupts(cli_catching catching) {
    static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof ending_signals / sizeof *ending_signals; i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN) continue;
        action = (struct sigaction){.sa_handler = catching == CLI_CATCH_NONE ? SIG_DFL : catch_signal,
                                    .sa_flags = SA_RESTART | (catching == CLI_CATCH_ONE ? (int)SA_RESETHAND : 0)};
        sigaction(ending_signals[i], &action, NULL);
    }
}

bool cli_is_interrupted(void) { return caught_signal != 0; }
void cli_end_by_interrupt(void) { raise(caught_signal); }
