/* ingot inspect */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/hash.h>
#include <ingot/hub.h>
#include <ingot/statistics.h>

#include "command.h"
#include "json.h"
#include "print.h"
#include "run.h"
#include "summary.h"

enum { JSON, HASH, STATS, LOCATIONS, RAW, NPY_DTYPE, THREADS, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [JSON] = {"--json", NULL, "print everything as JSON"},
    [HASH] = {"--hash", NULL, "add the SHA-256 of each tensor's values as F32"},
    [STATS] = {"--stats", NULL, "add each tensor's range, mean, deviation, zeros and non-finite values"},
    [LOCATIONS] = {"--locations", NULL, "add the file and the offset at which each tensor is stored"},
    [RAW] = {"--raw", NULL, "list what is stored, such as a quantized checkpoint's components"},
    [NPY_DTYPE] = {"--npy-dtype", "TYPE", "the type of NumPy arrays that are saved as raw bytes: BF16, or an FP8"},
    [THREADS] = CLI_THREADS_OPTION,
};

/* What is found by reading the tensors, if it was asked for. It is all gathered first, so that a failure prints
 * nothing else. */
typedef struct {
    ingot_hash *hashes;
    ingot_statistics *statistics;
    const ingot_model *located; /* The model, if its tensors' locations were asked for. */
} findings;

static ingot_status find_hashes(const ingot_model *model, size_t threads, findings *out, ingot_error *error) {
    out->hashes = cli_allocate(ingot_model_tensor_count(model), sizeof *out->hashes);
    cli_progress progress;
    const ingot_run_options running = cli_start_run(&progress, threads);
    const ingot_status status = ingot_model_hashes(model, &running, out->hashes, error);
    cli_progress_finish(&progress);
    return status;
}

static ingot_status find_statistics(const ingot_model *model, size_t threads, findings *out, ingot_error *error) {
    out->statistics = cli_allocate(ingot_model_tensor_count(model), sizeof *out->statistics);
    cli_progress progress;
    const ingot_run_options running = cli_start_run(&progress, threads);
    const ingot_status status = ingot_model_statistics(model, &running, out->statistics, error);
    cli_progress_finish(&progress);
    return status;
}

static void print_json_statistics(const ingot_statistics *statistics) {
    fputs("{\"min\": ", stdout);
    cli_json_value(&statistics->min);
    fputs(", \"max\": ", stdout);
    cli_json_value(&statistics->max);
    cli_json_number_field("mean", statistics->mean);
    cli_json_number_field("rms", statistics->rms);
    cli_json_number_field("std", statistics->std);
    printf(", \"zeros\": %" PRIu64 ", \"nans\": %" PRIu64 ", \"infinities\": %" PRIu64 "}", statistics->zeros,
           statistics->nans, statistics->infinities);
}

static void print_json_location(const ingot_model *model, size_t index) {
    uint64_t offset;
    const char *file = ingot_model_tensor_location(model, index, &offset);
    fputs(", \"file\": ", stdout);
    cli_json_string(file);
    fputs(file ? ", \"offset\": " : ", \"offset\": null", stdout);
    if (file) printf("%" PRIu64, offset);
}

static void print_json_tensor(const ingot_tensor_info *info, size_t index, const findings *found) {
    cli_json_open_tensor(info);
    if (found->located) print_json_location(found->located, index);
    if (found->hashes) {
        fputs(", \"f32_sha256\": ", stdout);
        cli_json_string(*found->hashes[index].hex ? found->hashes[index].hex : NULL);
    }
    if (found->statistics) {
        fputs(info->unknown_type ? ", \"stats\": null" : ", \"stats\": ", stdout);
        if (!info->unknown_type) print_json_statistics(&found->statistics[index]);
    }
    putchar('}');
}

static void print_json(ingot_model *model, const findings *found) {
    printf("{\n  \"format\": \"%s\",\n  \"metadata\": {", ingot_model_format(model));
    const ingot_metadata *metadata = ingot_model_metadata(model);
    for (size_t i = 0; i < ingot_metadata_count(metadata); i++) {
        ingot_value value;
        cli_json_next_line(i);
        cli_json_string(ingot_metadata_at(metadata, i, &value));
        fputs(": ", stdout);
        cli_json_value(&value);
    }
    cli_json_end_lines(ingot_metadata_count(metadata), "},\n  \"tensors\": [");
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++) {
        cli_json_next_line(i);
        print_json_tensor(ingot_model_tensor_info(model, i), i, found);
    }
    cli_json_end_lines(ingot_model_tensor_count(model), "]\n}\n");
}

static void print_metadata(const ingot_metadata *metadata) {
    enum { WIDEST_KEY = 48 };
    size_t width = 0;
    const char *key;
    ingot_value value;
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, NULL)); i++) {
        if (strlen(key) > width && strlen(key) <= WIDEST_KEY) width = strlen(key);
    }
    if (ingot_metadata_count(metadata) > 0) puts("\nMetadata");
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, &value)); i++) {
        fputs("  ", stdout);
        cli_print_padded(key, width);
        fputs("  ", stdout);
        cli_print_typed_value(&value);
        putchar('\n');
    }
}

static void print_extreme(const char *label, const ingot_value *value) {
    if (value->type == INGOT_VALUE_F64) printf("  %s %10.4g", label, value->as.f);
    if (value->type == INGOT_VALUE_I64) printf("  %s %10" PRId64, label, value->as.i);
    if (value->type == INGOT_VALUE_U64) printf("  %s %10" PRIu64, label, value->as.u);
}

static void print_statistics(const ingot_statistics *statistics) {
    if (statistics->nans + statistics->infinities < statistics->count) {
        print_extreme("min", &statistics->min);
        print_extreme("max", &statistics->max);
        printf("  mean %10.4g  std %9.4g", statistics->mean, statistics->std);
    }
    if (statistics->zeros > 0) printf("  zeros %" PRIu64, statistics->zeros);
    if (statistics->nans > 0) printf("  NaN %" PRIu64, statistics->nans);
    if (statistics->infinities > 0) printf("  infinite %" PRIu64, statistics->infinities);
}

static void print_location(const ingot_model *model, size_t index) {
    uint64_t offset;
    const char *file = ingot_model_tensor_location(model, index, &offset);
    if (!file) return;
    printf("  at %12" PRIu64 " of ", offset);
    cli_print_string(stdout, file);
}

static void print_for_people(const char *path, ingot_model *model, const findings *found) {
    cli_summary summary = {0};
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++)
        cli_summary_add(&summary, ingot_model_tensor_info(model, i));
    char *shown = NULL;
    if (ingot_address_shown(path, &shown, NULL) == INGOT_OK) cli_print_string(stdout, shown);
    ingot_free(shown);
    printf(": %s, ", ingot_model_format(model));
    cli_summary_print(&summary);
    print_metadata(ingot_model_metadata(model));
    if (ingot_model_tensor_count(model) > 0) puts("\nTensors");
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++) {
        cli_summary_print_row(&summary, ingot_model_tensor_info(model, i));
        if (found->hashes && *found->hashes[i].hex) printf("  %s", found->hashes[i].hex);
        if (found->statistics) print_statistics(&found->statistics[i]);
        if (found->located) print_location(found->located, i);
        putchar('\n');
    }
}

static int run(const cli_arguments *arguments) {
    const char *path = arguments->operands[0];
    size_t threads = 0;
    if (!cli_count(arguments, THREADS, &threads)) return EXIT_USAGE;
    ingot_model *model;
    ingot_error error;
    const ingot_open_options opening = {sizeof opening, cli_flag(arguments, RAW), cli_value(arguments, NPY_DTYPE)};
    ingot_status status = ingot_model_open(path, &opening, &model, &error);
    findings found = {.located = cli_flag(arguments, LOCATIONS) ? model : NULL};
    if (status == INGOT_OK && cli_flag(arguments, HASH)) status = find_hashes(model, threads, &found, &error);
    if (status == INGOT_OK && cli_flag(arguments, STATS)) status = find_statistics(model, threads, &found, &error);
    if (status == INGOT_OK) cli_print_warnings(ingot_model_notes(model));
    if (status == INGOT_OK && cli_flag(arguments, JSON)) {
        print_json(model, &found);
    } else if (status == INGOT_OK) {
        print_for_people(path, model, &found);
    }
    free(found.hashes);
    free(found.statistics);
    ingot_model_close(model);
    return status == INGOT_OK ? EXIT_OK : cli_fail(&error);
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .operands = "PATH",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show a model's metadata and tensors",
    .details = "PATH is a file, a shard, a shard index, a model folder or an address such as hf://owner/name.\n"
               "Shapes are outermost first.\n",
    .examples = "ingot inspect model.gguf\n"
                "ingot inspect my-model/ --stats\n"
                "ingot inspect model.safetensors --json --hash\n",
    .options = options,
    .run = run,
};
