/* The help and the man page, both made from the table of commands. */
#ifndef INGOT_CLI_HELP_H
#define INGOT_CLI_HELP_H

#include "command.h"

void cli_print_overview(void);
void cli_print_help(const cli_command *command);
void cli_print_man_page(void);

#endif
