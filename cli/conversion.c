#include "conversion.h"

#include <inttypes.h>

#include "json.h"
#include "print.h"
#include "summary.h"
#include "words.h"

ingot_effort cli_effort(const cli_arguments *arguments, size_t option) {
    const char *effort = cli_value(arguments, option);
    return effort && cli_is_word(effort, "best") ? INGOT_EFFORT_BEST : INGOT_EFFORT_DEFAULT;
}

/* The next three are about the outputs from `plan` up to `end`. */
static void print_json_files(const ingot_plan *plan, const ingot_plan *end) {
    size_t count = 0;
    putchar('[');
    for (; plan != end; plan = ingot_plan_next_output(plan)) {
        for (size_t i = 0; i < ingot_plan_file_count(plan); i++) {
            uint64_t size;
            cli_json_next_line(count++);
            fputs("{\"path\": ", stdout);
            cli_json_string(ingot_plan_file(plan, i, &size));
            printf(", \"bytes\": %" PRIu64 "}", size);
        }
    }
    cli_json_end_lines(count, "]");
}

static void print_json_notes(const ingot_plan *plan, const ingot_plan *end, ingot_severity severity) {
    size_t count = 0;
    putchar('[');
    for (; plan != end; plan = ingot_plan_next_output(plan))
        cli_json_note_items(ingot_plan_notes(plan), severity, &count);
    cli_json_end_lines(count, "]");
}

/* The format and tensors are the first's. It leaves the object open. */
static void print_json_members(const ingot_plan *plan, const ingot_plan *end) {
    printf("{\n  \"format\": \"%s\",\n  \"tensors\": [", ingot_plan_format(plan));
    for (size_t i = 0; i < ingot_plan_tensor_count(plan); i++) {
        cli_json_next_line(i);
        cli_json_open_tensor(ingot_plan_tensor_info(plan, i));
        putchar('}');
    }
    cli_json_end_lines(ingot_plan_tensor_count(plan), "],\n  \"files\": ");
    print_json_files(plan, end);
    fputs(",\n  \"warnings\": ", stdout);
    print_json_notes(plan, end, INGOT_NOTE_WARNING);
    fputs(",\n  \"notes\": ", stdout);
    print_json_notes(plan, end, INGOT_NOTE_INFO);
}

static void print_json(const ingot_plan *first) {
    print_json_members(first, NULL);
    for (const ingot_plan *plan = first; plan; plan = ingot_plan_next_output(plan)) {
        fputs(plan == first ? ",\n  \"outputs\": [" : ", ", stdout);
        print_json_members(plan, ingot_plan_next_output(plan));
        fputs(ingot_plan_next_output(plan) ? "\n  }" : "\n  }]", stdout);
    }
    puts("\n}");
}

/* A scheme makes several tensors of one weight, whose values count once. */
static void print_tensors(const ingot_plan *plan, bool every_row) {
    cli_summary summary = {0};
    for (size_t i = 0; i < ingot_plan_tensor_count(plan); i++) {
        const ingot_tensor_info *origin = ingot_plan_source_info(plan, i);
        const bool is_counted = i > 0 && origin == ingot_plan_source_info(plan, i - 1);
        cli_summary_add_part(&summary, ingot_plan_tensor_info(plan, i), is_counted ? NULL : origin);
    }
    for (size_t i = 0; every_row && i < ingot_plan_tensor_count(plan); i++) {
        cli_summary_print_row(&summary, ingot_plan_tensor_info(plan, i));
        printf("  from %s\n", cli_type_name(ingot_plan_source_info(plan, i)));
    }
    cli_summary_print(&summary);
}

static void print_summary(const ingot_plan *plan, bool dry_run, double seconds) {
    print_tensors(plan, dry_run);
    cli_print_notes(stdout, "Note: ", NULL, ingot_plan_notes(plan), true);
    for (size_t i = 0; i < ingot_plan_file_count(plan); i++) {
        uint64_t size;
        fputs(dry_run ? "Would write " : "Wrote ", stdout);
        cli_print_string(stdout, ingot_plan_file(plan, i, &size));
        printf(": %s (%" PRIu64 " bytes)", cli_bytes_text(size).text, size);
        if (!dry_run && i + 1 == ingot_plan_file_count(plan) && !ingot_plan_next_output(plan))
            printf(" in %.2f s", seconds);
        putchar('\n');
    }
    if (ingot_plan_next_output(plan)) putchar('\n');
}

static int run_plan(ingot_plan *plan, cli_progress *progress, bool dry_run, bool json, double planning_seconds) {
    ingot_error error;
    for (const ingot_plan *output = plan; output; output = ingot_plan_next_output(output)) {
        const char *place = ingot_plan_next_output(plan) ? ingot_plan_file(output, 0, NULL) : NULL;
        cli_print_notes(stderr, "ingot: warning: ", place, ingot_plan_notes(output), false);
    }
    cli_progress_start(progress);
    const ingot_status status = dry_run ? ingot_plan_dry_run(plan, &error) : ingot_plan_run(plan, &error);
    const double seconds = planning_seconds + cli_progress_finish_writing(progress);
    if (status != INGOT_OK) return cli_fail(&error);
    if (json) print_json(plan);
    for (const ingot_plan *output = plan; output && !json; output = ingot_plan_next_output(output))
        print_summary(output, dry_run, seconds);
    return EXIT_OK;
}

int cli_run_plan(ingot_plan *plan, cli_progress *progress, bool dry_run, bool json) {
    return run_plan(plan, progress, dry_run, json, 0);
}

int cli_convert(const char *input, const char *output, ingot_convert_options options, bool dry_run, bool json) {
    cli_progress progress;
    options.progress = cli_progress_report;
    options.progress_context = &progress;
    ingot_model *model;
    ingot_plan *plan = NULL;
    ingot_error error;
    const ingot_open_options opening = {sizeof opening, options.raw, options.npy_dtype};
    ingot_status status = ingot_model_open(input, &opening, &model, &error);
    const bool may_probe = status == INGOT_OK && (options.size || options.bits);
    if (may_probe) cli_progress_start(&progress);
    if (status == INGOT_OK) status = ingot_plan_create(model, output, &options, &plan, &error);
    const double planning_seconds = may_probe ? cli_progress_finish(&progress) : 0;
    const int exit_status =
        status == INGOT_OK ? run_plan(plan, &progress, dry_run, json, planning_seconds) : cli_fail(&error);
    ingot_plan_free(plan);
    ingot_model_close(model);
    return exit_status;
}
