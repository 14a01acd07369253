#include "conversion.h"

#include <inttypes.h>
#include <strings.h>

#include "json.h"
#include "print.h"
#include "summary.h"

ingot_effort cli_effort(const cli_arguments *arguments, size_t option) {
    const char *effort = cli_value(arguments, option);
    return effort && strcasecmp(effort, "best") == 0 ? INGOT_EFFORT_BEST : INGOT_EFFORT_DEFAULT;
}

static void print_json(const ingot_plan *plan) {
    printf("{\n  \"format\": \"%s\",\n  \"tensors\": [", ingot_plan_format(plan));
    for (size_t i = 0; i < ingot_plan_tensor_count(plan); i++) {
        cli_json_next_line(i);
        cli_json_open_tensor(ingot_plan_tensor_info(plan, i));
        putchar('}');
    }
    cli_json_end_lines(ingot_plan_tensor_count(plan), "],\n  \"files\": [");
    for (size_t i = 0; i < ingot_plan_file_count(plan); i++) {
        uint64_t size;
        cli_json_next_line(i);
        fputs("{\"path\": ", stdout);
        cli_json_string(ingot_plan_file(plan, i, &size));
        printf(", \"bytes\": %" PRIu64 "}", size);
    }
    cli_json_end_lines(ingot_plan_file_count(plan), "],\n  \"warnings\": ");
    cli_json_notes(ingot_plan_notes(plan), INGOT_NOTE_WARNING);
    fputs(",\n  \"notes\": ", stdout);
    cli_json_notes(ingot_plan_notes(plan), INGOT_NOTE_INFO);
    puts("\n}");
}

static void print_tensors(const ingot_plan *plan, bool every_row) {
    cli_summary summary = {0};
    for (size_t i = 0; i < ingot_plan_tensor_count(plan); i++)
        cli_summary_add(&summary, ingot_plan_tensor_info(plan, i));
    for (size_t i = 0; every_row && i < ingot_plan_tensor_count(plan); i++) {
        cli_summary_print_row(&summary, ingot_plan_tensor_info(plan, i));
        printf("  from %s\n", cli_type_name(ingot_plan_source_info(plan, i)));
    }
    cli_summary_print(&summary);
}

static void print_summary(const ingot_plan *plan, bool dry_run, double seconds) {
    print_tensors(plan, dry_run);
    const ingot_note *note;
    for (size_t i = 0; (note = ingot_notes_at(ingot_plan_notes(plan), i)); i++) {
        if (note->severity == INGOT_NOTE_INFO) cli_print_note(stdout, "Note: ", note);
    }
    for (size_t i = 0; i < ingot_plan_file_count(plan); i++) {
        uint64_t size;
        fputs(dry_run ? "Would write " : "Wrote ", stdout);
        cli_print_string(stdout, ingot_plan_file(plan, i, &size));
        printf(": %s (%" PRIu64 " bytes)", cli_bytes_text(size).text, size);
        if (!dry_run && i + 1 == ingot_plan_file_count(plan)) printf(" in %.2f s", seconds);
        putchar('\n');
    }
}

int cli_run_plan(ingot_plan *plan, cli_progress *progress, bool dry_run, bool json) {
    ingot_error error;
    cli_print_warnings(ingot_plan_notes(plan));
    cli_progress_start(progress);
    const ingot_status status = dry_run ? INGOT_OK : ingot_plan_run(plan, &error);
    const double seconds = cli_progress_finish(progress);
    if (status != INGOT_OK) return cli_fail(&error);
    if (json) {
        print_json(plan);
    } else {
        print_summary(plan, dry_run, seconds);
    }
    return EXIT_OK;
}

int cli_convert(const char *input, const char *output, ingot_convert_options options, bool dry_run, bool json) {
    cli_progress progress;
    options.progress = cli_progress_report;
    options.progress_context = &progress;
    ingot_model *model;
    ingot_plan *plan = NULL;
    ingot_error error;
    ingot_status status =
        ingot_model_open(input, &(ingot_open_options){sizeof(ingot_open_options), .raw = options.raw}, &model, &error);
    if (status == INGOT_OK) status = ingot_plan_create(model, output, &options, &plan, &error);
    const int exit_status = status == INGOT_OK ? cli_run_plan(plan, &progress, dry_run, json) : cli_fail(&error);
    ingot_plan_free(plan);
    ingot_model_close(model);
    return exit_status;
}
