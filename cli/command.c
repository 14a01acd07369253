/* Parsing a command line. */
#include "command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "help.h"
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

static size_t count_options(const cli_command *command) {
    size_t count = 0;
    while (command->options[count].name) count++;
    return count;
}

const cli_option *cli_find_option(const cli_command *command, const char *word, size_t length) {
    for (const cli_option *option = command->options; option->name; option++) {
        if (strlen(option->name) == length && strncmp(option->name, word, length) == 0) return option;
    }
    return NULL;
}

int cli_check_word(const cli_command *command, const cli_vocabulary *vocabulary, const char *typed) {
    if (cli_vocabulary_takes(vocabulary, typed)) return EXIT_OK;
    const char *nearest = NULL, *word;
    char list[200] = "it is one of";
    for (size_t i = 0; (word = vocabulary->word(i)); i++) {
        cli_consider_spelling(typed, word, &nearest);
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s %s", i > 0 ? "," : "", word);
    }
    if (nearest) return cli_usage_error(command, "unknown %s '%s'; did you mean %s?", vocabulary->noun, typed, nearest);
    return cli_usage_error(command, "unknown %s '%s'; %s", vocabulary->noun, typed,
                           vocabulary->hint ? vocabulary->hint : list);
}

static int check_list(const cli_command *command, const cli_vocabulary *vocabulary, const char *list) {
    for (const char *at = list;; at++) {
        char word[100];
        at += strspn(at, " ");
        size_t length = strcspn(at, ",");
        const char *end = at + length;
        while (length > 0 && at[length - 1] == ' ') length--;
        snprintf(word, sizeof word, "%.*s", (int)length, at);
        const bool is_gap = length == 0 && strchr(list, ','); /* The library explains that. */
        if (!is_gap && cli_check_word(command, vocabulary, word) != EXIT_OK) return EXIT_USAGE;
        if (!*(at = end)) return EXIT_OK;
    }
}

/* In a value such as REGEX=T, the word is the last part. One that lacks that part is left for the library to explain.
 */
static int check_value(const cli_command *command, const cli_option *option, const char *value) {
    if (!option->vocabulary) return EXIT_OK;
    if (strchr(option->value, ',')) return check_list(command, option->vocabulary, value);
    if (!strchr(option->value, '=')) return cli_check_word(command, option->vocabulary, value);
    return strchr(value, '=') ? cli_check_word(command, option->vocabulary, strrchr(value, '=') + 1) : EXIT_OK;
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
    const cli_option *option = cli_find_option(command, word, length);
    if (!option) return unknown_option(command, word);
    if (!option->value && word[length]) return cli_usage_error(command, "%s takes no value", option->name);
    if (option->value && !word[length] && *at + 1 == count)
        return cli_usage_error(command, "%s needs a value, %s", option->name, option->value);

    const char **slot = arguments->values[option - command->options];
    while (*slot) slot++;
    *slot = !option->value ? "" : word[length] ? word + length + 1 : words[++*at];
    cli_given *given = arguments->given;
    while (given->value) given++;
    *given = (cli_given){(size_t)(option - command->options), *slot};
    return check_value(command, option, *slot);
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
