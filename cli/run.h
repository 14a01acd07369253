/* Reading whole models under the progress bar. */
#ifndef INGOT_CLI_RUN_H
#define INGOT_CLI_RUN_H

#include <ingot/run.h>

#include "progress.h"

#define CLI_THREADS_OPTION \
    { "--threads", "N", "how many threads to use; by default one per CPU" }

/* Starts the bar, which the caller finishes. */
static inline ingot_run_options cli_start_run(cli_progress *progress, size_t threads) {
    cli_progress_start(progress);
    return (ingot_run_options){sizeof(ingot_run_options), threads, cli_progress_report, progress};
}

#endif
