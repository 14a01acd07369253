#include "help.h"

#include <stdio.h>
#include <string.h>

#define PURPOSE                                                                                      \
    "Converts, quantizes and examines model files:\nGGUF, safetensors, PyTorch, npy, npz, ONNX and " \
    "Hugging Face folders, here or on the hub."
#define EXIT_STATUS "The exit status is 0 for success, 1 for a failure and 2 for wrong usage."

static void print_indented(const char *lines) {
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1)
        printf("  %.*s\n", (int)strcspn(line, "\n"), line);
}

void cli_print_overview(void) {
    puts("Usage: ingot COMMAND [arguments] [options]\n\n" PURPOSE "\n\nCommands:");
    for (const cli_command *const *command = cli_commands; *command; command++)
        printf("  %-14s %s\n", (*command)->name, (*command)->summary);
    puts("\nExample:\n  ingot convert my-model/ my-model.gguf --type Q4_K_M\n\n"
         "'ingot COMMAND --help' gives a command's options and examples, 'ingot help --man' the man page,\n"
         "and 'ingot --version' the version.\n" EXIT_STATUS);
}

void cli_print_help(const cli_command *command) {
    printf("Usage: ingot %s%s%s [options]\n\n%s.\n\nOptions:\n", command->name, *command->operands ? " " : "",
           command->operands, command->summary);
    for (const cli_option *option = command->options; option->name; option++) {
        char form[64];
        snprintf(form, sizeof form, "%s %s", option->name, option->value ? option->value : "");
        if (option->heading) printf("\n%s:\n", option->heading);
        printf("  %-26s %s\n", form, option->help);
    }
    printf("\n%s\nExamples:\n", command->details);
    print_indented(command->examples);
}

/* Hyphens and quotes stay the characters that a shell takes. */
static void print_roff_line(const char *text) {
    fputs("\\&", stdout);
    for (; *text && *text != '\n'; text++) {
        const char *escape = *text == '\\' ? "\\e" : *text == '-' ? "\\-" : *text == '\'' ? "\\(aq" : NULL;
        if (escape) {
            fputs(escape, stdout);
        } else {
            putchar(*text);
        }
    }
    putchar('\n');
}

static void print_roff_paragraphs(const char *lines) {
    puts(".PP");
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1) {
        const bool is_indented = *line == ' ';
        if (is_indented) puts(".RS 2");
        if (*line == '\n') {
            puts(".PP");
        } else {
            print_roff_line(line + strspn(line, " "));
        }
        if (is_indented) puts(".RE");
    }
}

static void print_roff_command(const cli_command *command) {
    printf(".SS \"ingot %s %s\"\n%s.\n", command->name, command->operands, command->summary);
    print_roff_paragraphs(command->details);
    for (const cli_option *option = command->options; option->name; option++) {
        fputs(".TP\n.B ", stdout);
        char form[64];
        snprintf(form, sizeof form, "%s %s", option->name, option->value ? option->value : "");
        print_roff_line(form);
        print_roff_line(option->help);
    }
    puts(".PP\nExamples:\n.RS 2\n.nf");
    for (const char *line = command->examples; *line; line = strchr(line, '\n') + 1) print_roff_line(line);
    puts(".fi\n.RE");
}

void cli_print_man_page(void) {
    printf(".TH INGOT 1 \"\" \"ingot %s\"\n", ingot_version());
    puts(".nh\n.ad l\n.SH NAME\ningot \\- convert, quantize and examine model files\n"
         ".SH SYNOPSIS\n.B ingot\n.I COMMAND\n[arguments] [options]\n.br\n.B ingot \\-\\-help\n|\n.B \\-\\-version\n"
         ".SH DESCRIPTION\n" PURPOSE "\n"
         "Options go anywhere, and type names are taken in any letter case.\n"
         "Results go to standard output, and errors and progress to standard error.\n"
         "A failure or a signal leaves nothing behind, and any old file whole.\n.SH COMMANDS");
    for (const cli_command *const *command = cli_commands; *command; command++) print_roff_command(*command);
    puts(".SH ENVIRONMENT\n.TP\n.B INGOT_ISA\nCaps the instruction set: portable, avx2, avx512 or neon.\n"
         ".TP\n.B HF_TOKEN, HF_ENDPOINT, HF_HOME, HF_HUB_CACHE, HF_HUB_OFFLINE\nAs in the hub's own client.\n"
         ".TP\n.B INGOT_COMPANION\nThe path of ingot\\-llama, which runs models.\n"
         ".TP\n.B TMPDIR\nWhere data waits that cannot be read again in place, such as a large deflated member.\n"
         ".SH \"EXIT STATUS\"\n" EXIT_STATUS);
}
