/* ingot check */
#include <ingot/check.h>
#include <ingot/hub.h>

#include "command.h"
#include "json.h"
#include "print.h"
#include "run.h"

enum { JSON, STRICT, NPY_DTYPE, THREADS, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [JSON] = {"--json", NULL, "print the errors and warnings as JSON"},
    [STRICT] = {"--strict", NULL, "fail on warnings too"},
    [NPY_DTYPE] = {"--npy-dtype", "TYPE", "the type of NumPy arrays that are saved as raw bytes: BF16, or an FP8"},
    [THREADS] = CLI_THREADS_OPTION,
};

/* The notes of one severity. */
typedef struct {
    size_t count;
    const ingot_note *first;
} findings;

static findings find(const ingot_notes *notes, ingot_severity severity) {
    findings found = {0};
    const ingot_note *note;
    for (size_t i = 0; (note = ingot_notes_at(notes, i)); i++) {
        if (note->severity == severity && found.count++ == 0) found.first = note;
    }
    return found;
}

static const char *plural(size_t count) { return count == 1 ? "" : "s"; }

static void print_json(const ingot_notes *notes) {
    fputs("{\n  \"errors\": ", stdout);
    cli_json_notes(notes, INGOT_NOTE_ERROR);
    fputs(",\n  \"warnings\": ", stdout);
    cli_json_notes(notes, INGOT_NOTE_WARNING);
    puts("\n}");
}

/* A file that did not open has only its error, which goes to stderr. */
static void print_for_people(const char *path, const ingot_notes *notes, size_t errors, size_t warnings) {
    const ingot_note *note, *summary = NULL;
    for (size_t i = 0; (note = ingot_notes_at(notes, i)); i++) {
        if (note->severity == INGOT_NOTE_INFO) summary = note;
    }
    if (!summary) return;
    for (size_t i = 0; (note = ingot_notes_at(notes, i)); i++) {
        if (note->severity == INGOT_NOTE_ERROR)
            cli_print_note(stdout, "error: ", &(ingot_note){.message = note->message});
        if (note->severity == INGOT_NOTE_WARNING) cli_print_note(stdout, "warning: ", note);
    }
    cli_print_string(stdout, path);
    printf(": %s: %s", summary->message, errors > 0 ? "" : "OK");
    if (errors > 0) printf("%zu error%s", errors, plural(errors));
    if (warnings > 0) printf(", with %zu warning%s", warnings, plural(warnings));
    putchar('\n');
}

static int conclude(const char *path, findings errors, findings warnings, bool strict) {
    if (errors.count == 0 && (warnings.count == 0 || !strict)) return EXIT_OK;
    const findings fatal = errors.count > 0 ? errors : warnings;
    char more[40] = "";
    if (fatal.count > 1) snprintf(more, sizeof more, " (and %zu more)", fatal.count - 1);
    fflush(stdout);
    if (errors.count > 0) {
        cli_complain("%s%s", fatal.first->message, more);
    } else if (fatal.first->tensor) {
        cli_complain("%s: fails --strict: tensor '%.300s': %s%s", path, fatal.first->tensor, fatal.first->message,
                     more);
    } else {
        cli_complain("%s: fails --strict: %s%s", path, fatal.first->message, more);
    }
    return EXIT_FAILED;
}

/* ingot_check() takes no options for opening, so here a model that does not open is reported as it would be. */
static ingot_status check_as_typed(const cli_arguments *arguments, const ingot_run_options *running, ingot_report **out,
                                   ingot_error *error) {
    const ingot_open_options opening = {sizeof opening, .npy_dtype = cli_value(arguments, NPY_DTYPE)};
    ingot_model *model;
    ingot_status status = ingot_model_open(arguments->operands[0], &opening, &model, error);
    if (status == INGOT_OK) {
        status = ingot_model_check(model, running, out, error);
        ingot_model_close(model);
    } else if (status != INGOT_ERR_INVALID_ARGUMENT && cli_flag(arguments, JSON)) {
        fputs("{\n  \"errors\": [\n    {\"message\": ", stdout);
        cli_json_string(error->message);
        puts("}\n  ],\n  \"warnings\": []\n}");
    }
    return status;
}

static int run(const cli_arguments *arguments) {
    size_t threads = 0;
    if (!cli_count(arguments, THREADS, &threads)) return EXIT_USAGE;
    cli_progress progress;
    const ingot_run_options running = cli_start_run(&progress, threads);
    ingot_report *report;
    ingot_error error;
    char *path = NULL;
    ingot_status status = ingot_address_shown(arguments->operands[0], &path, &error);
    if (status == INGOT_OK) {
        status = cli_value(arguments, NPY_DTYPE) ? check_as_typed(arguments, &running, &report, &error)
                                                 : ingot_check(arguments->operands[0], &running, &report, &error);
    }
    cli_progress_finish(&progress);
    if (status != INGOT_OK) {
        ingot_free(path);
        return cli_fail(&error);
    }

    const ingot_notes *notes = ingot_report_notes(report);
    const findings errors = find(notes, INGOT_NOTE_ERROR), warnings = find(notes, INGOT_NOTE_WARNING);
    if (cli_flag(arguments, JSON)) {
        print_json(notes);
    } else {
        print_for_people(path, notes, errors.count, warnings.count);
    }
    const int exit_status = conclude(path, errors, warnings, cli_flag(arguments, STRICT));
    ingot_report_free(report);
    ingot_free(path);
    return exit_status;
}

const cli_command cli_check_command = {
    .name = "check",
    .operands = "PATH",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Read a whole model, and report damage and non-finite values",
    .details = "Damage and unknown types are errors, and the exit status is 1. NaN, infinity and what only\n"
               "ggml would refuse are warnings.\n",
    .examples = "ingot check model.gguf\n"
                "ingot check my-model/ --strict --json\n",
    .options = options,
    .run = run,
};
