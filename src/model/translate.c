#include "model/translate.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/convert.h>

#include "base/float_mode.h"
#include "base/path.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/words.h"
#include "checkpoint/gguf.h"
#include "format/derived.h"
#include "model/architectures.h"
#include "model/card/card.h"
#include "model/lora/adapter.h"
#include "model/recipe/weights.h"
#include "model/task/task.h"
#include "model/tensor_map.h"
#include "model/tokenizer/tokenizer.h"
#include "source/load.h"

bool ingot_has_llama_names(const ingot_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        if (ingot_is_llama_name(model->entries[i].info.name)) return true;
    }
    return false;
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

static ingot_status set_general_keys(const ingot_config *config, ingot_metadata *metadata, ingot_error *err) {
    INGOT_TRY(ingot_metadata_set_string(metadata, INGOT_ARCHITECTURE_KEY, config->family->name, err));
    INGOT_TRY(ingot_metadata_set_string(metadata, "general.type", config->family->claimed ? "mmproj" : "model", err));
    INGOT_TRY(set_name(config->model->folder, metadata, err));
    return ingot_metadata_set_count(metadata, INGOT_QUANTIZATION_VERSION_KEY, INGOT_VALUE_U32,
                                    INGOT_QUANTIZATION_VERSION, err);
}

static ingot_status in_config(const ingot_model *model, ingot_status status, ingot_error *err) {
    return ingot_in_source(model->folder, INGOT_CONFIG_FILE, status, err);
}

static const ingot_source *modules_folder(const ingot_model *model) {
    return model->outer ? model->outer : model->folder;
}

static ingot_status translate_family(ingot_config *config, const ingot_translation *how, ingot_model *out,
                                     ingot_error *err) {
    const ingot_model *model = config->model;
    const ingot_family *family = config->family;
    INGOT_TRY(in_config(model, ingot_config_check(config, &out->notes, err), err));
    INGOT_TRY(ingot_map_tensors(config, out, err));
    /* From here on the sizes are safe to allocate by, since the tensors bear them out. */
    INGOT_TRY(set_general_keys(config, &out->metadata, err));
    INGOT_TRY(in_config(model, ingot_config_to_llama(config, out, err), err));
    if (how && !family->claimed) {
        const uint64_t vocabulary = (uint64_t)ingot_config_value(config, "vocabulary");
        INGOT_TRY(ingot_tokenizer_to_llama(model->folder, config->top, vocabulary, how->pre_tokenizer, out, err));
    }
    if (!family->claimed) {
        INGOT_TRY(ingot_add_modules(modules_folder(model), out, err));
        INGOT_TRY(ingot_add_ranking(model->folder, config->top, out, err));
    }
    if (family->finish) INGOT_TRY(family->finish(config, out, err));
    if (how) ingot_remark_on_pooling(out);
    return how ? ingot_card_to_llama(model->folder, out, err) : INGOT_OK;
}

/* Leaves `*out` NULL if the folder has no such family. */
static ingot_status translate_folder(const ingot_model *model, const ingot_json *json, bool wants_projector,
                                     const ingot_translation *how, ingot_model **out, ingot_error *err) {
    ingot_bare_names names = {0};
    ingot_config config;
    ingot_status status = ingot_find_folder_family(model, json, wants_projector, &names, &config, err);
    if (!names.model || config.family) status = in_config(model, status, err);
    if (status == INGOT_OK && config.family) status = ingot_model_create(out, err);
    if (status == INGOT_OK && config.family) status = translate_family(&config, how, *out, err);
    ingot_config_close(&config);
    ingot_bare_names_free(&names);
    return ingot_model_finish(out, status, err);
}

static bool is_language_model(const char *hf_class) {
    return hf_class && ingot_lists_word("*ForCausalLM *LMHeadModel *ForConditionalGeneration", hf_class);
}

/* Whoever converts a language model wants to run it. Any other model may only be changing container. */
static ingot_status translate_text_model(const ingot_model *model, const ingot_json *json, const ingot_translation *how,
                                         ingot_model **out, ingot_error *err) {
#define UNSUPPORTED "unsupported architecture %.100s: 'ingot architectures' lists those that convert for llama.cpp"
    const char *hf_class = ingot_class_of(json);
    ingot_error cause;
    const ingot_status status = translate_folder(model, json, false, how, out, &cause);
    const bool is_known = hf_class && ingot_is_known_class(hf_class);
    const bool must_run = is_language_model(hf_class);
    if (status != INGOT_OK && (is_known || must_run || !ingot_is_misfit(status))) {
        if (err) *err = cause;
        return status;
    }
    if (!how || is_known) return INGOT_OK;
    if (*out) {
        ingot_warn(&(*out)->notes, NULL, "the class %.100s is not known, so the model is converted by its model_type",
                   hf_class ? hf_class : "of the model");
    } else if (status != INGOT_OK) {
        ingot_inform(how->notes, NULL, "the tensors keep their names, as the model does not fit its model_type: %s",
                     cause.message);
    } else if (must_run) {
        return in_config(model, ingot_fail(err, INGOT_ERR_UNSUPPORTED, UNSUPPORTED, hf_class), err);
    } else if (hf_class) {
        ingot_inform(how->notes, NULL, UNSUPPORTED ", so the tensors keep their names", hf_class);
    }
    return INGOT_OK;
}

static bool has_tower_names(const ingot_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        if (ingot_lists_word(INGOT_TOWER_NAMES, ingot_bare_name(model->entries[i].info.name).text)) return true;
    }
    return false;
}

static ingot_status translate_tower(const ingot_model *model, const ingot_json *json, const ingot_translation *how,
                                    ingot_model **out, ingot_error *err) {
    if (!has_tower_names(model)) return INGOT_OK;
    INGOT_TRY(translate_folder(model, json, true, how, out, err));
    if (*out) return INGOT_OK;
    const char *hf_class = ingot_class_of(json);
    return in_config(model,
                     ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                "unsupported projector for %.100s: 'ingot architectures' shows which classes have one",
                                hf_class ? hf_class : "this model"),
                     err);
}

typedef ingot_status (*translator)(const ingot_model *, const ingot_json *, const ingot_translation *, ingot_model **,
                                   ingot_error *);

static ingot_status translate_with(translator translate, const ingot_model *model, const ingot_translation *how,
                                   ingot_model **out, ingot_error *err) {
    *out = NULL;
    if (!model->folder || ingot_has_llama_names(model)) return INGOT_OK;
    ingot_json_document json;
    INGOT_TRY(ingot_load_settings(model->folder, INGOT_CONFIG_FILE, &json, err));
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = translate(model, json.root, how, out, err);
    ingot_float_mode_leave(mode);
    ingot_json_free(&json);
    return ingot_model_finish(out, status, err);
}

ingot_status ingot_translate_to_llama(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                      ingot_error *err) {
    return translate_with(translate_text_model, model, how, out, err);
}

ingot_status ingot_translate_projector(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                       ingot_error *err) {
    return translate_with(translate_tower, model, how, out, err);
}

bool ingot_has_projector(const ingot_model *model) {
    ingot_json_document json;
    if (!model->folder || !has_tower_names(model)) return false;
    if (ingot_load_settings(model->folder, INGOT_CONFIG_FILE, &json, NULL) != INGOT_OK) return false;
    const bool has_one = ingot_has_projector_family(json.root);
    ingot_json_free(&json);
    return has_one;
}

/* A view that callers get knows the model's files, so that it can say where its tensors lie. */
static ingot_status share_files(const ingot_model *model, ingot_model **view, ingot_error *err) {
    return *view ? ingot_model_finish(view, ingot_model_share_inputs(*view, model, err), err) : INGOT_OK;
}

ingot_status ingot_model_with_llama_names(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_REQUIRE(model && out, err);
    INGOT_TRY(ingot_translate_to_llama(model, NULL, out, err));
    return share_files(model, out, err);
}

/* ---- The way back */

static ingot_status read_llama_config(const ingot_model *model, ingot_config *config, ingot_error *err) {
    if (ingot_is_llama_adapter(model)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "an adapter has no way back by itself; to merge it, convert its base with --lora");
    }
    ingot_find_gguf_family(model, config);
    if (config->family) return ingot_config_check(config, NULL, err);
    ingot_value name;
    if (!ingot_metadata_get(&model->metadata, INGOT_ARCHITECTURE_KEY, &name) || name.type != INGOT_VALUE_STRING)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "--hf-names needs the key " INGOT_ARCHITECTURE_KEY);
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "unsupported architecture %.*s: 'ingot architectures' lists those that --hf-names knows",
                      name.as.string.length < 100 ? (int)name.as.string.length : 100, name.as.string.data);
}

static ingot_status translate_back(const ingot_model *model, ingot_model **out, ingot_error *err) {
    ingot_config config;
    INGOT_TRY(ingot_in_file(model->path, read_llama_config(model, &config, err), err));
    INGOT_TRY(ingot_model_create(out, err));
    INGOT_TRY(ingot_map_tensors_back(&config, *out, err));
    return ingot_metadata_set_string(&(*out)->metadata, "format", "pt", err);
}

ingot_status ingot_translate_to_hf(const ingot_model *model, ingot_model **out, ingot_error *err) {
    *out = NULL;
    if (!ingot_has_llama_names(model)) return INGOT_OK;
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = translate_back(model, out, err);
    ingot_float_mode_leave(mode);
    return ingot_model_finish(out, status, err);
}

ingot_status ingot_model_with_hf_names(const ingot_model *model, ingot_model **out, ingot_error *err) {
    INGOT_REQUIRE(model && out, err);
    ingot_model *resolved;
    *out = NULL;
    INGOT_TRY(ingot_gguf_resolve(model, true, &resolved, err));
    const ingot_status status = ingot_translate_to_hf(resolved ? resolved : model, out, err);
    ingot_model_close(resolved);
    return status == INGOT_OK ? share_files(model, out, err) : status;
}

ingot_status ingot_translate_config(const ingot_model *model, ingot_dtype dtype, ingot_bytes *out, ingot_error *err) {
    ingot_config config;
    const ingot_float_mode mode = ingot_float_mode_enter();
    ingot_status status = read_llama_config(model, &config, err);
    if (status == INGOT_OK) status = ingot_config_to_json(&config, dtype, out, err);
    ingot_float_mode_leave(mode);
    return ingot_in_file(model->path, status, err);
}
