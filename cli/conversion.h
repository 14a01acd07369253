/* Planning a conversion, running it and saying what it did. */
#ifndef INGOT_CLI_CONVERSION_H
#define INGOT_CLI_CONVERSION_H

#include "command.h"
#include "progress.h"

ingot_effort cli_effort(const cli_arguments *arguments, size_t option);

/* `options` are the plan's, with the progress function left for this to fill. Returns the exit status. */
int cli_convert(const char *input, const char *output, ingot_convert_options options, bool dry_run, bool json);

/* The same for a plan that is made already, with cli_progress_report() and `progress` as its progress function. */
int cli_run_plan(ingot_plan *plan, cli_progress *progress, bool dry_run, bool json);

#endif
