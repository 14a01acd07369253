/* ingot edit */
#include <stdlib.h>
#include <string.h>

#include <ingot/edit.h>

#include "command.h"
#include "print.h"
#include "run.h"

enum { SET, SET_FILE, DELETE, OUTPUT, FORCE, THREADS, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [SET] = {"--set", "KEY=[TYPE:]VALUE", "set a key, which keeps its type unless one is given"},
    [SET_FILE] = {"--set-file", "KEY=FILE", "set a key to the text of a file, or an array to its JSON"},
    [DELETE] = {"--delete", "KEY", "delete a key, which must exist"},
    [OUTPUT] = {"--output", "OUT", "write a new file, and leave PATH as it is"},
    [FORCE] = {"--force", NULL, "replace OUT if it exists"},
    [THREADS] = CLI_THREADS_OPTION,
};

static size_t key_length(size_t option, const char *text) {
    return option == DELETE ? strlen(text) : strcspn(text, "=");
}

static bool has_key(const cli_arguments *arguments, size_t option, const char *key, size_t length) {
    for (const char *const *text = cli_values(arguments, option); *text; text++) {
        if (key_length(option, *text) == length && memcmp(*text, key, length) == 0) return true;
    }
    return false;
}

static int check_change(const cli_arguments *arguments, size_t option, const char *text) {
    const cli_command *command = arguments->command;
    const size_t length = key_length(option, text);
    if (option != DELETE && !text[length])
        return cli_usage_error(command, "%s needs %s, not '%s'", options[option].name, options[option].value, text);
    /* The order of different options is not kept, so a key may be given to only one of them. */
    for (size_t earlier = SET; earlier < option; earlier++) {
        if (has_key(arguments, earlier, text, length))
            return cli_usage_error(command, "the key '%.*s' is given to two different options", (int)length, text);
    }
    ingot_value value;
    ingot_error error;
    if (option != SET || ingot_value_parse(text + length + 1, &value, &error) != INGOT_ERR_OUT_OF_RANGE) return EXIT_OK;
    return cli_usage_error(command, "--set %.*s: %s", (int)length, text, error.message);
}

/* Those of --set-file and --delete. Their keys are owned. */
typedef struct {
    ingot_change *changes;
    size_t count;
} change_list;

static void list_changes(const cli_arguments *arguments, size_t option, change_list *list) {
    for (const char *const *text = cli_values(arguments, option); *text; text++) {
        const size_t length = key_length(option, *text);
        list->changes[list->count++] = (ingot_change){.key = memcpy(cli_allocate(length + 1, 1), *text, length),
                                                      .file = option == SET_FILE ? *text + length + 1 : NULL};
    }
}

static int edit(const cli_arguments *arguments, const change_list *list) {
    cli_progress progress;
    ingot_edit_options chosen = {
        .struct_size = sizeof chosen,
        .output = cli_value(arguments, OUTPUT),
        .force = cli_flag(arguments, FORCE),
        .progress = cli_progress_report,
        .progress_context = &progress,
        .set = cli_values(arguments, SET),
    };
    if (!cli_count(arguments, THREADS, &chosen.threads)) return EXIT_USAGE;
    ingot_report *report;
    ingot_error error;
    cli_progress_start(&progress);
    const ingot_status status =
        ingot_edit(arguments->operands[0], list->changes, list->count, &chosen, &report, &error);
    cli_progress_finish_writing(&progress);
    if (status != INGOT_OK) return cli_fail(&error);
    cli_print_warnings(ingot_report_notes(report));
    const ingot_note *note;
    for (size_t i = 0; (note = ingot_notes_at(ingot_report_notes(report), i)); i++) {
        if (note->severity == INGOT_NOTE_INFO) cli_print_note(stdout, "", note);
    }
    ingot_report_free(report);
    return EXIT_OK;
}

static int run(const cli_arguments *arguments) {
    size_t count = 0;
    for (size_t option = SET; option <= DELETE; option++) {
        for (const char *const *text = cli_values(arguments, option); *text; text++, count++) {
            if (check_change(arguments, option, *text) != EXIT_OK) return EXIT_USAGE;
        }
    }
    if (count == 0) return cli_usage_error(arguments->command, "nothing to change: give --set, --set-file or --delete");
    change_list list = {cli_allocate(count, sizeof *list.changes), 0};
    list_changes(arguments, SET_FILE, &list);
    list_changes(arguments, DELETE, &list);
    const int exit_status = edit(arguments, &list);
    for (size_t i = 0; i < list.count; i++) free((char *)list.changes[i].key);
    free(list.changes);
    return exit_status;
}

const cli_command cli_edit_command = {
    .name = "edit",
    .operands = "PATH",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Set and delete GGUF or safetensors metadata",
    .details = "TYPE is str, bool, u8 to u64, i8 to i64, f32 or f64, or one of those and [] for a JSON array. A new\n"
               "GGUF key needs one, and safetensors holds only strings. Options may be repeated. Nothing else in the\n"
               "file changes, and a crash leaves the old file or the new one, so there must be room for a copy.\n",
    .examples = "ingot edit model.gguf --set 'general.name=My model' --set llama.context_length=8192\n"
                "ingot edit model.gguf --set 'general.tags=str[]:[\"chat\", \"code\"]'\n"
                "ingot edit model.gguf --set-file tokenizer.chat_template=chat.jinja --output fixed.gguf\n"
                "ingot edit model.safetensors --delete author\n",
    .options = options,
    .run = run,
};
