#include "checkpoint/detect.h"

#include <string.h>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/companions.h"
#include "source/load.h"

static const ingot_scheme *const schemes[] = {&ingot_gptq, &ingot_awq,   &ingot_auto_round, &ingot_compressed_tensors,
                                              &ingot_fp8,  &ingot_mxfp4, &ingot_modelopt,   &ingot_bitsandbytes,
                                              &ingot_mlx,  &ingot_bitnet};

/* Older tools keep their settings in a file of their own, whose name says which tool it was. */
static const struct {
    const char *name;
    const ingot_scheme *scheme;
} side_configs[] = {
    {"quantize_config.json", &ingot_gptq},
    {"quant_config.json", &ingot_awq},
    {"hf_quant_config.json", &ingot_modelopt},
    {INGOT_QUANTIZATION_KEY ".json", NULL},
};

static const char *const config_keys[] = {INGOT_QUANTIZATION_KEY, "compression_config", "quantization"};

bool ingot_is_quantization_file(const char *name) {
    for (size_t i = 0; i < INGOT_COUNT_OF(side_configs); i++) {
        if (strcmp(name, side_configs[i].name) == 0) return true;
    }
    return false;
}

bool ingot_is_quantization_member(const ingot_json *key) {
    for (size_t i = 0; i < INGOT_COUNT_OF(config_keys); i++) {
        if (ingot_json_equals(key, config_keys[i])) return true;
    }
    return false;
}

ingot_status ingot_in_first_codes(const ingot_model *model, ingot_status status, ingot_error *err) {
    for (size_t i = 0; status != INGOT_OK && i < model->count; i++) {
        if (ingot_may_be_codes(&model->entries[i])) return ingot_in_tensor(model->entries[i].info.name, status, err);
    }
    return status;
}

static const ingot_json *filled_object(const ingot_json *parent, const char *key) {
    const ingot_json *value = ingot_json_get(parent, key);
    return ingot_json_first(value, INGOT_JSON_OBJECT) ? value : NULL;
}

static const ingot_json *find_settings(const ingot_json *config) {
    const ingot_json *unnamed = NULL;
    for (size_t i = 0; i < INGOT_COUNT_OF(config_keys); i++) {
        const ingot_json *settings = filled_object(config, config_keys[i]);
        if (ingot_setting(settings, "quant_method")) return settings;
        if (settings) unnamed = settings;
    }
    const ingot_json *text_config = filled_object(config, "text_config");
    return unnamed || !text_config ? unnamed : find_settings(text_config);
}

/* For settings that name no method. */
static const ingot_scheme *infer_scheme(const ingot_model *model, const ingot_json *config) {
    if (ingot_setting(config, "load_in_4bit") || ingot_setting(config, "load_in_8bit")) return &ingot_bitsandbytes;
    if (ingot_setting(config, "quant_algo") || ingot_setting(config, "quantization")) return &ingot_modelopt;
    if (!ingot_setting(config, "bits")) return NULL;
    return ingot_model_has_any(model, "*.qweight") ? &ingot_gptq : &ingot_mlx;
}

static const ingot_json *method_of(const ingot_json *config) {
    return ingot_setting(config, ingot_setting_key(config, "quant_method", "method"));
}

/* `otherwise` is for settings that name no method. */
static const ingot_scheme *scheme_named(const ingot_json *config, const ingot_scheme *otherwise) {
    const ingot_json *method = method_of(config);
    if (!method) return otherwise;
    char word[40] = {0};
    if (!ingot_json_string(method) || method->length >= sizeof word) return NULL;
    for (size_t i = 0; i < method->length; i++) {
        const char letter = method->text[i];
        word[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter == '_' ? '-' : letter);
    }
    for (size_t i = 0; i < INGOT_COUNT_OF(schemes); i++) {
        if (ingot_lists_word(schemes[i]->methods, word)) return schemes[i];
    }
    return NULL;
}

static ingot_status refuse_scheme(const ingot_model *model, const ingot_json *method, ingot_error *err) {
    const ingot_status status =
        ingot_json_string(method)
            ? ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                         "unknown quantization scheme '%.60s' is not supported; --raw gives the stored components",
                         method->text)
            : ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                         "unknown quantization scheme, with no 'quant_method'; --raw gives the stored components");
    return ingot_in_file(model->path, ingot_in_first_codes(model, status, err), err);
}

ingot_status ingot_find_settings(const ingot_source *folder, ingot_detection *out, ingot_error *err) {
    INGOT_TRY(ingot_load_settings(folder, INGOT_CONFIG_FILE, &out->document, err));
    out->config = find_settings(out->document.root);
    for (size_t i = 0; !out->config && i < INGOT_COUNT_OF(side_configs); i++) {
        ingot_json_free(&out->document);
        INGOT_TRY(ingot_load_settings(folder, side_configs[i].name, &out->document, err));
        out->config = out->document.root;
        if (out->config) out->scheme = side_configs[i].scheme;
    }
    return INGOT_OK;
}

/* Settings that change the values, and not the shapes. */
static const char *unseen_layout_of(const ingot_json *config) {
    if (ingot_setting_says(ingot_setting(config, "weight_scale_semantics"), "inverse")) return "weight_scale_semantics";
    const ingot_json *format = ingot_setting(config, ingot_setting_key(config, "checkpoint_format", "format"));
    return ingot_setting_says(format, "gptq_v2") ? "checkpoint_format" : NULL;
}

static ingot_status check_agreement(const ingot_detection *found, const ingot_json *side, ingot_error *err) {
    ingot_setup setup = {0};
    const ingot_status status = found->scheme->prepare(side, &setup, err);
    ingot_targets_free(&setup.targets);
    INGOT_TRY(status);
    const char *ours = unseen_layout_of(found->config), *theirs = unseen_layout_of(side);
    if (!ours == !theirs) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "it and " INGOT_CONFIG_FILE " disagree on '%s', so loaders would get different values",
                      ours ? ours : theirs);
}

/* GPTQModel reads its own file before config.json, so what that says of the same scheme counts too. */
static ingot_status check_side_config(const ingot_source *folder, const ingot_detection *found, ingot_error *err) {
    const char *name = side_configs[0].name;
    ingot_json_document side;
    INGOT_TRY(ingot_load_settings(folder, name, &side, err));
    ingot_status status = INGOT_OK;
    if (ingot_setting(side.root, "bits") && scheme_named(side.root, side_configs[0].scheme) == found->scheme)
        status = ingot_in_source(folder, name, check_agreement(found, side.root, err), err);
    ingot_json_free(&side);
    return status;
}

bool ingot_is_comfyui_marker(const ingot_entry *entry) {
    return ingot_lists_word("scaled_fp8 *.scaled_fp8", entry->info.name);
}

/* ComfyUI's files describe themselves, whatever lies beside them. */
static ingot_status detect_comfyui(const ingot_model *model, ingot_detection *out, ingot_error *err) {
    ingot_value listed;
    const bool is_listed =
        ingot_metadata_get(&model->metadata, INGOT_COMFYUI_KEY, &listed) && listed.type == INGOT_VALUE_STRING;
    if (is_listed || ingot_model_has_any(model, "scaled_fp8 *.scaled_fp8 *.comfy_quant")) out->scheme = &ingot_comfyui;
    if (!is_listed) return INGOT_OK;
    ingot_status status = ingot_json_parse(listed.as.string.data, listed.as.string.length, &out->document, err);
    if (status == INGOT_OK) status = ingot_check_comfyui_list(out->document.root, err);
    return ingot_in_file(model->path, ingot_in("key", INGOT_COMFYUI_KEY, status, err), err);
}

ingot_status ingot_detect_scheme(const ingot_model *model, const ingot_source *folder, ingot_detection *out,
                                 ingot_error *err) {
    INGOT_TRY(detect_comfyui(model, out, err));
    if (out->scheme) return INGOT_OK;
    INGOT_TRY(ingot_find_settings(folder, out, err));
    /* OpenAI's own files come with no settings, and need none. */
    if (!out->config && ingot_model_has_any(model, "*_weight.blocks")) out->scheme = &ingot_mxfp4;
    if (!out->config) return INGOT_OK;
    const bool is_own_file = out->config == out->document.root;
    out->scheme = scheme_named(out->config, out->scheme ? out->scheme : infer_scheme(model, out->config));
    if (!out->scheme) return refuse_scheme(model, method_of(out->config), err);
    return is_own_file ? INGOT_OK : check_side_config(folder, out, err);
}

const ingot_scheme *ingot_guess_scheme(const ingot_model *model) {
    if (ingot_model_has_any(model, "*.bitsandbytes__nf4 *.bitsandbytes__fp4 *.SCB")) return &ingot_bitsandbytes;
    if (ingot_model_has_any(model, "*_proj_blocks")) return &ingot_mxfp4;
    return ingot_model_has_any(model, "*_scale *_scale_inv *scale_weight") ? &ingot_fp8 : NULL;
}

const char *ingot_setting_that_changes_floats(const ingot_json *config) {
    static const char *const keys[] = {"transform_config", "rotation", "rotation_config", "use_rms_norm"};
    for (size_t i = 0; i < INGOT_COUNT_OF(keys); i++) {
        if (ingot_is_set(ingot_setting(config, keys[i]))) return keys[i];
    }
    return ingot_setting_says(ingot_setting(config, "quantization_mode"), "online") ? "quantization_mode" : NULL;
}
