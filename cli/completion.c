/* ingot completion. The shells' scripts only pass the words on, so they never fall behind the command. */
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "words.h"

enum { NEXT, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [NEXT] = {"--next", NULL, "list what the last of the words after -- may become, as the scripts do"}};

/* With no words to offer, each falls back to the names of files. */
static const struct {
    const char *shell, *script;
} scripts[] = {
    {"bash", "_ingot() {\n"
             "    mapfile -t COMPREPLY < <(\"$1\" completion --next -- \"${COMP_WORDS[@]:1:COMP_CWORD-1}\" \"$2\")\n"
             "}\n"
             "complete -o default -F _ingot ingot\n"},
    {"zsh", "#compdef ingot\n"
            "_ingot() {\n"
            "    local -a found=(${(f)\"$(ingot completion --next -- \"${(@)words[2,CURRENT]}\")\"})\n"
            "    if (( $#found )); then compadd -U -a found; else _files; fi\n"
            "}\n"
            "if [[ $funcstack[1] == _ingot ]]; then _ingot; else compdef _ingot ingot; fi\n"},
    {"fish", "function __ingot_next\n"
             "    set -l before (commandline -opc)\n"
             "    set -l last (commandline -ct)\n"
             "    ingot completion --next -- $before[2..] \"$last\" | string match --entire ''\n"
             "end\n"
             "complete -c ingot -f -n '__ingot_next >/dev/null' -a '(__ingot_next)'\n"},
};

static const char *shell_word(size_t index) {
    return index < sizeof scripts / sizeof *scripts ? scripts[index].shell : NULL;
}

static const cli_vocabulary shell_words = {"shell", "there are scripts for bash, zsh and fish", shell_word, NULL};

static void offer(const char *word, const char *start) {
    if (cli_starts_with(word, start)) puts(word);
}

/* Some presets have the name of a dtype, and are offered once. */
static void offer_vocabulary(const cli_vocabulary *vocabulary, const char *start) {
    const char *word;
    for (size_t i = 0; vocabulary && (word = vocabulary->word(i)); i++) {
        size_t first = 0;
        while (strcmp(vocabulary->word(first), word) != 0) first++;
        if (first == i) offer(word, start);
    }
}

/* `words` are those after the command's name, up to the one that is being typed. */
static void offer_arguments(const cli_command *command, const char *const *words, size_t count) {
    const char *start = words[count - 1];
    const cli_option *awaiting = NULL;
    size_t operands = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        if (strcmp(words[i], "=") == 0) continue; /* bash makes a word of it. */
        const cli_option *option = awaiting ? NULL : cli_find_option(command, words[i], strlen(words[i]));
        operands += !awaiting && words[i][0] != '-';
        awaiting = option && option->value ? option : NULL;
    }
    if (awaiting) {
        if (!strchr(awaiting->value, '=')) offer_vocabulary(awaiting->vocabulary, start);
    } else if (*start == '-') {
        for (const cli_option *option = command->options; option->name; option++) offer(option->name, start);
        offer("--help", start);
    } else if (command->options == options) {
        offer_vocabulary(&shell_words, start);
    } else if (operands > 0 && *start >= 'A' && *start <= 'Z') {
        offer_vocabulary(command->later_operands, start);
    }
}

static void offer_next(const char *const *words, size_t count) {
    const char *start = words[count - 1];
    if (count == 1 && *start == '-') {
        offer("--help", start);
        offer("--version", start);
    } else if (count == 1 || (count == 2 && strcmp(words[0], "help") == 0)) {
        for (const cli_command *const *command = cli_commands; *command; command++) offer((*command)->name, start);
    } else if (cli_find_command(words[0])) {
        offer_arguments(cli_find_command(words[0]), words + 1, count - 1);
    }
}

static int run(const cli_arguments *arguments) {
    if (cli_flag(arguments, NEXT)) {
        offer_next(arguments->operands, arguments->operand_count);
        return EXIT_OK;
    }
    if (arguments->operand_count > 1)
        return cli_usage_error(arguments->command, "unexpected argument '%s'", arguments->operands[1]);
    for (size_t i = 0; shell_word(i); i++) {
        if (cli_is_word(shell_word(i), arguments->operands[0])) fputs(scripts[i].script, stdout);
    }
    return cli_check_word(arguments->command, &shell_words, arguments->operands[0]);
}

const cli_command cli_completion_command = {
    .name = "completion",
    .operands = "SHELL",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Print the script that completes commands, options and types in a shell",
    .details = "SHELL is bash, zsh or fish. 'make install' installs all three. Otherwise, load one from the\n"
               "shell's start-up file.\n",
    .examples = "source <(ingot completion bash)\n"
                "ingot completion fish > ingot.fish\n",
    .options = options,
    .run = run,
};
