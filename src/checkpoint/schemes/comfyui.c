/* ComfyUI's scaled weights. A file has no config.json, and may have FP8 weights with no scale too.
 *   weight                          FP8, I8 or floats, of any rank
 *   scale_weight or weight_scale    float: one value, or one for each row
 *   comfy_quant U8                  JSON with the module's format. Older files list those in their metadata, and the
 *                                   oldest have only one tensor named scaled_fp8. */
#include "checkpoint/scheme.h"

/* NVFP4 and MXFP8 are missing because their scales are stored in tiles for a GPU. */
static ingot_status check_format(const ingot_json *settings, ingot_error *err) {
    static const char *const formats[] = {"float8_e4m3fn", "float8_e5m2", "int8_tensorwise", NULL};
    INGOT_TRY(ingot_setting_choice(settings, "format", formats, NULL, err));
    return ingot_check_known(settings, "format full_precision_matrix_mult per_row orig_dtype convrot_groupsize", err);
}

ingot_status ingot_check_comfyui_list(const ingot_json *list, ingot_error *err) {
    const ingot_json *modules = ingot_setting(list, "layers");
    INGOT_JSON_EACH_KEY (key, modules) {
        const ingot_status status = ingot_json_is(key + 1, INGOT_JSON_OBJECT)
                                        ? check_format(key + 1, err)
                                        : ingot_setting_refuse(modules, key->text, err);
        INGOT_TRY(ingot_in("layer", key->text, status, err));
    }
    return INGOT_OK;
}

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    (void)config, (void)out, (void)err;
    return INGOT_OK;
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    const bool has_format = ingot_module_find(module, ".comfy_quant");
    if (has_format) {
        ingot_json_document settings;
        INGOT_TRY(ingot_module_take_json(module, ".comfy_quant", &settings, err));
        const ingot_status status = check_format(settings.root, err);
        ingot_json_free(&settings);
        INGOT_TRY(status);
    }
    const char *suffix = ingot_module_find(module, ".scale_weight") ? ".scale_weight" : ".weight_scale";
    if (!has_format && !ingot_module_find(module, suffix)) return INGOT_OK;
    if (ingot_module_has_plain_weight(module)) return ingot_module_scale_floats(module, suffix, out, err);
    return ingot_module_decode_bytes(module, &(ingot_scaled_bytes){INGOT_BYTE_CODES " I8", .scale_suffix = suffix}, out,
                                     err);
}

const ingot_scheme ingot_comfyui = {"comfyui", "",    {".scale_weight", ".weight_scale", ".comfy_quant"},
                                    prepare,   build, false};
