/* ingot edit */
#include <stdlib.h>
#include <string.h>

#include <ingot/edit.h>

#include "command.h"
#include "print.h"
#include "run.h"

enum { SET, SET_FILE, DELETE, OUTPUT, FORCE, THREADS, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [SET] = {"--set", "KEY=TYPE:VALUE", "set a key; TYPE is str, bool, u8 to u64, i8 to i64, f32 or f64"},
    [SET_FILE] = {"--set-file", "KEY=FILE", "set a key to the text of a file"},
    [DELETE] = {"--delete", "KEY", "delete a key, which must exist"},
    [OUTPUT] = {"--output", "OUT", "write a new file, and leave PATH as it is"},
    [FORCE] = {"--force", NULL, "replace OUT if it exists"},
    [THREADS] = CLI_THREADS_OPTION,
};

typedef struct {
    ingot_change *changes; /* Their keys are owned. */
    ingot_value *values;
    size_t count;
} change_list;

static size_t count_changes(const cli_arguments *arguments) {
    size_t count = 0;
    for (size_t option = SET; option <= DELETE; option++) {
        for (const char *const *text = cli_values(arguments, option); *text; text++) count++;
    }
    return count;
}

static int add_change(const cli_command *command, size_t option, const char *text, change_list *list) {
    const size_t key_length = option == DELETE ? strlen(text) : strcspn(text, "=");
    if (option != DELETE && !text[key_length])
        return cli_usage_error(command, "%s needs %s, not '%s'", options[option].name, options[option].value, text);
    ingot_value *value = &list->values[list->count];
    ingot_change *change = &list->changes[list->count++];
    change->key = memcpy(cli_allocate(key_length + 1, 1), text, key_length);
    if (option == SET_FILE) change->file = text + key_length + 1;
    if (option != SET) return EXIT_OK;
    change->value = value;
    ingot_error error;
    if (ingot_value_parse(text + key_length + 1, value, &error) == INGOT_OK) return EXIT_OK;
    return cli_usage_error(command, "--set %s: %s", change->key, error.message);
}

/* The order of different options is not kept, so a key may be given to only one of them. */
static int read_changes(const cli_arguments *arguments, change_list *list) {
    for (size_t option = SET; option <= DELETE; option++) {
        const size_t earlier = list->count;
        for (const char *const *text = cli_values(arguments, option); *text; text++) {
            if (add_change(arguments->command, option, *text, list) != EXIT_OK) return EXIT_USAGE;
            const char *key = list->changes[list->count - 1].key;
            for (size_t i = 0; i < earlier; i++) {
                if (strcmp(key, list->changes[i].key) == 0)
                    return cli_usage_error(arguments->command, "the key '%s' is given to two different options", key);
            }
        }
    }
    return EXIT_OK;
}

static int edit(const cli_arguments *arguments, const change_list *list) {
    cli_progress progress;
    ingot_edit_options chosen = {
        .struct_size = sizeof chosen,
        .output = cli_value(arguments, OUTPUT),
        .force = cli_flag(arguments, FORCE),
        .progress = cli_progress_report,
        .progress_context = &progress,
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
    const size_t count = count_changes(arguments);
    if (count == 0) return cli_usage_error(arguments->command, "nothing to change: give --set, --set-file or --delete");
    change_list list = {cli_allocate(count, sizeof *list.changes), cli_allocate(count, sizeof *list.values), 0};
    int exit_status = read_changes(arguments, &list);
    if (exit_status == EXIT_OK) exit_status = edit(arguments, &list);
    for (size_t i = 0; i < list.count; i++) free((char *)list.changes[i].key);
    free(list.changes);
    free(list.values);
    return exit_status;
}

const cli_command cli_edit_command = {
    .name = "edit",
    .operands = "PATH",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Set and delete GGUF or safetensors metadata",
    .details = "Options may be repeated. Nothing else in the file changes, and a crash leaves the old file or the\n"
               "new one, so there must be room for a copy. safetensors holds only strings.\n",
    .examples = "ingot edit model.gguf --set 'general.name=str:My model' --set llama.context_length=u32:8192\n"
                "ingot edit model.gguf --set-file tokenizer.chat_template=chat.jinja --output fixed.gguf\n"
                "ingot edit model.safetensors --delete author\n",
    .options = options,
    .run = run,
};
