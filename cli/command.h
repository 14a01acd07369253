/* What a command is made of: its options, its help and its function. Each has a file, and a row in commands.c. */
#ifndef INGOT_CLI_COMMAND_H
#define INGOT_CLI_COMMAND_H

#include <ingot/convert.h>

#include "words.h"

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct {
    const char *name;  /* With its dashes. */
    const char *value; /* What its value is called. NULL for a flag. With a comma, it may be a list. */
    const char *help;
    const cli_vocabulary *vocabulary; /* NULL if the value may be anything. */
    const char *heading;              /* NULL, or that of the group of options that starts with it. */
} cli_option;

typedef struct {
    size_t option;
    const char *value;
} cli_given;

/* A command line, sorted out. Options go anywhere, as "--name value" or "--name=value", and "--" ends them. */
typedef struct {
    const struct cli_command *command;
    const char **operands;
    size_t operand_count;
    const char ***values; /* For each of the command's options: what it was given, ending in NULL. */
    cli_given *given;     /* The same in the order typed, ending with an empty one. */
} cli_arguments;

typedef struct cli_command {
    const char *name;
    const char *operands; /* As the help shows them. */
    size_t least_operands, most_operands;
    const char *summary;
    const cli_vocabulary *later_operands; /* NULL, or words that may stand after the first. */
    const char *details;                  /* Paragraphs for its help. An indented line is not filled. */
    const char *examples;                 /* A line each. */
    const cli_option *options;            /* They end with an empty one. */
    int (*run)(const cli_arguments *arguments);
} cli_command;

/* `words` are those after the command's name. Returns the exit status. */
int cli_run(const cli_command *command, int count, char **words);

extern const cli_command *const cli_commands[]; /* They end with NULL. */
/* Both give NULL if there is none. */
const cli_command *cli_find_command(const char *name);
const cli_option *cli_find_option(const cli_command *command, const char *word, size_t length);

/* `option` is an index into the command's options. */
bool cli_flag(const cli_arguments *arguments, size_t option);
const char *cli_value(const cli_arguments *arguments, size_t option); /* The last one given, or NULL. */
const char *const *cli_values(const cli_arguments *arguments, size_t option);

/* These leave `*out` alone if the option is absent. If it is malformed they say so and return false. */
bool cli_count(const cli_arguments *arguments, size_t option, size_t *out);  /* At least 1. */
bool cli_size(const cli_arguments *arguments, size_t option, uint64_t *out); /* Such as 500M, 4GB or 1.5GiB. */

/* Prints one line that points to the help, and returns EXIT_USAGE. `command` may be NULL. */
__attribute__((format(printf, 2, 3))) int cli_usage_error(const cli_command *command, const char *format, ...);

/* EXIT_OK, or a usage error that suggests the nearest word. */
int cli_check_word(const cli_command *command, const cli_vocabulary *vocabulary, const char *typed);

#endif
