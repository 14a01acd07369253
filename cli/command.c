/* Parsing a command line. */
#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "print.h"

int cli_usage_error(const cli_command *command, const char *format, ...) {
    char cause[INGOT_ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    cli_complain("%s (see 'ingot %s%s--help')", cause, command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

enum { LONGEST_WORD = 40 };

/* Insertions, deletions and changes, in any letter case. */
static size_t edit_distance(const char *a, const char *b) {
    const size_t length = strnlen(b, LONGEST_WORD);
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t changed = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            const size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = changed < shifted ? changed : shifted;
        }
    }
    return row[length];
}

void cli_consider_spelling(const char *typed, const char *candidate, const char **best) {
    enum { FURTHEST = 2 };
    const size_t distance = edit_distance(typed, candidate);
    if (distance <= FURTHEST && (!*best || distance < edit_distance(typed, *best))) *best = candidate;
}

static size_t count_options(const cli_command *command) {
    size_t count = 0;
    while (command->options[count].name) count++;
    return count;
}

void cli_print_help(const cli_command *command) {
    printf("Usage: ingot %s%s%s [options]\n\n%s.\n\nOptions:\n", command->name, *command->operands ? " " : "",
           command->operands, command->summary);
    for (const cli_option *option = command->options; option->name; option++) {
        char form[64];
        snprintf(form, sizeof form, "%s %s", option->name, option->value ? option->value : "");
        printf("  %-26s %s\n", form, option->help);
    }
    printf("\n%s", command->details);
}

static int unknown_option(const cli_command *command, const char *word) {
    const char *nearest = NULL;
    for (const cli_option *option = command->options; option->name; option++)
        cli_consider_spelling(word, option->name, &nearest);
    return nearest ? cli_usage_error(command, "unknown option '%s'; did you mean %s?", word, nearest)
                   : cli_usage_error(command, "unknown option '%s'", word);
}

/* Takes the option at `words[*at]`, and its value. */
static int take_option(cli_arguments *arguments, int count, char **words, int *at) {
    const cli_command *command = arguments->command;
    const char *word = words[*at];
    const size_t length = strcspn(word, "=");
    const cli_option *option = command->options;
    while (option->name && (strlen(option->name) != length || strncmp(option->name, word, length) != 0)) option++;
    if (!option->name) return unknown_option(command, word);
    if (!option->value && word[length]) return cli_usage_error(command, "%s takes no value", option->name);
    if (option->value && !word[length] && *at + 1 == count)
        return cli_usage_error(command, "%s needs a value, %s", option->name, option->value);

    const char **slot = arguments->values[option - command->options];
    while (*slot) slot++;
    *slot = !option->value ? "" : word[length] ? word + length + 1 : words[++*at];
    cli_given *given = arguments->given;
    while (given->value) given++;
    *given = (cli_given){(size_t)(option - command->options), *slot};
    return EXIT_OK;
}

static int parse_and_run(cli_arguments *arguments, int count, char **words) {
    const cli_command *command = arguments->command;
    bool options_ended = false;
    for (int at = 0; at < count; at++) {
        if (options_ended || words[at][0] != '-' || !words[at][1]) {
            arguments->operands[arguments->operand_count++] = words[at];
        } else if (strcmp(words[at], "--") == 0) {
            options_ended = true;
        } else if (strcmp(words[at], "--help") == 0 || strcmp(words[at], "-h") == 0) {
            cli_print_help(command);
            return EXIT_OK;
        } else if (take_option(arguments, count, words, &at) != EXIT_OK) {
            return EXIT_USAGE;
        }
    }
    if (arguments->operand_count < command->least_operands)
        return cli_usage_error(command, "usage: ingot %s %s [options]", command->name, command->operands);
    if (arguments->operand_count > command->most_operands) {
        return cli_usage_error(command, "unexpected argument '%s'", arguments->operands[command->most_operands]);
    }
    return command->run(arguments);
}

int cli_run(const cli_command *command, int count, char **words) {
    const size_t option_count = count_options(command), list_length = (size_t)count + 1;
    const char **lists = cli_allocate((option_count + 1) * list_length, sizeof *lists);
    cli_arguments arguments = {.command = command,
                               .operands = lists,
                               .values = cli_allocate(option_count, sizeof *arguments.values),
                               .given = cli_allocate(list_length, sizeof *arguments.given)};
    for (size_t i = 0; i < option_count; i++) arguments.values[i] = lists + (i + 1) * list_length;
    const int status = parse_and_run(&arguments, count, words);
    free(arguments.given);
    free(arguments.values);
    free(lists);
    return status;
}

bool cli_flag(const cli_arguments *arguments, size_t option) { return arguments->values[option][0] != NULL; }

const char *const *cli_values(const cli_arguments *arguments, size_t option) { return arguments->values[option]; }

const char *cli_value(const cli_arguments *arguments, size_t option) {
    const char *last = NULL;
    for (const char **value = arguments->values[option]; *value; value++) last = *value;
    return last;
}

static bool malformed(const cli_arguments *arguments, size_t option, const char *wanted) {
    cli_usage_error(arguments->command, "%s needs %s, not '%s'", arguments->command->options[option].name, wanted,
                    cli_value(arguments, option));
    return false;
}

bool cli_count(const cli_arguments *arguments, size_t option, size_t *out) {
    const char *text = cli_value(arguments, option);
    if (!text) return true;
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && errno == 0 && *out > 0) ||
           malformed(arguments, option, "a whole number from 1");
}

/* K, M, G and T are powers of 1000, as in llama.cpp and transformers, unless an "i" follows. 0 if it is no unit. */
static double size_of_unit(const char *unit) {
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    double size = 1;
    if (prefix) {
        const bool is_binary = tolower((unsigned char)*++unit) == 'i';
        unit += is_binary;
        for (const char *step = prefixes; step <= prefix; step++) size *= is_binary ? 1024 : 1000;
    }
    return !*unit || strcasecmp(unit, "B") == 0 ? size : 0;
}

bool cli_size(const cli_arguments *arguments, size_t option, uint64_t *out) {
    const char *text = cli_value(arguments, option);
    if (!text) return true;
    char *unit;
    const double number = strtod(text, &unit), bytes = number * size_of_unit(unit + (*unit == ' '));
    if (!(bytes >= 1 && bytes < 0x1p63)) return malformed(arguments, option, "a size such as 500M, 4G or 2GiB");
    *out = (uint64_t)bytes;
    return true;
}
