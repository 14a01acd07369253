/* FP8 with scales, as DeepSeek, transformers, vLLM, FBGEMM, Mistral and GPTQModel store it.
 *   weight   F8_E4M3 or F8_E5M2 [N, K], or I8 [N, K / 2] with the E2M1 codes of MXFP4
 *   a scale, under one of the names below, for the whole, a row or a block. Blocks at the edges may be short.
 * Even weight_scale_inv multiplies, unless the configuration says otherwise. A stack of experts adds a leading axis. */
#include "checkpoint/schemes/words.h"

#define OWN_KEYS "weight_block_size weight_scale_method weight_scale_semantics fmt format bits "

static ingot_status read_layout(const ingot_json *settings, ingot_scaled_bytes *how, ingot_error *err) {
    static const char *const formats[] = {"e4m3", "e4m3fn", "float8_e4m3fn", "e5m2", "float8_e5m2", "fp8", NULL};
    static const char *const semantics[] = {"multiplier", "inverse", NULL};
    static const char *const methods[] = {"tensor", "row", "block", NULL};
    INGOT_TRY(ingot_setting_choice(settings, "weight_scale_method", methods, NULL, err));
    size_t format = SIZE_MAX, divides = how->factor_use == INGOT_FACTOR_OVER_SCALE;
    INGOT_TRY(ingot_setting_choice(settings, "checkpoint_format", formats, &format, err));
    INGOT_TRY(ingot_setting_choice(settings, "format", formats, &format, err));
    INGOT_TRY(ingot_setting_choice(settings, "fmt", formats, &format, err));
    if (format < 5) how->dtypes = format < 3 ? "F8_E4M3" : "F8_E5M2";
    INGOT_TRY(ingot_setting_choice(settings, "weight_scale_semantics", semantics, &divides, err));
    how->factor_use = divides ? INGOT_FACTOR_OVER_SCALE : INGOT_NO_FACTOR;
    if (!ingot_setting(settings, "weight_block_size")) return INGOT_OK;
    return ingot_setting_block(settings, "weight_block_size", how->block, err);
}

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    INGOT_TRY(ingot_check_known(config,
                                OWN_KEYS INGOT_CALIBRATION_KEYS
                                "checkpoint_format dynamic group_size pack_dtype data_type scale_fmt expert_dtype "
                                "modules_to_convert store_dtype weight_per_tensor is_checkpoint_fp8_serialized",
                                err));
    INGOT_TRY(read_layout(config, &(ingot_scaled_bytes){0}, err));
    return ingot_add_dynamic_targets(config, OWN_KEYS, out, err);
}

/* NULL if it has none. */
static const char *scale_suffix_of(ingot_stored_module *module) {
    static const char *const of_module[] = {".weight_scale_inv", ".weight_scale", ".scale_weight",
                                            ".qscale_weight",    ".scale",        NULL};
    static const char *const of_parameter[] = {"_scale_inv", "_scale", "_weight_scale", NULL};
    const char *const *suffix = *module->weight_suffix ? of_module : of_parameter;
    while (*suffix && !ingot_module_find(module, *suffix)) suffix++;
    return *suffix;
}

static ingot_status build_fp4(ingot_stored_module *module, const char *suffix, ingot_tensor **out, ingot_error *err) {
    module->scheme = "fp8-mxfp4";
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW, .group_columns = 32};
    ingot_affine_use_fp4(&w);
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){"I8 U8", .rank = 2}, &w.codes, err));
    w.rows = w.codes->shape[0];
    w.columns = 2 * w.codes->shape[1];
    const uint64_t groups = ingot_ceil_div(w.columns, w.group_columns);
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){"F8_E8M0 U8", 2, {w.rows, groups}}, &w.scales, err));
    INGOT_TRY(ingot_module_relabel(module, &w.scales, INGOT_DTYPE_F8_E8M0, w.rows, groups, err));
    return ingot_module_decode(module, &w, out, err);
}

/* With no configuration to say so, only its size tells a scale that multiplies from one that divides. */
static ingot_status check_multiplies(const ingot_entry *scale, ingot_error *err) {
    ingot_tensor *tensor;
    float first;
    INGOT_TRY(ingot_entry_tensor(scale, &tensor, err));
    INGOT_TRY(ingot_tensor_read(tensor, 0, 1, INGOT_DTYPE_F32, &first, err));
    return first <= 1 ? INGOT_OK : ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its scale may be one that divides");
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    ingot_scaled_bytes how = {INGOT_BYTE_CODES, scale_suffix_of(module), {128, 128}, .factor = 1};
    if (!how.scale_suffix && (!module->config || !*module->weight_suffix)) return INGOT_OK;
    if (!how.scale_suffix) how.scale_suffix = ".weight_scale_inv";
    const ingot_entry *codes = ingot_module_find(module, module->weight_suffix);
    if (module->config && codes && ingot_dtype_is_integer(codes->info.dtype))
        return build_fp4(module, how.scale_suffix, out, err);
    INGOT_TRY(read_layout(module->config, &how, err));
    INGOT_TRY(read_layout(module->own, &how, err));
    const ingot_entry *scale = ingot_module_find(module, how.scale_suffix);
    const uint64_t scales = scale ? ingot_info_elements(&scale->info) : 0;
    if (!module->config && scales > 0) INGOT_TRY(check_multiplies(scale, err));
    const bool has_blocks = ingot_setting(module->config, "weight_block_size") && how.block[0] > 1;
    module->scheme = has_blocks ? "fp8-block" : "fp8";
    return ingot_module_decode_bytes(module, &how, out, err);
}

const ingot_scheme ingot_fp8 = {
    "fp8", "fp8 mxfp8 fbgemm-fp8", {".weight_scale_inv", ".weight_scale", ".scale_weight"}, prepare, build, true};
