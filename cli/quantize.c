/* ingot quantize */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/hub.h>
#include <ingot/quantize.h>

#include "command.h"
#include "conversion.h"
#include "print.h"
#include "system.h"

enum {
    IMATRIX,
    INCLUDE_WEIGHTS,
    EXCLUDE_WEIGHTS,
    TOKEN_EMBEDDING_TYPE,
    OUTPUT_TENSOR_TYPE,
    TENSOR_TYPE,
    TENSOR_TYPE_FILE,
    PURE,
    LEAVE_OUTPUT_TENSOR,
    ALLOW_REQUANTIZE,
    PRUNE_LAYERS,
    KEEP_SPLIT,
    OVERRIDE_KV,
    MAX_BUFFER_SIZE,
    DRY_RUN,
    EFFORT,
    JSON,
    OPTION_COUNT
};

static const cli_option options[OPTION_COUNT + 1] = {
    [IMATRIX] = {"--imatrix", "FILE", "an importance matrix from llama-imatrix, in either format"},
    [INCLUDE_WEIGHTS] = {"--include-weights", "TEXT", "use only its entries whose name holds TEXT"},
    [EXCLUDE_WEIGHTS] = {"--exclude-weights", "TEXT", "leave those entries unused"},
    [TOKEN_EMBEDDING_TYPE] = {"--token-embedding-type", "T", "the type of the embedding", &cli_dtype_words},
    [OUTPUT_TENSOR_TYPE] = {"--output-tensor-type", "T", "the type of output.weight", &cli_dtype_words},
    [TENSOR_TYPE] = {"--tensor-type", "REGEX=T", "another type for some weights; the first match wins",
                     &cli_dtype_words},
    [TENSOR_TYPE_FILE] = {"--tensor-type-file", "FILE", "more of those, separated by white space"},
    [PURE] = {"--pure", NULL, "the preset's base type for every weight"},
    [LEAVE_OUTPUT_TENSOR] = {"--leave-output-tensor", NULL, "copy output.weight as it is"},
    [ALLOW_REQUANTIZE] = {"--allow-requantize", NULL, "accept weights that are quantized already"},
    [PRUNE_LAYERS] = {"--prune-layers", "A,B", "leave out these layers, and renumber the rest"},
    [KEEP_SPLIT] = {"--keep-split", NULL, "write the input's shards, not one file"},
    [OVERRIDE_KV] = {"--override-kv", "KEY=TYPE:V", "set metadata; TYPE is int, float, bool or str"},
    [MAX_BUFFER_SIZE] = {"--max-buffer-size", "MIB", "accepted, and not needed: memory does not grow with a tensor"},
    [DRY_RUN] = {"--dry-run", NULL, "show each tensor's type and the exact size, and write nothing"},
    [EFFORT] = {"--effort", "best", "search more widely: less error, in several times the time", &cli_effort_words},
    [JSON] = {"--json", NULL, "print the result as JSON"},
};

/* Copies of texts, ending with NULL. Start from zero. */
typedef struct {
    char **items;
    size_t count;
} text_list;

static void add_text(text_list *list, const char *text) {
    const bool is_full = (list->count & (list->count - 1)) == 0; /* It doubles at each power of two. */
    if (is_full) {
        char **grown = cli_allocate(2 * list->count + 2, sizeof *grown);
        for (size_t i = 0; i < list->count; i++) grown[i] = list->items[i];
        free(list->items);
        list->items = grown;
    }
    const size_t size = strlen(text) + 1;
    list->items[list->count++] = memcpy(cli_allocate(size, 1), text, size);
}

static void free_texts(text_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free(list->items);
}

static bool add_words_of_file(text_list *list, const char *path) {
    enum { LARGEST_FILE = 1 << 20 };
    static const char byte_order_mark[] = "\xEF\xBB\xBF", spaces[] = " \t\r\n\v\f";
    char *text = cli_allocate(LARGEST_FILE + 2, 1);
    FILE *file = cli_open_to_read(path);
    const size_t size = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0;
    const char *fault = !file || ferror(file)      ? strerror(errno)
                        : size > LARGEST_FILE      ? "it is past the limit of 1 MiB for a list of tensor types"
                        : !cli_is_text(text, size) ? "it is not UTF-8 text"
                                                   : NULL;
    if (file) fclose(file);
    if (fault) cli_complain("%s: cannot read: %s", path, fault);
    const size_t mark = strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0 ? strlen(byte_order_mark) : 0;
    for (char *word = strtok(text + mark, spaces); word && !fault; word = strtok(NULL, spaces)) add_text(list, word);
    free(text);
    return !fault;
}

/* The first match wins, so the two options are taken in the order that they were typed. */
static bool read_tensor_types(const cli_arguments *arguments, text_list *out) {
    for (const cli_given *given = arguments->given; given->value; given++) {
        if (given->option == TENSOR_TYPE) add_text(out, given->value);
        if (given->option == TENSOR_TYPE_FILE && !add_words_of_file(out, given->value)) return false;
    }
    return true;
}

/* IN [OUT] PRESET [THREADS]. Sets `*output` to NULL if it is left out. */
static bool read_operands(const cli_arguments *arguments, const char **output, ingot_quantize_options *chosen) {
    const char *const *rest = arguments->operands + 1, *const *end = arguments->operands + arguments->operand_count;
    *output = end - rest == 3 || (end - rest == 2 && !ingot_preset_find(*rest)) ? *rest++ : NULL;
    chosen->preset = *rest++;
    if (!*output && strchr(chosen->preset, '.')) {
        cli_usage_error(arguments->command, "a preset is needed, not only '%s'", chosen->preset);
        return false;
    }
    if (cli_check_word(arguments->command, &cli_preset_words, chosen->preset) != EXIT_OK) return false;
    if (rest == end) return true;
    char *after;
    const long threads = strtol(*rest, &after, 10);
    chosen->threads = threads > 0 ? (size_t)threads : 0;
    if (after != *rest && !*after) return true;
    cli_usage_error(arguments->command, "THREADS is a whole number, not '%s'", *rest);
    return false;
}

/* Whether `path` goes through a folder of that name. */
static bool has_step(const char *path, const char *name) {
    for (size_t length; path[length = strcspn(path, "/\\")]; path += length + 1) {
        if (length == strlen(name) && strncmp(path, name, length) == 0) return true;
    }
    return false;
}

/* The caller frees it. */
static char *usual_output_for(const char *input, const char *preset) {
    const char *repository = strstr(input, "models--");
    const bool is_in_hub_cache = repository && (has_step(repository, "snapshots") || has_step(repository, "blobs"));
    const char *name = ingot_is_address(input) || is_in_hub_cache ? input : cli_name_in_path(input);
    const size_t size = strlen(input) + strlen(preset) + sizeof "ggml-model-.gguf";
    char *path = cli_allocate(size, 1);
    snprintf(path, size, "%.*sggml-model-%s.gguf", (int)(name - input), input, preset);
    return path;
}

static int quantize(const char *input, const char *output, ingot_quantize_options chosen, bool dry_run, bool json) {
    cli_progress progress;
    chosen.progress = cli_progress_report;
    chosen.progress_context = &progress;
    char *usual_output = usual_output_for(input, ingot_preset_find(chosen.preset));
    ingot_model *model;
    ingot_plan *plan = NULL;
    ingot_error error;
    ingot_status status = ingot_model_open(input, NULL, &model, &error);
    if (status == INGOT_OK)
        status = ingot_plan_create_quantize(model, output ? output : usual_output, &chosen, &plan, &error);
    const int exit_status = status == INGOT_OK ? cli_run_plan(plan, &progress, dry_run, json) : cli_fail(&error);
    ingot_plan_free(plan);
    ingot_model_close(model);
    free(usual_output);
    return exit_status;
}

static int run(const cli_arguments *arguments) {
    const bool dry_run = cli_flag(arguments, DRY_RUN);
    ingot_quantize_options chosen = {
        .struct_size = sizeof chosen,
        .imatrix = cli_value(arguments, IMATRIX),
        .include_weights = cli_values(arguments, INCLUDE_WEIGHTS),
        .exclude_weights = cli_values(arguments, EXCLUDE_WEIGHTS),
        .allow_missing_importance = dry_run,
        .token_embedding_type = cli_value(arguments, TOKEN_EMBEDDING_TYPE),
        .output_tensor_type = cli_value(arguments, OUTPUT_TENSOR_TYPE),
        .pure = cli_flag(arguments, PURE),
        .leave_output_tensor = cli_flag(arguments, LEAVE_OUTPUT_TENSOR),
        .allow_requantize = cli_flag(arguments, ALLOW_REQUANTIZE),
        .prune_layers = cli_values(arguments, PRUNE_LAYERS),
        .override_kv = cli_values(arguments, OVERRIDE_KV),
        .effort = cli_effort(arguments, EFFORT),
        .keep_split = cli_flag(arguments, KEEP_SPLIT),
    };
    const char *output;
    size_t unused;
    if (!cli_count(arguments, MAX_BUFFER_SIZE, &unused) || !read_operands(arguments, &output, &chosen))
        return EXIT_USAGE;
    text_list tensor_types = {0};
    int exit_status = EXIT_FAILED;
    if (read_tensor_types(arguments, &tensor_types)) {
        chosen.tensor_types = (const char *const *)tensor_types.items;
        exit_status = quantize(arguments->operands[0], output, chosen, dry_run, cli_flag(arguments, JSON));
    }
    free_texts(&tensor_types);
    return exit_status;
}

const cli_command cli_quantize_command = {
    .name = "quantize",
    .operands = "IN [OUT] PRESET [THREADS]",
    .least_operands = 2,
    .most_operands = 4,
    .later_operands = &cli_preset_words,
    .summary = "Quantize a GGUF model, with the arguments of llama-quantize",
    .details = "OUT is replaced if it exists. By default it is ggml-model-PRESET.gguf, beside IN, or in the\n"
               "working folder if IN is an address or lies in the hub's cache.\n\n"
               "Presets, of which those marked * need --imatrix:\n"
               "  Q2_K Q2_K_S* Q3_K_S Q3_K_M Q3_K_L Q4_K_S Q4_K_M Q5_K_S Q5_K_M Q6_K\n"
               "  IQ1_S* IQ1_M* IQ2_XXS* IQ2_XS* IQ2_S* IQ2_M* IQ3_XXS* IQ3_XS* IQ3_S IQ3_M IQ4_XS IQ4_NL\n"
               "  Q1_0 Q2_0 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 TQ1_0 TQ2_0 MXFP4_MOE F16 BF16 F32 COPY\n"
               "Q3_K, Q4_K and Q5_K stand for their _M presets, and llama-quantize's numbers work too.\n",
    .examples = "ingot quantize model.gguf model-q4.gguf Q4_K_M\n"
                "ingot quantize --imatrix imatrix.gguf model.gguf model-iq2.gguf IQ2_XS 8\n",
    .options = options,
    .run = run,
};
