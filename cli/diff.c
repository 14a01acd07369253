/* ingot diff */
#include <inttypes.h>
#include <stdlib.h>

#include <ingot/diff.h>

#include "command.h"
#include "json.h"
#include "print.h"
#include "run.h"
#include "summary.h"

enum { JSON, TOLERANCE, HTML, RAW, NPY_DTYPE, THREADS, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [JSON] = {"--json", NULL, "print everything as JSON"},
    [TOLERANCE] = {"--tolerance", "X", "the relative RMSE that a tensor may have; 0 by default"},
    [HTML] = {"--html", "FILE", "also write a page with a chart of error by tensor"},
    [RAW] = {"--raw", NULL, "compare quantized checkpoints' stored components"},
    [NPY_DTYPE] = {"--npy-dtype", "TYPE", "the type of NumPy arrays that are saved as raw bytes: BF16, or an FP8"},
    [THREADS] = CLI_THREADS_OPTION,
};

/* ---- JSON */

static void print_json_distance(const ingot_distance *distance) {
    fputs("\"rmse\": ", stdout);
    cli_json_number(distance->rmse);
    cli_json_number_field("relative_rmse", distance->relative_rmse);
    cli_json_number_field("max_abs_error", distance->max_abs_error);
    printf(", \"values\": %" PRIu64 ", \"differing\": %" PRIu64 "}", distance->count, distance->differing);
}

static void print_json_pair(const ingot_tensor_pair *pair) {
    if (!pair->a || !pair->b) {
        cli_json_string(pair->name);
        return;
    }
    fputs("{\"name\": ", stdout);
    cli_json_string(pair->name);
    if (pair->pairing == INGOT_PAIR_COMPARED) {
        printf(", \"dtype_a\": \"%s\", \"dtype_b\": \"%s\", ", ingot_dtype_name(pair->a->dtype),
               ingot_dtype_name(pair->b->dtype));
        print_json_distance(&pair->distance);
        return;
    }
    fputs(", \"a\": ", stdout);
    cli_json_open_tensor(pair->a);
    fputs("}, \"b\": ", stdout);
    cli_json_open_tensor(pair->b);
    fputs("}}", stdout);
}

static void print_json_pairs(const ingot_diff *diff, const char *field, ingot_pairing pairing) {
    printf("  \"%s\": [", field);
    size_t count = 0;
    const ingot_tensor_pair *pair;
    for (size_t i = 0; (pair = ingot_diff_tensor(diff, i)); i++) {
        if (pair->pairing != pairing) continue;
        cli_json_next_line(count++);
        print_json_pair(pair);
    }
    cli_json_end_lines(count, "],\n");
}

static void print_json_side(const char *side, const ingot_value *value) {
    if (!value) return;
    printf(", \"type_%s\": \"%s\", \"%s\": ", side, ingot_value_type_name(value->type), side);
    cli_json_value(value);
}

static void print_json(const ingot_diff *diff) {
    puts("{");
    print_json_pairs(diff, "tensors", INGOT_PAIR_COMPARED);
    print_json_pairs(diff, "only_in_a", INGOT_PAIR_ONLY_IN_A);
    print_json_pairs(diff, "only_in_b", INGOT_PAIR_ONLY_IN_B);
    print_json_pairs(diff, "shape_mismatches", INGOT_PAIR_SHAPES_DIFFER);
    print_json_pairs(diff, "unknown_types", INGOT_PAIR_UNKNOWN_TYPE);
    fputs("  \"metadata\": [", stdout);
    const ingot_key_difference *difference;
    for (size_t i = 0; (difference = ingot_diff_key(diff, i)); i++) {
        cli_json_next_line(i);
        fputs("{\"key\": ", stdout);
        cli_json_string(difference->key);
        print_json_side("a", difference->a);
        print_json_side("b", difference->b);
        putchar('}');
    }
    cli_json_end_lines(ingot_diff_key_count(diff), "],\n  \"notes\": ");
    cli_json_notes(ingot_diff_notes(diff), INGOT_NOTE_INFO);
    fputs(",\n  \"total\": {", stdout);
    print_json_distance(ingot_diff_total(diff));
    puts("\n}");
}

/* ---- For people */

static void print_value(const char *side, const ingot_value *value) {
    if (!value) return;
    printf("    %s  ", side);
    cli_print_typed_value(value);
    putchar('\n');
}

static void print_metadata(const ingot_diff *diff) {
    if (ingot_diff_key_count(diff) == 0) return;
    puts("Metadata that differs");
    const ingot_key_difference *difference;
    for (size_t i = 0; (difference = ingot_diff_key(diff, i)); i++) {
        fputs("  ", stdout);
        cli_print_string(stdout, difference->key);
        puts(!difference->b ? " (only in A)" : !difference->a ? " (only in B)" : "");
        print_value("A", difference->a);
        print_value("B", difference->b);
    }
    putchar('\n');
}

/* What the tensors come to. */
typedef struct {
    size_t compared, differing, above, not_compared;
    const ingot_tensor_pair *worst;
    cli_summary columns;
} verdict;

static void judge(const ingot_diff *diff, double tolerance, verdict *out) {
    const ingot_tensor_pair *pair;
    for (size_t i = 0; (pair = ingot_diff_tensor(diff, i)); i++) {
        const double error = pair->distance.relative_rmse;
        ++*(pair->pairing == INGOT_PAIR_COMPARED ? &out->compared : &out->not_compared);
        out->differing += error > 0;
        out->above += error > tolerance;
        if (error > (out->worst ? out->worst->distance.relative_rmse : 0)) out->worst = pair;
        if (pair->a) cli_summary_add(&out->columns, pair->a);
        if (pair->b) cli_summary_add(&out->columns, pair->b);
    }
}

static void print_errors(const ingot_diff *diff, double tolerance, const cli_summary *columns) {
    const int name_width = (int)columns->name_width, type_width = (int)columns->type_width;
    printf("Tensors that differ\n  %*s  %-*s  %-*s  %13s  %10s  %13s\n", name_width, "", type_width, "A", type_width,
           "B", "relative RMSE", "RMSE", "largest error");
    const ingot_tensor_pair *pair;
    for (size_t i = 0; (pair = ingot_diff_tensor(diff, i)); i++) {
        const ingot_distance *distance = &pair->distance;
        if (distance->differing == 0) continue;
        fputs("  ", stdout);
        cli_print_padded(pair->name, columns->name_width);
        printf("  %-*s  %-*s  %13.4g  %10.4g  %13.4g%s\n", type_width, cli_type_name(pair->a), type_width,
               cli_type_name(pair->b), distance->relative_rmse, distance->rmse, distance->max_abs_error,
               tolerance > 0 && distance->relative_rmse > tolerance ? "  above the tolerance" : "");
    }
    putchar('\n');
}

static void print_side(const cli_summary *columns, const ingot_tensor_info *info, const char *remark) {
    if (!info) return;
    cli_summary_print_row(columns, info);
    printf("  %s\n", remark);
}

static void print_not_compared(const ingot_diff *diff, const cli_summary *columns) {
    puts("Tensors that could not be compared");
    const ingot_tensor_pair *pair;
    for (size_t i = 0; (pair = ingot_diff_tensor(diff, i)); i++) {
        if (pair->pairing == INGOT_PAIR_COMPARED) continue;
        const bool by_shape = pair->pairing == INGOT_PAIR_SHAPES_DIFFER;
        print_side(columns, pair->a, pair->b ? "in A" : "only in A");
        print_side(columns, pair->b, !pair->a ? "only in B" : by_shape ? "in B, with another shape" : "in B");
    }
    putchar('\n');
}

static void print_for_people(const ingot_diff *diff, double tolerance) {
    verdict v = {0};
    judge(diff, tolerance, &v);
    print_metadata(diff);
    if (v.differing > 0) print_errors(diff, tolerance, &v.columns);
    if (v.not_compared > 0) print_not_compared(diff, &v.columns);
    const ingot_note *note;
    for (size_t i = 0; (note = ingot_notes_at(ingot_diff_notes(diff), i)); i++) cli_print_note(stdout, "Note: ", note);
    printf("%zu tensor%s compared: %zu equal, %zu different", v.compared, v.compared == 1 ? "" : "s",
           v.compared - v.differing, v.differing);
    if (tolerance > 0) printf(", %zu above the tolerance of %g", v.above, tolerance);
    if (v.not_compared > 0) printf("; %zu not compared", v.not_compared);
    putchar('\n');
    if (!v.worst) return;
    printf("Relative RMSE: %.4g overall, and %.4g at worst, in ", ingot_diff_total(diff)->relative_rmse,
           v.worst->distance.relative_rmse);
    cli_print_string(stdout, v.worst->name);
    putchar('\n');
}

/* ---- The command */

static bool read_tolerance(const cli_arguments *arguments, double *out) {
    const char *text = cli_value(arguments, TOLERANCE);
    char *end = NULL;
    *out = text ? strtod(text, &end) : 0;
    if (!text || (end != text && !*end && *out >= 0)) return true;
    cli_usage_error(arguments->command, "--tolerance needs a number from 0, such as 0.01, not '%s'", text);
    return false;
}

static int compare(const cli_arguments *arguments, const ingot_model *a, const ingot_model *b, double tolerance,
                   size_t threads) {
    const char *page = cli_value(arguments, HTML);
    cli_progress progress;
    const ingot_run_options running = cli_start_run(&progress, threads);
    ingot_diff *diff;
    ingot_error error;
    ingot_status status = ingot_diff_create(a, b, &running, &diff, &error);
    if (status == INGOT_OK && page) status = ingot_diff_write_html(diff, tolerance, page, &error);
    cli_progress_finish(&progress);
    if (status == INGOT_OK && cli_flag(arguments, JSON)) {
        print_json(diff);
    } else if (status == INGOT_OK) {
        print_for_people(diff, tolerance);
    }
    const bool is_within = ingot_diff_within(diff, tolerance);
    ingot_diff_free(diff);
    return status != INGOT_OK ? cli_fail(&error) : is_within ? EXIT_OK : EXIT_FAILED;
}

static int run(const cli_arguments *arguments) {
    double tolerance;
    size_t threads = 0;
    if (!read_tolerance(arguments, &tolerance) || !cli_count(arguments, THREADS, &threads)) return EXIT_USAGE;
    const ingot_open_options opening = {sizeof opening, cli_flag(arguments, RAW), cli_value(arguments, NPY_DTYPE)};
    ingot_model *a, *b = NULL;
    ingot_error error;
    ingot_status status = ingot_model_open(arguments->operands[0], &opening, &a, &error);
    if (status == INGOT_OK) status = ingot_model_open(arguments->operands[1], &opening, &b, &error);
    const int exit_status = status == INGOT_OK ? compare(arguments, a, b, tolerance, threads) : cli_fail(&error);
    ingot_model_close(a);
    ingot_model_close(b);
    return exit_status;
}

const cli_command cli_diff_command = {
    .name = "diff",
    .operands = "A B",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Compare two models' metadata and values",
    .details = "The models may be in any containers and types. The exit status is 1 if names or shapes differ,\n"
               "or if a tensor's relative RMSE (RMSE over A's RMS) is above the tolerance.\n",
    .examples = "ingot diff my-model/ model.gguf\n"
                "ingot diff model.gguf quantized.gguf --tolerance 0.1 --html errors.html\n",
    .options = options,
    .run = run,
};
