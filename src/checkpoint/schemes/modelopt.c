/* NVIDIA's Model Optimizer. NVFP4 is these:
 *   weight         U8 [N, K / 2]         E2M1 codes, the low nibble first
 *   weight_scale   F8_E4M3 [N, K / 16]
 *   weight_scale_2 F32, one value        multiplies every scale
 * Its other algorithms have a weight of bytes, and a weight_scale for the whole, a row, a block or 32 values. */
#include "checkpoint/scheme.h"

#define OWN_KEYS "quant_algo group_size"

enum { NVFP4, W4A16_NVFP4, MIXED, INT8, FP8, GROUP = 16 };

static ingot_status read_algorithm(const ingot_json *settings, size_t *out, ingot_error *err) {
    static const char *const algorithms[] = {"NVFP4",     "W4A16_NVFP4", "MIXED_PRECISION",
                                             "W8A16",     "FP8",         "FP8_PER_CHANNEL_PER_TOKEN",
                                             "FP8_PB_WO", "MXFP8",       NULL};
    if (!ingot_setting(settings, "quant_algo")) return ingot_setting_refuse(settings, "quant_algo", err);
    return ingot_setting_choice(settings, "quant_algo", algorithms, out, err);
}

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    if (!ingot_setting(config, "quant_algo") && ingot_setting(config, "quantization")) {
        INGOT_TRY(ingot_check_known(config, "quantization config_groups", err));
        config = ingot_setting(config, "quantization");
    }
    out->variant = NVFP4;
    /* Only the cache may be quantized. Then there are no codes to decode. */
    if (ingot_setting(config, "quant_algo") || !ingot_setting(config, "kv_cache_quant_algo"))
        INGOT_TRY(read_algorithm(config, &out->variant, err));
    INGOT_TRY(ingot_check_known(config, OWN_KEYS " quantized_layers config_groups quantization quant_library", err));
    out->group_size = 128;
    INGOT_TRY(ingot_optional_count(config, "group_size", &out->group_size, err));
    const ingot_json *modules = ingot_setting(config, "quantized_layers");
    INGOT_JSON_EACH_KEY (key, modules) {
        INGOT_TRY(ingot_in("layer", key->text, read_algorithm(key + 1, &(size_t){0}, err), err));
        INGOT_TRY(ingot_in("layer", key->text, ingot_check_known(key + 1, OWN_KEYS, err), err));
        INGOT_TRY(ingot_targets_add_name(&out->targets, key->text, key + 1, err));
    }
    return INGOT_OK;
}

static ingot_status build_nvfp4(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    module->scheme = "modelopt-nvfp4";
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW, .group_columns = GROUP, .factor_use = INGOT_TIMES_FACTOR};
    ingot_affine_use_fp4(&w);
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){"U8", .rank = 2}, &w.codes, err));
    w.rows = w.codes->shape[0];
    w.columns = 2 * w.codes->shape[1];
    const ingot_form scales = {"F8_E4M3", 2, {w.rows, ingot_ceil_div(w.columns, GROUP)}};
    INGOT_TRY(ingot_module_take(module, ".weight_scale", scales, &w.scales, err));
    INGOT_TRY(ingot_module_take_number(module, ".weight_scale_2", &w.factor, err));
    return ingot_module_decode(module, &w, out, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    const bool is_bare = !*module->weight_suffix;
    if (is_bare && !ingot_module_find(module, "_weight_scale")) return INGOT_OK;
    size_t algorithm = module->setup->variant;
    uint64_t block = module->setup->group_size;
    if (module->own) INGOT_TRY(read_algorithm(module->own, &algorithm, err));
    INGOT_TRY(ingot_optional_count(module->own, "group_size", &block, err));
    /* A mix may list a whole stack of experts, or a module under its name in the loaded model. */
    const ingot_entry *codes = ingot_module_find(module, module->weight_suffix);
    if (algorithm == MIXED && codes) algorithm = codes->info.dtype == INGOT_DTYPE_U8 ? NVFP4 : FP8;
    if (algorithm <= MIXED) return build_nvfp4(module, out, err);
    module->scheme = algorithm == INT8 ? "modelopt-int8" : "modelopt-fp8";
    const ingot_scaled_bytes how = {algorithm == INT8 ? "I8" : "F8_E4M3", is_bare ? "_weight_scale" : ".weight_scale",
                                    .block = {block, block}};
    return ingot_module_decode_bytes(module, &how, out, err);
}

const ingot_scheme ingot_modelopt = {
    "modelopt", "modelopt modelopt-*", {".weight_scale_2", ".weight_scale"}, prepare, build, true};
