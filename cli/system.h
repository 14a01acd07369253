/* What the command needs from the operating system. Each system's folder also has the program's entry point. */
#ifndef INGOT_CLI_SYSTEM_H
#define INGOT_CLI_SYSTEM_H

#include <stdbool.h>
#include <stdio.h>

/* The entry point calls this with the arguments in UTF-8, once the process is set up. */
int cli_main(int count, char **words);

/* Runs `program`, from the folder of this one or else from PATH, with the arguments after `words[0]` up to a NULL, and
 * ends as that does. It returns only if the program cannot start, with an errno value. */
int cli_become(const char *program, char **words);

/* As fopen() with "rb". */
FILE *cli_open_to_read(const char *path);
/* What follows the last separator. */
const char *cli_name_in_path(const char *path);

/* Seconds since some moment, on a clock that never goes back. */
double cli_seconds(void);

bool cli_stderr_is_terminal(void); /* One that takes escape sequences. */
int cli_terminal_columns(void);    /* 0 if that is not known. */

/* An interrupt is Ctrl-C, or any other request to end. */
typedef enum { CLI_CATCH_NONE, CLI_CATCH_ONE, CLI_CATCH_ALL } cli_catching;
void cli_catch_interrupts(cli_catching catching);
bool cli_is_interrupted(void);
/* Ends the program as the one that was caught would have. */
void cli_end_by_interrupt(void);

#endif
