#include "model/translate.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/convert.h>

#include "base/float_mode.h"
#include "base/path.h"
#include "base/settings.h"
#include "base/text.h"
#include "model/card/card.h"
#include "model/recipe/weights.h"
#include "model/tensor_map.h"
#include "model/tokenizer/tokenizer.h"
#include "source/load.h"

static bool has_llama_names(const ingot_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        if (ingot_is_llama_name(model->entries[i].info.name)) return true;
    }
    return false;
}

static ingot_status close_on_failure(ingot_model **model, ingot_status status, ingot_error *err) {
    if (status == INGOT_OK && *model) status = ingot_notes_check(&(*model)->notes, err);
    if (status == INGOT_OK) return INGOT_OK;
    ingot_model_close(*model);
    *model = NULL;
    return status;
}

/* ---- To llama.cpp */

/* In a Hugging Face cache the folder is models--OWNER--NAME/snapshots/REVISION. It may cut `path` short. */
static const char *name_in_path(char *path) {
    char *snapshots = strstr(path, "/snapshots/");
    if (!snapshots || strchr(snapshots + strlen("/snapshots/"), '/')) return ingot_path_name(path);
    *snapshots = '\0';
    const char *name = ingot_path_name(path);
    for (const char *dashes; (dashes = strstr(name, "--"));) name = dashes + 2;
    return name;
}

static ingot_status set_name(const ingot_source *folder, ingot_metadata *metadata, ingot_error *err) {
    char *path;
    INGOT_TRY(ingot_source_resolve(folder, &path, err));
    const char *name = name_in_path(path);
    const ingot_status status =
        ingot_metadata_set_text(metadata, "general.name", name, ingot_utf8_prefix(name, strlen(name)), err);
    free(path);
    return status;
}

static ingot_status set_general_keys(const ingot_source *folder, const ingot_config *config, ingot_metadata *metadata,
                                     ingot_error *err) {
    INGOT_TRY(ingot_metadata_set_string(metadata, INGOT_ARCHITECTURE_KEY, config->architecture->name, err));
    INGOT_TRY(ingot_metadata_set_string(metadata, "general.type", "model", err));
    INGOT_TRY(set_name(folder, metadata, err));
    return ingot_metadata_set_count(metadata, INGOT_QUANTIZATION_VERSION_KEY, INGOT_VALUE_U32,
                                    INGOT_QUANTIZATION_VERSION, err);
}

static bool is_language_model(const char *hf_class) {
    return ingot_ends_with(hf_class, "ForCausalLM") || ingot_ends_with(hf_class, "LMHeadModel") ||
           ingot_ends_with(hf_class, "ForConditionalGeneration");
}

/* Whoever converts a language model wants to run it. Any other model may only be changing container. */
static ingot_status decline(const char *hf_class, ingot_notes *notes, ingot_error *err) {
#define UNSUPPORTED "unsupported architecture %.100s: only " INGOT_ARCHITECTURE_LIST " convert for llama.cpp"
    if (is_language_model(hf_class))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, UNSUPPORTED ", whose own converter knows more", hf_class);
    ingot_inform(notes, NULL, UNSUPPORTED ", so the tensors keep their names", hf_class);
    return INGOT_OK;
}

static ingot_status translate_folder(const ingot_model *model, const ingot_json *json, const ingot_translation *how,
                                     ingot_model **out, ingot_error *err) {
    const ingot_source *folder = model->folder;
    const char *hf_class = ingot_json_string(ingot_json_first(ingot_json_get(json, "architectures"), INGOT_JSON_ARRAY));
    ingot_config config = {.architecture = hf_class ? ingot_architecture_of_class(hf_class) : NULL};
    if (!config.architecture)
        return how && hf_class ? ingot_in_source(folder, INGOT_CONFIG_FILE, decline(hf_class, how->notes, err), err)
                               : INGOT_OK;
    INGOT_TRY(ingot_model_create(out, err));
    INGOT_TRY(
        ingot_in_source(folder, INGOT_CONFIG_FILE, ingot_config_from_json(json, &config, &(*out)->notes, err), err));
    INGOT_TRY(ingot_map_tensors(&config, INGOT_TO_LLAMA, model, *out, err));
    /* From here on the sizes are safe to allocate by, since the tensors bear them out. */
    INGOT_TRY(set_general_keys(folder, &config, &(*out)->metadata, err));
    INGOT_TRY(ingot_in_source(folder, INGOT_CONFIG_FILE, ingot_config_to_llama(&config, json, *out, err), err));
    if (!how) return INGOT_OK;
    INGOT_TRY(
        ingot_tokenizer_to_llama(folder, json, config.sizes[INGOT_SIZE_VOCABULARY], how->pre_tokenizer, *out, err));
    return ingot_card_to_llama(folder, *out, err);
}

ingot_status ingot_translate_to_llama(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                      ingot_error *err) {
    *out = NULL;
    if (!model->folder || has_llama_names(model)) return INGOT_OK;
    ingot_json_document json;
    INGOT_TRY(ingot_load_settings(model->folder, INGOT_CONFIG_FILE, &json, err));
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = translate_folder(model, json.root, how, out, err);
    ingot_float_mode_leave(mode);
    ingot_json_free(&json);
    return close_on_failure(out, status, err);
}

ingot_status ingot_model_with_llama_names(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_REQUIRE(model && out, err);
    return ingot_translate_to_llama(model, NULL, out, err);
}

/* ---- The way back */

static ingot_status read_llama_config(const ingot_model *model, ingot_config *config, ingot_error *err) {
    *config = (ingot_config){.architecture = ingot_architecture_of_metadata(&model->metadata)};
    if (config->architecture) return ingot_config_from_llama(model, config, err);
    ingot_value name;
    if (!ingot_metadata_get(&model->metadata, INGOT_ARCHITECTURE_KEY, &name) || name.type != INGOT_VALUE_STRING)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "--hf-names needs the key " INGOT_ARCHITECTURE_KEY);
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "unsupported architecture %.*s: --hf-names knows " INGOT_ARCHITECTURE_LIST,
                      name.as.string.length < 100 ? (int)name.as.string.length : 100, name.as.string.data);
}

ingot_status ingot_translate_to_hf(const ingot_model *model, ingot_model **out, ingot_error *err) {
    *out = NULL;
    if (!has_llama_names(model)) return INGOT_OK;
    ingot_config config;
    INGOT_TRY(ingot_in_file(model->path, read_llama_config(model, &config, err), err));
    INGOT_TRY(ingot_model_create(out, err));
    ingot_status status = ingot_map_tensors(&config, INGOT_TO_HF, model, *out, err);
    if (status == INGOT_OK) status = ingot_metadata_set_string(&(*out)->metadata, "format", "pt", err);
    return close_on_failure(out, status, err);
}

ingot_status ingot_model_with_hf_names(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_REQUIRE(model && out, err);
    return ingot_translate_to_hf(model, out, err);
}

ingot_status ingot_translate_config(const ingot_model *model, ingot_dtype dtype, ingot_bytes *out, ingot_error *err) {
    ingot_config config;
    ingot_status status = read_llama_config(model, &config, err);
    if (status == INGOT_OK) status = ingot_config_to_json(&config, model, dtype, out, err);
    return ingot_in_file(model->path, status, err);
}
