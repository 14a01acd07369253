#include "checkpoint/detect.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "source/load.h"

static const ingot_scheme *const schemes[] = {&ingot_gptq,         &ingot_awq,   &ingot_compressed_tensors,
                                              &ingot_fp8_block,    &ingot_mxfp4, &ingot_modelopt,
                                              &ingot_bitsandbytes, &ingot_mlx,   &ingot_bitnet};

/* Older tools keep their settings in a file of their own, whose name says which tool it was. */
static const struct {
    const char *name;
    const ingot_scheme *scheme;
} side_configs[] = {
    {"quantize_config.json", &ingot_gptq},
    {"quant_config.json", &ingot_awq},
    {"hf_quant_config.json", &ingot_modelopt},
};

static const char *const config_keys[] = {INGOT_QUANTIZATION_KEY, "compression_config", "quantization"};

bool ingot_is_quantization_file(const char *name) {
    for (size_t i = 0; i < INGOT_COUNT_OF(side_configs); i++) {
        if (strcmp(name, side_configs[i].name) == 0) return true;
    }
    return strcmp(name, INGOT_QUANTIZATION_KEY ".json") == 0;
}

bool ingot_is_quantization_member(const ingot_json *key) {
    for (size_t i = 0; i < INGOT_COUNT_OF(config_keys); i++) {
        if (ingot_json_equals(key, config_keys[i])) return true;
    }
    return false;
}

const ingot_entry *ingot_find_suffix(const ingot_model *model, const char *suffix) {
    for (size_t i = 0; i < model->count; i++) {
        if (ingot_ends_with(model->entries[i].info.name, suffix)) return &model->entries[i];
    }
    return NULL;
}

ingot_status ingot_in_first_codes(const ingot_model *model, ingot_status status, ingot_error *err) {
    for (size_t i = 0; status != INGOT_OK && i < model->count; i++) {
        if (ingot_holds_codes(&model->entries[i])) return ingot_in_tensor(model->entries[i].info.name, status, err);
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
    return ingot_find_suffix(model, ".qweight") ? &ingot_gptq : &ingot_mlx;
}

/* `usual` may be NULL. */
static ingot_status choose_scheme(const ingot_model *model, const ingot_scheme *usual, ingot_detection *out,
                                  ingot_error *err) {
    const ingot_json *method = ingot_setting(out->config, "quant_method");
    if (!method) out->scheme = usual ? usual : infer_scheme(model, out->config);
    for (size_t i = 0; i < INGOT_COUNT_OF(schemes); i++) {
        if (ingot_setting_says(method, schemes[i]->method)) out->scheme = schemes[i];
    }
    if (out->scheme) return INGOT_OK;
    const ingot_status status =
        ingot_json_string(method)
            ? ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                         "unknown quantization scheme '%.60s' is not supported; --raw gives the stored components",
                         method->text)
            : ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                         "unknown quantization scheme, with no 'quant_method'; --raw gives the stored components");
    return ingot_in_file(model->path, ingot_in_first_codes(model, status, err), err);
}

/* Leaves the document empty if there is no such file. */
static ingot_status load(const ingot_source *folder, const char *name, ingot_json_document *document,
                         ingot_error *err) {
    ingot_json_free(document);
    return ingot_source_has(folder, name) ? ingot_load_json(folder, name, document, err) : INGOT_OK;
}

ingot_status ingot_detect_scheme(const ingot_model *model, const ingot_source *folder, ingot_detection *out,
                                 ingot_error *err) {
    *out = (ingot_detection){0};
    INGOT_TRY(load(folder, INGOT_CONFIG_NAME, &out->document, err));
    out->config = find_settings(out->document.root);
    if (out->config) return choose_scheme(model, NULL, out, err);
    for (size_t i = 0; i < INGOT_COUNT_OF(side_configs); i++) {
        INGOT_TRY(load(folder, side_configs[i].name, &out->document, err));
        out->config = out->document.root;
        if (out->config) return choose_scheme(model, side_configs[i].scheme, out, err);
    }
    /* OpenAI's own files come with no settings, and need none. */
    if (ingot_find_suffix(model, "_weight.blocks")) out->scheme = &ingot_mxfp4;
    return INGOT_OK;
}
