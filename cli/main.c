/* Choosing the command. */
#include <errno.h>
#include <string.h>

#include "command.h"
#include "help.h"
#include "print.h"
#include "system.h"

static int run_command(const char *name, int count, char **words) {
    if (cli_find_command(name)) return cli_run(cli_find_command(name), count, words);
    const char *nearest = NULL;
    for (const cli_command *const *command = cli_commands; *command; command++)
        cli_consider_spelling(name, (*command)->name, &nearest);
    return nearest ? cli_usage_error(NULL, "unknown command '%s'; did you mean '%s'?", name, nearest)
                   : cli_usage_error(NULL, "unknown command '%s'", name);
}

static int dispatch(int count, char **words) {
    if (count == 0) return cli_usage_error(NULL, "usage: ingot COMMAND [arguments] [options]");
    if (!ingot_isa()) return cli_usage_error(NULL, "INGOT_ISA must be portable, avx2, avx512 or neon");
    const char *topic = strcmp(words[0], "help") == 0 && count > 1 ? words[1] : NULL;
    if (topic && strcmp(topic, "--man") != 0) return run_command(topic, 1, (char *[]){"--help"});
    if (topic) {
        cli_print_man_page();
    } else if (strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0) {
        cli_print_overview();
    } else if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "version") == 0) {
        printf("ingot %s (%s)\n", ingot_version(), ingot_isa());
    } else {
        return run_command(words[0], count - 1, words + 1);
    }
    return EXIT_OK;
}

int cli_main(int count, char **words) {
    const int status = dispatch(count > 0 ? count - 1 : 0, words + 1);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    cli_complain("cannot write the result: %s", strerror(errno));
    return EXIT_FAILED;
}
