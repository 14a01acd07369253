/* sentence-transformers' modules: pooling, and the projections after it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/words.h"
#include "model/keys.h"
#include "model/task/task.h"
#include "source/load.h"

#define MODULES_FILE "modules.json"

typedef struct {
    ingot_model *model;
    bool has_pooled;
    unsigned projections;
    uint64_t width; /* Of what the modules so far give. */
} pipeline;

/* The older files have a flag for each mode, and the newer a name or a list. */
static const struct {
    const char *flag, *name;
} modes[] = {
    [INGOT_POOL_MEAN] = {"pooling_mode_mean_tokens", "mean"},
    [INGOT_POOL_FIRST] = {"pooling_mode_cls_token", "cls"},
    [INGOT_POOL_LAST] = {"pooling_mode_lasttoken", "lasttoken"},
};

#define ONLY_MODES ": llama.cpp pools in one way, by the mean, the first token or the last"

static ingot_status find_mode(const ingot_json *settings, size_t *out, ingot_error *err) {
    const ingot_json *named = ingot_setting(settings, "pooling_mode");
    if (named) {
        const ingot_json *name = named->kind == INGOT_JSON_ARRAY && named->length == 1 ? named + 1 : named;
        for (*out = INGOT_POOL_MEAN; *out < INGOT_COUNT_OF(modes); ++*out) {
            if (ingot_json_equals(name, modes[*out].name)) return INGOT_OK;
        }
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported pooling_mode %.100s" ONLY_MODES,
                          ingot_excerpt_of(named).text);
    }
    *out = 0;
    INGOT_JSON_EACH_KEY (key, settings) {
        bool is_on = false;
        if (ingot_starts_with(key->text, "pooling_mode_"))
            INGOT_TRY(ingot_setting_flag(settings, key->text, &is_on, err));
        if (!is_on) continue;
        size_t mode = INGOT_POOL_MEAN;
        while (mode < INGOT_COUNT_OF(modes) && !ingot_json_equals(key, modes[mode].flag)) mode++;
        if (*out > 0 || mode == INGOT_COUNT_OF(modes))
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported %.100s" ONLY_MODES, key->text);
        *out = mode;
    }
    if (*out == 0) *out = INGOT_POOL_MEAN;
    return INGOT_OK;
}

static ingot_status add_pooling(pipeline *p, const ingot_json *settings, ingot_error *err) {
    size_t mode;
    INGOT_TRY(find_mode(settings, &mode, err));
    if (!ingot_flag_or(settings, "include_prompt", true))
        ingot_warn(&p->model->notes, NULL,
                   "the pooling's include_prompt is off, but llama.cpp pools a prompt with its text");
    p->has_pooled = true;
    return ingot_architecture_set_count(&p->model->metadata, INGOT_POOLING_KEY, mode, err);
}

static ingot_status check_dense(const ingot_json *settings, ingot_error *err) {
    const char *activation = ingot_json_string(ingot_setting(settings, "activation_function"));
    const char *fault = !activation || !ingot_ends_with(activation, ".Identity") ? "activation_function"
                        : ingot_flag_or(settings, "bias", true)                  ? "bias"
                        : ingot_flag_or(settings, "use_residual", false)         ? "use_residual"
                                                                                 : NULL;
    return fault ? ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported %s: llama.cpp's Dense modules only multiply",
                              fault)
                 : INGOT_OK;
}

static ingot_status take_projection(pipeline *p, const ingot_model *module, ingot_error *err) {
    const ingot_entry *entry = ingot_model_entry(module, "linear.weight");
    if (!entry || module->count > 1 || entry->info.rank != 2 || entry->info.shape[1] != p->width ||
        !ingot_dtype_is_float(entry->info.dtype)) {
        return ingot_in_file(module->path,
                             ingot_fail(err, INGOT_ERR_BAD_FILE,
                                        "it must hold only linear.weight, of floats in %zu columns", (size_t)p->width),
                             err);
    }
    ingot_tensor *weight;
    INGOT_TRY(ingot_entry_tensor(entry, &weight, err));
    const unsigned number = 2 + p->projections++;
    char name[32];
    for (size_t axis = 2; axis-- > 0;) {
        snprintf(name, sizeof name, "dense_%u_feat_%s", number, axis == 1 ? "in" : "out");
        INGOT_TRY(ingot_architecture_set_count(&p->model->metadata, name, entry->info.shape[axis], err));
    }
    p->width = entry->info.shape[0];
    snprintf(name, sizeof name, "dense_%u.weight", number);
    return ingot_model_adopt(p->model, name, strlen(name), ingot_tensor_retain(weight), NULL, err);
}

static ingot_status add_projection(pipeline *p, const ingot_source *folder, ingot_error *err) {
    ingot_model *module;
    INGOT_TRY(ingot_model_open(ingot_source_place(folder), NULL, &module, err));
    const ingot_status status = take_projection(p, module, err);
    ingot_model_close(module);
    return status;
}

/* `folder` is the module's own. */
static ingot_status add_configured(pipeline *p, const ingot_source *folder, bool is_pooling, ingot_error *err) {
    ingot_json_document settings;
    INGOT_TRY(ingot_load_json(folder, INGOT_CONFIG_FILE, &settings, err));
    const ingot_status status = !ingot_json_is(settings.root, INGOT_JSON_OBJECT)
                                    ? ingot_fail(err, INGOT_ERR_BAD_FILE, "it does not hold a JSON object")
                                : is_pooling ? add_pooling(p, settings.root, err)
                                             : check_dense(settings.root, err);
    ingot_json_free(&settings);
    INGOT_TRY(ingot_in_source(folder, INGOT_CONFIG_FILE, status, err));
    return is_pooling ? INGOT_OK : add_projection(p, folder, err);
}

/* Sets `*path` for a module that llama.cpp must be told of. Its errors give the cause alone. */
static ingot_status sort_module(const pipeline *p, const ingot_json *module, const char **path, ingot_error *err) {
    const char *type = ingot_json_string(ingot_json_get(module, "type"));
    if (!type)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the module %.200s has no type", ingot_excerpt_of(module).text);
    const char *dot = strrchr(type, '.'), *name = dot ? dot + 1 : type;
    /* To normalize, or to score by tokens, is left to the caller. */
    if (ingot_lists_word("Transformer Normalize Dropout LogitScore", name)) return INGOT_OK;
    const bool is_dense = strcmp(name, "Dense") == 0;
    const bool fits =
        is_dense ? p->has_pooled && p->projections < 2 && ingot_architecture_is(&p->model->metadata, "gemma-embedding")
                 : strcmp(name, "Pooling") == 0 && !p->has_pooled;
    if (!fits) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported module %.100s: llama.cpp would give embeddings without it%s", name,
                          is_dense ? ", as it has Dense modules only for EmbeddingGemma" : "");
    }
    *path = ingot_json_string(ingot_json_get(module, "path"));
    return ingot_path_check_inside(*path ? *path : "", err);
}

static ingot_status add_all(pipeline *p, const ingot_source *folder, const ingot_json *modules, ingot_error *err) {
    const uint64_t width = p->width;
    if (!ingot_json_is(modules, INGOT_JSON_ARRAY))
        return ingot_in_source(folder, MODULES_FILE, ingot_fail(err, INGOT_ERR_BAD_FILE, "it does not hold a list"),
                               err);
    INGOT_JSON_EACH_ITEM (module, modules) {
        const char *path = NULL;
        INGOT_TRY(ingot_in_source(folder, MODULES_FILE, sort_module(p, module, &path, err), err));
        if (!path) continue;
        ingot_source *below;
        INGOT_TRY(ingot_source_below(folder, path, &below, err));
        const ingot_status status = add_configured(p, below, !p->has_pooled, err);
        ingot_source_release(below);
        INGOT_TRY(status);
    }
    if (p->width == width) return INGOT_OK;
    return ingot_in_source(folder, MODULES_FILE,
                           ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                      "its Dense modules end %zu wide, and llama.cpp needs the model's %zu",
                                      (size_t)p->width, (size_t)width),
                           err);
}

static ingot_status check_lowercasing(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    static const char file[] = "sentence_bert_config.json";
    ingot_json_document settings;
    INGOT_TRY(ingot_load_settings(folder, file, &settings, err));
    if (ingot_flag_or(settings.root, "do_lower_case", false) &&
        ingot_metadata_find(&model->metadata, "tokenizer.ggml.model") &&
        !ingot_metadata_says(&model->metadata, "tokenizer.ggml.model", "bert"))
        ingot_warn(&model->notes, NULL, "llama.cpp ignores %s's do_lower_case, so give it text in lower case", file);
    ingot_json_free(&settings);
    return INGOT_OK;
}

/* What sentence-transformers does around the model, unasked. */
static ingot_status check_defaults(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    ingot_json_document settings;
    INGOT_TRY(ingot_load_settings(folder, "config_sentence_transformers.json", &settings, err));
    const char *name = ingot_json_string(ingot_setting(settings.root, "default_prompt_name"));
    const ingot_json *prompt = name ? ingot_setting(ingot_setting(settings.root, "prompts"), name) : NULL;
    const char *text = ingot_json_string(prompt);
    if (text && *text)
        ingot_warn(&model->notes, NULL, "llama.cpp adds no default prompt, so put %.200s before each text",
                   ingot_excerpt_of(prompt).text);
    uint64_t width;
    if (ingot_json_u64(ingot_setting(settings.root, "truncate_dim"), &width))
        ingot_warn(&model->notes, NULL, "llama.cpp ignores truncate_dim, so keep the first %zu values of each vector",
                   (size_t)width);
    ingot_json_free(&settings);
    return INGOT_OK;
}

void ingot_remark_on_pooling(ingot_model *model) {
    const ingot_metadata *keys = &model->metadata;
    const bool is_causal = ingot_metadata_flag_or(keys, ingot_architecture_key(keys, "attention.causal").text, true);
    if (!is_causal && !ingot_architecture_count(keys, INGOT_POOLING_KEY, 0))
        ingot_inform(&model->notes, NULL,
                     "no " MODULES_FILE " says how to pool tokens into one vector, so give llama.cpp --pooling");
}

ingot_status ingot_add_modules(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    if (!ingot_source_has(folder, MODULES_FILE)) return INGOT_OK;
    ingot_json_document modules;
    INGOT_TRY(ingot_load_json(folder, MODULES_FILE, &modules, err));
    pipeline p = {model, .width = ingot_architecture_count(&model->metadata, "embedding_length", 0)};
    const ingot_status status = add_all(&p, folder, modules.root, err);
    ingot_json_free(&modules);
    INGOT_TRY(status);
    INGOT_TRY(check_defaults(folder, model, err));
    return check_lowercasing(folder, model, err);
}

ingot_status ingot_pooling_to_hf(const ingot_metadata *metadata, const ingot_file_sink *sink, ingot_error *err) {
    const uint64_t mode = ingot_architecture_count(metadata, INGOT_POOLING_KEY, 0);
    if (mode < INGOT_POOL_MEAN || mode >= INGOT_COUNT_OF(modes)) return INGOT_OK;
    static const char *const names[] = {MODULES_FILE, "1_Pooling/" INGOT_CONFIG_FILE};
    ingot_bytes files[2] = {0};
    ingot_bytes_text(
        &files[0],
        "[\n  {\"idx\": 0, \"name\": \"0\", \"path\": \"\", \"type\": \"sentence_transformers.models.Transformer\"},\n"
        "  {\"idx\": 1, \"name\": \"1\", \"path\": \"1_Pooling\", \"type\": "
        "\"sentence_transformers.models.Pooling\"}\n]\n");
    ingot_bytes_printf(&files[1], "{\n  \"word_embedding_dimension\": %zu",
                       (size_t)ingot_architecture_count(metadata, "embedding_length", 0));
    for (size_t i = INGOT_POOL_MEAN; i < INGOT_COUNT_OF(modes); i++)
        ingot_bytes_printf(&files[1], ",\n  \"%s\": %s", modes[i].flag, i == mode ? "true" : "false");
    ingot_bytes_text(&files[1], "\n}\n");
    ingot_status status = INGOT_OK;
    for (size_t i = 0; i < INGOT_COUNT_OF(files); i++) status = ingot_put_file(sink, names[i], status, &files[i], err);
    return status;
}
