/* The formats of the compressed-tensors package. Each module follows one of the configuration's groups.
 *   weight F8_E4M3 or I8 [N, K]          for 8-bit formats
 *   weight_packed I32 [N, K * b / 32]    integers raised by 2^(b - 1), with weight_shape = (N, K) as rows are padded
 *   weight_packed U8 [N, K / 2]          E2M1 codes
 *   weight_scale                         for the tensor, or for each row, group or block; U8 is E8M0
 *   weight_zero_point, weight_g_idx      optional
 *   weight_global_scale                  for NVFP4; divides every scale */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "checkpoint/scheme.h"

typedef enum { INTEGERS, NVFP4, MXFP4, UNSPECIFIED } module_format;

enum { MOST_GROUPS_TRIED = 64 };

/* Those past the packed ones leave the format to the components. */
static const char *const formats[] = {
    "pack-quantized", "nvfp4-pack-quantized", "mxfp4-pack-quantized", "float-quantized", "mxfp8-quantized",
    "int-quantized",  "naive-quantized",      "mixed-precision",      "dense",           NULL};

static ingot_status check_group(const ingot_json *group, ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(group, "format", formats, NULL, err));
    INGOT_TRY(ingot_check_known(group, "targets weights format input_activations output_activations", err));
    const ingot_json *targets = ingot_setting(group, "targets");
    INGOT_JSON_EACH_ITEM (item, targets) {
        if (!ingot_json_string(item)) return ingot_setting_refuse(group, "targets", err);
    }
    return ingot_check_known(ingot_setting(group, "weights"),
                             "num_bits type symmetric strategy group_size block_structure dynamic actorder scale_dtype "
                             "zp_dtype observer observer_kwargs",
                             err);
}

typedef struct {
    const char *text;
    const ingot_json *group;
} target;

/* As in the package: names before patterns, each in byte order, and of two that are the same the later group's. */
static int compare_targets(const void *left, const void *right) {
    const target *a = left, *b = right;
    const int kinds = ingot_starts_with(a->text, "re:") - ingot_starts_with(b->text, "re:");
    const int texts = strcmp(a->text, b->text);
    return kinds ? kinds : texts ? texts : (a->group < b->group) - (a->group > b->group);
}

/* A class is added as a name, by which a module that nothing else fits is looked up. */
static ingot_status add_targets(const ingot_json *groups, ingot_targets *out, ingot_error *err) {
    target *targets = calloc(groups ? groups->span : 1, sizeof *targets);
    if (!targets) return ingot_fail_memory(err);
    size_t count = 0;
    INGOT_JSON_EACH_KEY (key, groups) {
        const ingot_json *list = ingot_setting(key + 1, "weights") ? ingot_setting(key + 1, "targets") : NULL;
        INGOT_JSON_EACH_ITEM (item, list) {
            targets[count++] = (target){item->text, key + 1};
        }
    }
    qsort(targets, count, sizeof *targets, compare_targets);
    ingot_status status = INGOT_OK;
    for (const target *t = targets; status == INGOT_OK && t < targets + count; t++) {
        status = ingot_starts_with(t->text, "re:") ? ingot_targets_add_pattern(out, t->text + 3, false, t->group, err)
                                                   : ingot_targets_add_name(out, t->text, t->group, err);
    }
    free(targets);
    return status;
}

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    const ingot_json *sparsity = ingot_setting(config, "sparsity_config");
    if (ingot_is_set(sparsity) && !ingot_setting_says(ingot_setting(sparsity, "format"), "dense"))
        return ingot_setting_refuse(config, "sparsity_config", err);
    INGOT_TRY(ingot_setting_choice(config, "format", formats, NULL, err));
    INGOT_TRY(ingot_check_known(config,
                                "config_groups format quantization_status global_compression_ratio sparsity_config "
                                "version run_compressed use_optimized_inference",
                                err));
    const ingot_json *groups = ingot_setting(config, "config_groups");
    INGOT_JSON_EACH_KEY (key, groups) {
        INGOT_TRY(check_group(key + 1, err));
    }
    return add_targets(groups, &out->targets, err);
}

static ingot_status take_bytes(ingot_stored_module *module, ingot_affine *w, ingot_error *err) {
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){"F8_E4M3 I8", .rank = 2}, &w->codes, err));
    module->scheme = w->codes->dtype == INGOT_DTYPE_I8 ? "compressed-tensors-int8" : "compressed-tensors-fp8";
    w->packing = INGOT_CODES_ARE_LEVELS;
    w->bits = 8;
    w->rows = w->codes->shape[0];
    w->columns = w->codes->shape[1];
    return INGOT_OK;
}

static ingot_status take_integers(ingot_stored_module *module, const ingot_json *weights, ingot_affine *w,
                                  ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(weights, "type", (const char *const[]){"int", NULL}, NULL, err));
    INGOT_TRY(ingot_setting_bits(weights, "num_bits", "48", &w->bits, err));
    module->scheme = w->bits == 4 ? "compressed-tensors-int4" : "compressed-tensors-int8";
    ingot_tensor *stored_shape;
    int64_t shape[2];
    INGOT_TRY(ingot_module_take(module, ".weight_shape", (ingot_form){"I64 I32", 1, {2}}, &stored_shape, err));
    INGOT_TRY(ingot_tensor_read(stored_shape, 0, 2, INGOT_DTYPE_I64, shape, err));
    if (shape[0] < 1 || shape[1] < 1 || shape[1] > (int64_t)INGOT_LARGEST_SETTING) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT,
                          "component 'weight_shape' holds [%" PRId64 ", %" PRId64 "], which is no layer's shape",
                          shape[0], shape[1]);
    }
    w->rows = (uint64_t)shape[0];
    w->columns = (uint64_t)shape[1];
    w->zero_point = (float)(1 << (w->bits - 1));
    const ingot_form words = {"I32", 2, {w->rows, ingot_ceil_div(w->columns * w->bits, 32)}};
    return ingot_module_take(module, ".weight_packed", words, &w->codes, err);
}

static ingot_status take_fp4(ingot_stored_module *module, module_format format, ingot_affine *w, ingot_error *err) {
    module->scheme = format == NVFP4 ? "compressed-tensors-nvfp4" : "compressed-tensors-mxfp4";
    ingot_affine_use_fp4(w);
    INGOT_TRY(ingot_module_take(module, ".weight_packed", (ingot_form){"U8", .rank = 2}, &w->codes, err));
    w->rows = w->codes->shape[0];
    w->columns = 2 * w->codes->shape[1];
    if (format == MXFP4) return INGOT_OK;
    w->factor_use = INGOT_OVER_FACTOR;
    return ingot_module_take_number(module, ".weight_global_scale", &w->factor, err);
}

static ingot_status read_strategy(const ingot_json *weights, ingot_affine *w, ingot_error *err) {
    enum { TENSOR, CHANNEL, GROUP, TENSOR_GROUP, BLOCK };
    static const char *const strategies[] = {"tensor", "channel", "group", "tensor_group", "block", NULL};
    size_t strategy = ingot_setting(weights, "group_size") ? GROUP : TENSOR;
    INGOT_TRY(ingot_setting_choice(weights, "strategy", strategies, &strategy, err));
    uint64_t block[2] = {strategy == TENSOR ? w->rows : 1, w->columns};
    if (strategy == BLOCK) INGOT_TRY(ingot_setting_block(weights, "block_structure", block, err));
    if (strategy == GROUP || strategy == TENSOR_GROUP)
        INGOT_TRY(ingot_setting_group_size(weights, "group_size", &block[1], err));
    w->group_rows = block[0];
    w->group_columns = block[1];
    return INGOT_OK;
}

/* A value for each group. With one group to a row, or one in all, the shape may leave axes out. */
static ingot_status take_groups(ingot_stored_module *module, const char *suffix, const char *dtypes,
                                const ingot_affine *w, ingot_tensor **out, ingot_error *err) {
    const uint64_t grid[2] = {ingot_ceil_div(w->rows, w->group_rows), ingot_ceil_div(w->columns, w->group_columns)};
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){dtypes, .rank = INGOT_ANY_RANK}, out, err));
    if ((*out)->rank < 2 && grid[1] == 1 && (*out)->elements == grid[0])
        return ingot_module_reshape(module, out, grid[0], 1, err);
    return ingot_check_component(suffix, *out, grid, 2, err);
}

static ingot_status take_scales(ingot_stored_module *module, module_format format, ingot_affine *w, ingot_error *err) {
    const char *dtypes = format == MXFP4                          ? "U8 F8_E8M0"
                         : format == NVFP4                        ? "F8_E4M3"
                         : w->codes->dtype == INGOT_DTYPE_F8_E4M3 ? INGOT_FLOATS " U8 F8_E8M0"
                                                                  : INGOT_FLOATS;
    INGOT_TRY(take_groups(module, ".weight_scale", dtypes, w, &w->scales, err));
    if (w->scales->dtype != INGOT_DTYPE_U8) return INGOT_OK;
    return ingot_module_relabel(module, &w->scales, INGOT_DTYPE_F8_E8M0, w->scales->shape[0], w->scales->shape[1], err);
}

/* Signed numbers, or else words that are packed down the rows and raised as the codes are. */
static ingot_status take_zero_points(ingot_stored_module *module, const ingot_json *weights, module_format format,
                                     ingot_affine *w, ingot_error *err) {
    static const char *const suffix = ".weight_zero_point";
    bool is_symmetric = true;
    INGOT_TRY(ingot_setting_flag(weights, "symmetric", &is_symmetric, err));
    const ingot_entry *entry = ingot_module_find(module, suffix);
    if (!entry && is_symmetric) return INGOT_OK;
    if (!entry || format != INTEGERS || entry->info.dtype != INGOT_DTYPE_I32)
        return take_groups(module, suffix, "I8 F8_E4M3 " INGOT_FLOATS, w, &w->zero_points, err);
    ingot_affine zeros = {
        .rows = w->scales->shape[0], .columns = w->scales->shape[1], .packing = INGOT_CODES_NEAR_ROWS, .bits = w->bits};
    const ingot_form words = {"I32", 2, {ingot_ceil_div(zeros.rows * w->bits, 32), zeros.columns}};
    INGOT_TRY(ingot_module_take(module, suffix, words, &zeros.codes, err));
    w->zero_point = 0;
    return ingot_module_decode(module, &zeros, &w->zero_points, err);
}

static ingot_status is_unset(const ingot_tensor *index, bool *out, ingot_error *err) {
    int64_t groups[1024];
    *out = true;
    for (uint64_t first = 0; *out && first < index->elements; first += INGOT_COUNT_OF(groups)) {
        const uint64_t count = ingot_min(INGOT_COUNT_OF(groups), index->elements - first);
        INGOT_TRY(ingot_tensor_read(index, first, count, INGOT_DTYPE_I64, groups, err));
        for (uint64_t i = 0; i < count; i++) *out &= groups[i] == -1;
    }
    return INGOT_OK;
}

static ingot_status take_group_index(ingot_stored_module *module, const ingot_json *weights, ingot_affine *w,
                                     ingot_error *err) {
    const ingot_json *order = ingot_setting(weights, "actorder");
    const bool is_needed = ingot_setting_says(order, "group") || ingot_setting_says(order, "dynamic") ||
                           ingot_json_is(order, INGOT_JSON_TRUE);
    if (!is_needed && !ingot_module_find(module, ".weight_g_idx")) return INGOT_OK;
    ingot_tensor *index;
    bool is_ignored;
    INGOT_TRY(ingot_module_take(module, ".weight_g_idx", (ingot_form){"I32 I64", 1, {w->columns}}, &index, err));
    INGOT_TRY(is_unset(index, &is_ignored, err));
    if (is_ignored) return INGOT_OK;
    w->group_index = index;
    return w->group_rows == 1 ? INGOT_OK : ingot_setting_refuse(weights, "strategy", err);
}

static module_format format_of(ingot_stored_module *module, const ingot_json *group, const ingot_json *weights) {
    if (!ingot_module_find(module, ".weight_packed") && ingot_module_find(module, ".weight")) return UNSPECIFIED;
    size_t named = UNSPECIFIED;
    (void)ingot_setting_choice(ingot_setting(group, "format") ? group : module->config, "format", formats, &named,
                               NULL);
    if (named < UNSPECIFIED) return (module_format)named;
    const bool is_float = ingot_setting_says(ingot_setting(weights, "type"), "float");
    if (!ingot_module_find(module, ".weight_packed"))
        return is_float || !ingot_module_find(module, ".weight_shape") ? UNSPECIFIED : INTEGERS;
    return !is_float ? INTEGERS : ingot_module_find(module, ".weight_global_scale") ? NVFP4 : MXFP4;
}

static ingot_status build_in_group(ingot_stored_module *module, const ingot_json *group, ingot_tensor **out,
                                   ingot_error *err) {
    const ingot_json *weights = ingot_setting(group, "weights");
    const module_format format = format_of(module, group, weights);
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW};
    INGOT_TRY(format == UNSPECIFIED ? take_bytes(module, &w, err)
              : format == INTEGERS  ? take_integers(module, weights, &w, err)
                                    : take_fp4(module, format, &w, err));
    INGOT_TRY(read_strategy(weights, &w, err));
    INGOT_TRY(take_scales(module, format, &w, err));
    INGOT_TRY(take_zero_points(module, weights, format, &w, err));
    INGOT_TRY(take_group_index(module, weights, &w, err));
    return ingot_module_decode(module, &w, out, err);
}

/* Targets name the modules of a loaded model, which are not always the names in its files. So if none fits, any group
 * whose settings suit the components will do. */
static ingot_status build_in_any_group(ingot_stored_module *module, const ingot_json *groups, ingot_tensor **out,
                                       ingot_error *err) {
    ingot_status status =
        ingot_fail(err, INGOT_ERR_BAD_FILE, "the configuration's 'config_groups' describe no weights");
    size_t tried = 0;
    INGOT_JSON_EACH_KEY (key, groups) {
        if (++tried > MOST_GROUPS_TRIED) break;
        if (!ingot_setting(key + 1, "weights")) continue;
        ingot_module_start_again(module);
        status = build_in_group(module, key + 1, out, err);
        if (status == INGOT_OK) break;
    }
    return status;
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    if (!ingot_module_find(module, ".weight_packed") && ingot_module_has_plain_weight(module)) return INGOT_OK;
    const ingot_json *group = module->own;
    /* A file does not say which class a module has. */
    const char *kind = strstr(module->name, "embed") ? "Embedding" : "Linear";
    if (!group) INGOT_TRY(ingot_targets_find(&module->setup->targets, kind, &group, err));
    return group ? build_in_group(module, group, out, err)
                 : build_in_any_group(module, ingot_setting(module->config, "config_groups"), out, err);
}

const ingot_scheme ingot_compressed_tensors = {"compressed-tensors",
                                               "compressed-tensors",
                                               {".weight_packed", ".weight_scale", ".weight_shape"},
                                               prepare,
                                               build,
                                               false};
