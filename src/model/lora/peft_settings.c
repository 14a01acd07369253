#include "model/lora/peft_settings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "base/words.h"
#include "source/load.h"

enum { USUAL_RANK = 8, USUAL_ALPHA = 8, MOST_EXPRESSIONS = 1024 };

ingot_status ingot_peft_load(const ingot_model *adapter, ingot_json_document *out, ingot_error *err) {
    *out = (ingot_json_document){0};
    if (adapter->folder) return ingot_load_settings(adapter->folder, INGOT_PEFT_SETTINGS_FILE, out, err);
    if (!adapter->path) return INGOT_OK;
    char *path = ingot_path_beside(adapter->path, INGOT_PEFT_SETTINGS_FILE);
    const ingot_status status = path ? ingot_load_settings(adapter->source, path, out, err) : ingot_fail_memory(err);
    free(path);
    return status;
}

/* ---- Which settings are known */

/* Those that we read; those that the tensors show anyway; and those that bear only on training. */
static const char known_keys[] =
    "peft_type r lora_alpha use_rslora use_dora rank_pattern alpha_pattern init_lora_weights modules_to_save "
    "trainable_token_indices target_parameters ensure_weight_tying fan_in_fan_out base_model_name_or_path revision "
    "peft_version target_modules exclude_modules layers_to_transform layers_pattern bias lora_bias task_type "
    "auto_mapping inference_mode lora_dropout megatron_core runtime_config eva_config velora_config qalora_group_size "
    "merge_weights lora_dtype lorap_lr_ratio lorap_emb_lr loraplus_lr_ratio unsloth_fixed";

/* The other ways to start also change the base, or need a base that was changed. */
static const char *const harmless_starts[] = {"gaussian", "eva", "orthogonal", "mica", "nora", NULL};

static bool is_off(const ingot_json *value) {
    const bool is_list = value->kind == INGOT_JSON_ARRAY || value->kind == INGOT_JSON_OBJECT;
    return value->kind == INGOT_JSON_NULL || value->kind == INGOT_JSON_FALSE || (is_list && value->length == 0);
}

static ingot_status check_known(const ingot_json *root, ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(root, "peft_type", (const char *const[]){"LORA", NULL}, NULL, err));
    const ingot_json *start = ingot_setting(root, "init_lora_weights");
    if (ingot_json_string(start) && ingot_setting_choice(root, "init_lora_weights", harmless_starts, NULL, NULL)) {
        return ingot_fail(
            err, INGOT_ERR_UNSUPPORTED,
            "init_lora_weights is '%.60s', which alters the base, so the adapter's sums alone would give a "
            "wrong model; have PEFT convert it to a plain LoRA as it saves it",
            start->text);
    }
    INGOT_JSON_EACH_KEY (key, root) {
        if (!is_off(key + 1) && !ingot_is_among(key->text, key->length, known_keys))
            return ingot_setting_refuse(root, key->text, err);
    }
    return INGOT_OK;
}

/* ---- Overrides */

typedef struct ingot_peft_expression {
    const ingot_json *key;
    ingot_pattern *pattern;
} expression;

static bool is_plain_name(const ingot_json *key) {
    return strspn(key->text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.") == key->length;
}

static ingot_status add_expression(ingot_peft_overrides *overrides, const ingot_json *key, ingot_error *err) {
    if (overrides->expression_count == MOST_EXPRESSIONS)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its regular expressions are past the limit of %d",
                          MOST_EXPRESSIONS);
    expression *added = &overrides->expressions[overrides->expression_count++];
    *added = (expression){key, NULL};
    char *text = ingot_format_text("^(?:.*\\.)?(?:%s)$", key->text);
    if (!text) return ingot_fail_memory(err);
    const ingot_status status = ingot_pattern_compile(text, strlen(text), &added->pattern, err);
    free(text);
    if (status != INGOT_ERR_INVALID_ARGUMENT) return status;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "'%.200s' is not a regular expression", key->text);
}

static ingot_status read_overrides(const ingot_json *root, const char *name, ingot_peft_overrides *out,
                                   ingot_error *err) {
    const ingot_json *object = out->object = ingot_setting(root, name);
    if (!object) return INGOT_OK;
    if (object->kind != INGOT_JSON_OBJECT) return ingot_setting_refuse(root, name, err);
    out->expressions = calloc(ingot_min(object->length, MOST_EXPRESSIONS) + 1, sizeof *out->expressions);
    if (!out->expressions || !ingot_name_index_reserve(&out->names, object->length)) return ingot_fail_memory(err);
    INGOT_JSON_EACH_KEY (key, object) {
        if (is_plain_name(key)) {
            ingot_name_index_add(&out->names, key->text, key->length, (size_t)(key - object));
        } else {
            INGOT_TRY(ingot_in(NULL, name, add_expression(out, key, err), err));
        }
    }
    return INGOT_OK;
}

/* The first key that matches gives `*value`, which is otherwise left alone. */
static ingot_status apply_override(const ingot_peft_overrides *overrides, const char *name, double *value,
                                   ingot_error *err) {
    size_t first = INGOT_NO_INDEX;
    for (const char *end = name; *end; end++) {
        if (end == name || end[-1] == '.')
            first = ingot_min(first, ingot_name_index_find(&overrides->names, end, strlen(end)));
    }
    for (size_t i = 0; i < overrides->expression_count; i++) {
        const size_t distance = (size_t)(overrides->expressions[i].key - overrides->object);
        if (distance > first) break;
        bool found;
        INGOT_TRY(ingot_pattern_search(overrides->expressions[i].pattern, name, &found, err));
        if (found) first = distance;
    }
    if (first == INGOT_NO_INDEX) return INGOT_OK;
    const ingot_json *key = overrides->object + first;
    return ingot_json_double(key + 1, value) && isfinite(*value)
               ? INGOT_OK
               : ingot_setting_refuse(overrides->object, key->text, err);
}

static void free_overrides(ingot_peft_overrides *overrides) {
    for (size_t i = 0; i < overrides->expression_count; i++) ingot_pattern_free(overrides->expressions[i].pattern);
    free(overrides->expressions);
    ingot_name_index_free(&overrides->names);
}

/* ---- Settings */

ingot_status ingot_peft_settings_read(const ingot_json *root, ingot_peft_settings *out, ingot_error *err) {
    *out = (ingot_peft_settings){.root = root, .rank = USUAL_RANK, .alpha = USUAL_ALPHA};
    INGOT_TRY(check_known(root, err));
    INGOT_TRY(ingot_optional_count(root, "r", &out->rank, err));
    const ingot_json *alpha = ingot_setting(root, "lora_alpha");
    if (alpha && !(ingot_json_double(alpha, &out->alpha) && isfinite(out->alpha)))
        return ingot_setting_refuse(root, "lora_alpha", err);
    INGOT_TRY(ingot_setting_flag(root, "use_rslora", &out->is_rank_stabilized, err));
    INGOT_TRY(ingot_setting_flag(root, "use_dora", &out->has_dora, err));
    INGOT_TRY(read_overrides(root, "rank_pattern", &out->ranks, err));
    return read_overrides(root, "alpha_pattern", &out->alphas, err);
}

void ingot_peft_settings_free(ingot_peft_settings *settings) {
    free_overrides(&settings->ranks);
    free_overrides(&settings->alphas);
}

ingot_status ingot_peft_scale(const ingot_peft_settings *settings, const char *name, uint64_t rank, double *out,
                              ingot_error *err) {
    double stated_rank = (double)settings->rank, alpha = settings->alpha;
    INGOT_TRY(apply_override(&settings->ranks, name, &stated_rank, err));
    INGOT_TRY(apply_override(&settings->alphas, name, &alpha, err));
    *out = alpha / (settings->is_rank_stabilized ? sqrt((double)rank) : (double)rank);
    if (stated_rank == (double)rank) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                      "its rank is %" PRIu64 ", but " INGOT_PEFT_SETTINGS_FILE " gives it %.0f", rank, stated_rank);
}

bool ingot_peft_name_ends_with(const char *name, const char *end) {
    if (!end || !ingot_ends_with(name, end)) return false;
    const size_t start = strlen(name) - strlen(end);
    return start == 0 || name[start - 1] == '.';
}
