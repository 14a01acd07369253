/* The table of commands. */
#include <string.h>

#include "command.h"

extern const cli_command cli_architectures_command, cli_calibrate_command, cli_evaluate_command, cli_check_command,
    cli_completion_command, cli_convert_command, cli_devices_command, cli_diff_command, cli_dtypes_command,
    cli_edit_command, cli_inspect_command, cli_quantize_command;

const cli_command *const cli_commands[] = {
    &cli_convert_command,
    &cli_quantize_command,
    &cli_calibrate_command,
    &cli_evaluate_command,
    &cli_inspect_command,
    &cli_check_command,
    &cli_diff_command,
    &cli_edit_command,
    &cli_architectures_command,
    &cli_dtypes_command,
    &cli_devices_command,
    &cli_completion_command,
    NULL,
};

const cli_command *cli_find_command(const char *name) {
    const cli_command *const *command = cli_commands;
    while (*command && strcmp((*command)->name, name) != 0) command++;
    return *command;
}
