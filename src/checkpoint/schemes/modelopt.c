/* NVFP4 from NVIDIA's Model Optimizer:
 *   weight         U8 [N, K / 2]         E2M1 codes, the low nibble first
 *   weight_scale   F8_E4M3 [N, K / 16]
 *   weight_scale_2 F32, one value        multiplies every scale */
#include "checkpoint/scheme.h"

enum { GROUP = 16 };

static ingot_status check(const ingot_json *config, ingot_error *err) {
    static const char *const algorithms[] = {"NVFP4", "W4A16_NVFP4", NULL};
    if (!ingot_setting(config, "quant_algo")) config = ingot_setting(config, "quantization");
    if (!ingot_setting(config, "quant_algo")) return ingot_setting_refuse(config, "quant_algo", err);
    return ingot_setting_choice(config, "quant_algo", algorithms, NULL, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    static const char *const other_parts[] = {".pre_quant_scale", ".svdquant_lora_a"};
    module->scheme = "modelopt-nvfp4";
    for (size_t i = 0; i < INGOT_COUNT_OF(other_parts); i++) {
        if (!ingot_module_find(module, other_parts[i])) continue;
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "'%s' is not supported: the codes are then only part of the layer", other_parts[i] + 1);
    }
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

const ingot_scheme ingot_modelopt = {"modelopt", {".weight_scale_2", ".weight_scale"}, ".weight", check, build};
