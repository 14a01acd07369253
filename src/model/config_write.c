/* Writing a model's settings, as llama.cpp's keys or as a config.json. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "checkpoint/write/config.h"
#include "model/config.h"
#include "model/keys.h"
#include "model/rope.h"

typedef struct {
    double items[INGOT_MOST_LAYERS + 1];
    uint64_t count;
    bool is_list;
} values;

static ingot_status find_values(ingot_config *config, const ingot_setting_rule *rule, values *out, ingot_error *err) {
    const bool is_whole = rule->type != INGOT_SETTING_NUMBER && rule->type != INGOT_SETTING_REAL;
    out->count = ingot_formula_repeats(&config->scope, rule->each);
    out->is_list = (rule->flags & INGOT_ALWAYS_LIST) || out->count == 0;
    for (uint64_t i = 0; i < out->count; i++) {
        const double value = out->items[i] = ingot_formula(&config->scope, rule->name, i);
        out->is_list |= value != out->items[0];
        if (is_whole ? value >= 0 && value <= UINT32_MAX && value == floor(value) : !isnan(value)) continue;
        INGOT_TRY(ingot_config_check_tables(config, err));
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the model's settings put %s out of range",
                          rule->gguf ? rule->gguf : rule->hf);
    }
    return INGOT_OK;
}

/* ---- To llama.cpp */

static ingot_value key_value(ingot_setting_type type, double value) {
    if (type == INGOT_SETTING_FLAG) return (ingot_value){INGOT_VALUE_BOOL, .as.b = value != 0};
    if (type == INGOT_SETTING_NUMBER || type == INGOT_SETTING_REAL)
        return (ingot_value){INGOT_VALUE_F32, .as.f = value};
    return (ingot_value){INGOT_VALUE_U32, .as.u = (uint64_t)value};
}

static ingot_status set_key(ingot_config *config, const ingot_setting_rule *rule, ingot_metadata *metadata,
                            ingot_error *err) {
    values found = {0};
    INGOT_TRY(find_values(config, rule, &found, err));
    const ingot_key key = ingot_architecture_key(metadata, rule->gguf);
    if (rule->choices)
        return ingot_metadata_set_string(metadata, key.text, ingot_choice_text(rule, found.items[0]).text, err);
    ingot_value items[INGOT_COUNT_OF(found.items)];
    for (uint64_t i = 0; i < ingot_max(found.count, 1); i++) items[i] = key_value(rule->type, found.items[i]);
    return found.is_list ? ingot_metadata_set_array(metadata, key.text, items[0].type, items, found.count, err)
                         : ingot_metadata_set(metadata, key.text, &items[0], err);
}

ingot_status ingot_config_to_llama(ingot_config *config, ingot_model *model, ingot_error *err) {
    for (size_t i = 0; i < config->count; i++) {
        const ingot_setting_rule *rule = config->items[i].rule;
        if (rule->gguf && ingot_config_holds(config, rule->when))
            INGOT_TRY(set_key(config, rule, &model->metadata, err));
    }
    if (config->family->rope) INGOT_TRY(ingot_rope_to_llama(config, model, err));
    return ingot_config_check_tables(config, err);
}

/* ---- The way back */

static void write_value(const ingot_setting_rule *rule, double value, ingot_bytes *out) {
    if ((rule->flags & INGOT_NULLABLE) && value == 0) {
        ingot_bytes_text(out, "null");
    } else if (rule->choices) {
        ingot_json_write_string(out, ingot_choice_text(rule, value).text);
    } else if (rule->type == INGOT_SETTING_FLAG) {
        ingot_bytes_text(out, value != 0 ? "true" : "false");
    } else if (rule->type == INGOT_SETTING_NUMBER || rule->type == INGOT_SETTING_REAL) {
        ingot_json_write_float(out, value, (double)(float)value == value);
    } else {
        ingot_bytes_printf(out, "%" PRIu64, (uint64_t)value);
    }
}

/* Of the settings that are written back, the name that this one has after `root`, or NULL. With `is_flat` the rope's
 * settings take their spelling at the top level, where they have one, which transformers 4 reads too. */
static const char *name_under(const ingot_setting_rule *rule, const char *root, bool is_flat) {
    const char *path = rule->hf;
    if (!path || (rule->flags & INGOT_ONLY_READ) || rule->type == INGOT_SETTING_LENGTH) return NULL;
    if (is_flat && ingot_starts_with(path, "rope.") && strchr(path, '|')) path = strchr(path, '|') + 1;
    if (!ingot_starts_with(path, root)) return NULL;
    path += strlen(root);
    return path[strcspn(path, ".|")] == '.' ? NULL : path;
}

typedef struct {
    ingot_config *config;
    bool is_flat;
    ingot_bytes *out;
} json_writer;

/* The settings whose first spelling is under `home`, as members of the object at `root`. */
static ingot_status write_members(const json_writer *w, const char *home, const char *root, ingot_error *err) {
    for (size_t i = 0; i < w->config->count; i++) {
        const ingot_setting_rule *rule = w->config->items[i].rule;
        const char *name = name_under(rule, root, w->is_flat);
        if (!name || !name_under(rule, home, false) || !ingot_config_holds(w->config, rule->when)) continue;
        values found = {0};
        INGOT_TRY(find_values(w->config, rule, &found, err));
        ingot_bytes_printf(w->out, "%s\"%.*s\": %s", *root ? ", " : ",\n  ", (int)strcspn(name, "|"), name,
                           found.is_list ? "[" : "");
        for (uint64_t k = 0; k < (found.is_list ? found.count : 1); k++) {
            if (k > 0) ingot_bytes_text(w->out, ", ");
            write_value(rule, found.items[k], w->out);
        }
        if (found.is_list) ingot_bytes_text(w->out, "]");
    }
    return INGOT_OK;
}

static ingot_status write_rope(const json_writer *w, ingot_error *err) {
    INGOT_TRY(write_members(w, "rope.", "", err));
    const size_t start = w->out->size;
    ingot_bytes_text(w->out,
                     w->is_flat ? ",\n  \"rope_scaling\": {" : ",\n  \"rope_parameters\": {\"full_attention\": {");
    bool is_plain;
    INGOT_TRY(ingot_rope_to_config(w->config, w->out, &is_plain, err));
    const size_t after_kind = w->out->size;
    INGOT_TRY(write_members(w, "rope.", "rope.", err));
    if (!w->is_flat) {
        ingot_bytes_text(w->out, "}, \"sliding_attention\": {\"rope_type\": \"default\"");
        INGOT_TRY(write_members(w, "sliding_rope.", "sliding_rope.", err));
        ingot_bytes_text(w->out, "}");
    }
    if (is_plain && w->out->size == after_kind && !w->config->family->default_rope) {
        w->out->size = start;
    } else {
        ingot_bytes_text(w->out, "}");
    }
    return INGOT_OK;
}

static void write_token_ids(const ingot_config *config, ingot_bytes *out) {
    static const struct {
        const char *hf, *llama;
    } ids[] = {{"bos_token_id", "tokenizer.ggml.bos_token_id"},
               {"eos_token_id", "tokenizer.ggml.eos_token_id"},
               {"pad_token_id", "tokenizer.ggml.padding_token_id"}};
    for (size_t i = 0; i < INGOT_COUNT_OF(ids); i++) {
        uint64_t id;
        if (ingot_metadata_get_count(&config->model->metadata, ids[i].llama, &id) && id < UINT32_MAX) {
            ingot_bytes_printf(out, ",\n  \"%s\": %" PRIu64, ids[i].hf, id);
        } else if (config->family->has_default_ids) {
            ingot_bytes_printf(out, ",\n  \"%s\": null", ids[i].hf);
        }
    }
}

ingot_status ingot_config_to_json(ingot_config *config, ingot_dtype dtype, ingot_bytes *out, ingot_error *err) {
    const ingot_family *family = config->family;
    ingot_bytes_printf(out, "{\n  \"architectures\": [\"%s\"],\n  \"model_type\": \"%s\",\n  \"torch_dtype\": \"%s\"",
                       family->classes[0], family->model_types[0],
                       ingot_torch_name(dtype) ? ingot_torch_name(dtype) : "float32");
    const json_writer w = {config, !ingot_config_rule(config, INGOT_SLIDING_THETA), out};
    INGOT_TRY(write_members(&w, "", "", err));
    write_token_ids(config, out);
    if (family->rope) INGOT_TRY(write_rope(&w, err));
    ingot_bytes_text(out, "\n}\n");
    return ingot_bytes_check(out, err);
}
