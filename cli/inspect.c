/* ingot inspect */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "json.h"
#include "print.h"
#include "summary.h"

enum { JSON, HASH, RAW, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [JSON] = {"--json", NULL, "print everything as JSON"},
    [HASH] = {"--hash", NULL, "add the SHA-256 of each tensor's values as F32"},
    [RAW] = {"--raw", NULL, "list a quantized checkpoint's stored components"},
};

/* What is found by reading a tensor. It is all gathered first, so that a failure prints nothing else. */
typedef struct {
    char hash[65]; /* Empty if it has none. */
} findings;

static ingot_status examine(const ingot_model *model, size_t index, findings *out, ingot_error *error) {
    const ingot_tensor_info *info = ingot_model_tensor_info(model, index);
    if (!info->unknown_type && (info->dtype == INGOT_DTYPE_C64 || info->dtype == INGOT_DTYPE_C128)) return INGOT_OK;
    return ingot_model_hash(model, index, out->hash, error);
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
        cli_json_open_tensor(ingot_model_tensor_info(model, i));
        if (found) {
            fputs(", \"f32_sha256\": ", stdout);
            cli_json_string(*found[i].hash ? found[i].hash : NULL);
        }
        putchar('}');
    }
    cli_json_end_lines(ingot_model_tensor_count(model), "]\n}\n");
}

static void print_short_string(const char *text, size_t length) {
    enum { LONGEST = 80 };
    size_t shown = length < LONGEST ? length : LONGEST;
    while (shown < length && shown > LONGEST - 4 && (text[shown] & 0xC0) == 0x80) shown--; /* Cut between characters. */
    putchar('"');
    cli_print_text(stdout, text, shown);
    putchar('"');
    if (shown < length) printf("... (%zu bytes)", length);
}

static void print_short_value(ingot_value value, size_t depth) {
    enum { MOST_ITEMS = 6, DEEPEST = 2 };
    if (value.type == INGOT_VALUE_STRING) {
        print_short_string(value.as.string.data, value.as.string.length);
    } else if (value.type == INGOT_VALUE_F32) {
        printf("%.7g", value.as.f);
    } else if (value.type != INGOT_VALUE_ARRAY) {
        cli_json_value(&value);
    } else {
        const uint64_t count = value.as.array.count;
        ingot_value item;
        putchar('[');
        for (size_t i = 0; depth < DEEPEST && i < MOST_ITEMS && ingot_value_next(&value, &item); i++) {
            print_short_value(item, depth + 1);
            if (value.as.array.count > 0) fputs(", ", stdout);
        }
        if (value.as.array.count > 0) printf("... %" PRIu64 " items", count);
        putchar(']');
    }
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
        const bool is_array = value.type == INGOT_VALUE_ARRAY;
        char type[16];
        snprintf(type, sizeof type, "%s%s", ingot_value_type_name(is_array ? value.as.array.type : value.type),
                 is_array ? "[]" : "");
        fputs("  ", stdout);
        cli_print_padded(key, width);
        printf("  %-6s ", type);
        print_short_value(value, 0);
        putchar('\n');
    }
}

static void print_for_people(const char *path, ingot_model *model, const findings *found) {
    cli_summary summary = {0};
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++)
        cli_summary_add(&summary, ingot_model_tensor_info(model, i));
    cli_print_string(stdout, path);
    printf(": %s, ", ingot_model_format(model));
    cli_summary_print(&summary);
    print_metadata(ingot_model_metadata(model));
    if (ingot_model_tensor_count(model) > 0) puts("\nTensors");
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++) {
        cli_summary_print_row(&summary, ingot_model_tensor_info(model, i));
        if (found && *found[i].hash) printf("  %s", found[i].hash);
        putchar('\n');
    }
}

static int run(const cli_arguments *arguments) {
    const char *path = arguments->operands[0];
    ingot_model *model;
    ingot_error error;
    ingot_status status = ingot_model_open(
        path, &(ingot_open_options){sizeof(ingot_open_options), .raw = cli_flag(arguments, RAW)}, &model, &error);
    findings *found = cli_flag(arguments, HASH) ? cli_allocate(ingot_model_tensor_count(model), sizeof *found) : NULL;
    for (size_t i = 0; found && status == INGOT_OK && i < ingot_model_tensor_count(model); i++)
        status = examine(model, i, &found[i], &error);
    if (status == INGOT_OK && cli_flag(arguments, JSON)) {
        print_json(model, found);
    } else if (status == INGOT_OK) {
        print_for_people(path, model, found);
    }
    free(found);
    ingot_model_close(model);
    return status == INGOT_OK ? EXIT_OK : cli_fail(&error);
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .operands = "PATH",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show a model's metadata and tensors",
    .details = "PATH is a file, a shard, a shard index or a model folder. Shapes are outermost first.\n\n"
               "Examples:\n"
               "  ingot inspect model.gguf\n"
               "  ingot inspect model.safetensors --json --hash\n",
    .options = options,
    .run = run,
};
