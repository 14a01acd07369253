/* Whether a model's settings are sound, and whether the other side can run them. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/number_text.h"
#include "base/settings.h"
#include "base/words.h"
#include "model/config.h"
#include "model/keys.h"
#include "model/rope.h"

/* Members of any family's config.json that are about training, generating, storing or other modalities. */
static const char harmless_everywhere[] =
    "_* architectures model_type auto_map name_or_path *_version *dtype use_cache cache_implementation unsloth* "
    "transformers.js_config *_token_id *_token_ids *_token_index tokenizer_class *dropout* *_pdrop *_init init_* "
    "initializer_* gradient_checkpointing pretraining_tp output_* return_dict* torchscript use_bfloat16 "
    "tf_legacy_loss pruned_heads chunk_size_feed_forward is_decoder is_encoder_decoder tie_encoder_decoder "
    "add_cross_attention cross_attention_hidden_size finetuning_task task_specific_params problem_type id2label "
    "label2id num_labels prefix max_length min_length do_sample early_stopping num_beam* diversity_penalty "
    "temperature top_k top_p typical_p *_penalty *_ngram_size bad_words_ids num_return_sequences "
    "remove_invalid_values *suppress_tokens *quantization* compression_config *aux_loss* router_jitter_noise "
    "num_logits_to_keep attn_implementation use_flash_attn* max_sequence_length rope_parameters rope_scaling "
    "text_config vision_config audio_config is_llama_config";

static const char *described(ingot_setting_type type) {
    static const char *const descriptions[] = {
        [INGOT_SETTING_COUNT] = "a whole number from 1 to 2^32 - 1",
        [INGOT_SETTING_SIZE] = "a whole number from 0 to 2^32 - 1",
        [INGOT_SETTING_NUMBER] = "a positive number",
        [INGOT_SETTING_REAL] = "a number",
        [INGOT_SETTING_FLAG] = "true or false",
        [INGOT_SETTING_CHOICE] = "text",
        [INGOT_SETTING_LENGTH] = "a list",
    };
    return descriptions[type];
}

static ingot_name value_text(ingot_config *config, const ingot_setting_rule *rule, const char *formula,
                             uint64_t layer) {
    const double value = ingot_formula(&config->scope, formula, layer);
    if (rule->choices) return ingot_choice_text(rule, value);
    ingot_name text = {""}, braced;
    snprintf(braced.text, sizeof braced.text, "{%s}", formula);
    const char *form = braced.text;
    if (rule->type == INGOT_SETTING_FLAG) form = value != 0 ? "true" : "false";
    if ((rule->flags & INGOT_NULLABLE) && value == 0) form = "null";
    ingot_formula_expand(&config->scope, form, layer, text.text, sizeof text.text);
    return text;
}

static ingot_status fail_key(const ingot_config *config, const ingot_setting_rule *rule, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "the key %s is missing or out of range",
                      ingot_architecture_key(&config->model->metadata, rule->gguf).text);
}

static ingot_status fail_member(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer,
                                ingot_error *err) {
    ingot_name key;
    const ingot_json *member = ingot_config_member(config, rule->hf, layer, &key);
    if (!member) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it lacks %s", key.text);
    if (rule->each && ingot_json_is(member, INGOT_JSON_ARRAY)) {
        if (layer >= member->length)
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s has no item for layer %" PRIu64, key.text, layer);
        if (member->span == member->length + 1) member += 1 + layer;
    }
    if (rule->choices) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported %s %s: llama.cpp runs this architecture only with %s", key.text,
                          ingot_excerpt_of(member).text, rule->choices);
    }
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be %s, not %s", key.text, described(rule->type),
                      ingot_excerpt_of(member).text);
}

static ingot_status fail_value(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer, ingot_error *err) {
    return ingot_config_goes_back(config) ? fail_key(config, rule, err) : fail_member(config, rule, layer, err);
}

static ingot_status check_given(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer,
                                ingot_error *err) {
    double value;
    if (!ingot_config_given(config, rule, layer, &value) || !isnan(value)) return INGOT_OK;
    return fail_value(config, rule, layer, err);
}

static ingot_status check_known(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer,
                                ingot_error *err) {
    if (!(ingot_config_goes_back(config) ? rule->gguf : rule->hf) || !ingot_config_holds(config, rule->when))
        return INGOT_OK;
    return isnan(ingot_formula(&config->scope, rule->name, layer)) ? fail_value(config, rule, layer, err) : INGOT_OK;
}

static ingot_status check_only(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer, ingot_error *err) {
    if (!rule->only || !ingot_config_holds(config, rule->when)) return INGOT_OK;
    const double wanted = ingot_formula(&config->scope, rule->only, layer);
    if (fabs(ingot_formula(&config->scope, rule->name, layer) - wanted) <= 1e-6 * fabs(wanted)) return INGOT_OK;
    const bool goes_back = ingot_config_goes_back(config);
    ingot_name key, place = {""};
    snprintf(key.text, sizeof key.text, "%s", rule->gguf ? rule->gguf : rule->name);
    if (!goes_back) ingot_config_member(config, rule->hf, layer, &key);
    if (rule->each) snprintf(place.text, sizeof place.text, " at layer %" PRIu64, layer);
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported %s %s%s: %s runs this architecture only with %s",
                      key.text, value_text(config, rule, rule->name, layer).text, place.text,
                      goes_back ? "transformers" : "llama.cpp", value_text(config, rule, rule->only, layer).text);
}

typedef ingot_status (*setting_check)(ingot_config *, const ingot_setting_rule *, uint64_t, ingot_error *);

static ingot_status check_each(ingot_config *config, setting_check check, ingot_error *err) {
    for (size_t i = 0; i < config->count; i++) {
        const ingot_setting_rule *rule = config->items[i].rule;
        const uint64_t count = rule->name ? ingot_formula_repeats(&config->scope, rule->each) : 0;
        for (uint64_t layer = 0; layer < count; layer++) INGOT_TRY(check(config, rule, layer, err));
    }
    return INGOT_OK;
}

static ingot_status check_requirements(ingot_config *config, ingot_notes *notes, ingot_error *err) {
    for (size_t i = 0; i < config->count; i++) {
        const ingot_setting_rule *rule = config->items[i].rule;
        if (ingot_config_holds(config, rule->needs)) continue;
        char why[INGOT_ERROR_MESSAGE_SIZE / 2] = "";
        ingot_formula_expand(&config->scope, rule->why, 0, why, sizeof why);
        if (!(rule->flags & INGOT_WARNS)) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "%s", why);
        if (!ingot_config_goes_back(config)) ingot_warn(notes, NULL, "%s", why);
    }
    return INGOT_OK;
}

/* Whether one of the family's paths goes through `root` and then `key`. */
static bool is_read(const ingot_config *config, const char *root, const char *key) {
    for (size_t i = 0; i < config->count; i++) {
        for (const char *path = config->items[i].rule->hf; path; path = strchr(path, '|')) {
            path += *path == '|';
            if (strncmp(path, root, strlen(root)) != 0) continue;
            const char *step = path + strlen(root);
            if (strcspn(step, ".|") == strlen(key) && strncmp(step, key, strlen(key)) == 0) return true;
        }
    }
    return false;
}

static void list_unknown(const ingot_config *config, const ingot_json *object, const char *root, const char *known,
                         ingot_bytes *list) {
    enum { LONGEST_LIST = 400 };
    INGOT_JSON_EACH_KEY (key, object) {
        if (list->size > LONGEST_LIST) return;
        if (ingot_json_is(key + 1, INGOT_JSON_NULL) || is_read(config, root, key->text) ||
            ingot_lists_word(known, key->text) || ingot_lists_word(config->family->harmless, key->text))
            continue;
        ingot_bytes_printf(list, "%s%s%.100s", list->size > 0 ? ", " : "", root, key->text);
    }
}

/* transformers ignores them too, but a class with code of its own may not. */
static ingot_status report_unknown_members(const ingot_config *config, ingot_notes *notes, ingot_error *err) {
    ingot_bytes list = {0};
    list_unknown(config, config->text, "", harmless_everywhere, &list);
    for (size_t i = 0; i < config->root_count; i++) {
        if (strcmp(config->roots[i].name, "rope") == 0)
            list_unknown(config, config->roots[i].object, "rope.", INGOT_ROPE_MEMBERS, &list);
    }
    const ingot_status status = ingot_bytes_check(&list, err);
    if (status == INGOT_OK && list.size > 0) {
        ingot_warn(notes, NULL, "%s has settings that are unknown for %s, and that llama.cpp will ignore: %s",
                   INGOT_CONFIG_FILE, config->family->name, (const char *)list.data);
    }
    ingot_bytes_free(&list);
    return status;
}

ingot_status ingot_config_check_tables(const ingot_config *config, ingot_error *err) {
    if (!config->unknown_name) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "ingot's tables for %s lack the setting at '%.40s'",
                      config->family->name, config->unknown_name);
}

ingot_status ingot_config_check(ingot_config *config, ingot_notes *notes, ingot_error *err) {
    INGOT_TRY(check_each(config, check_given, err));
    ingot_status status = check_each(config, check_known, err);
    if (status == INGOT_OK) status = check_each(config, check_only, err);
    if (status == INGOT_OK) status = check_requirements(config, notes, err);
    INGOT_TRY(ingot_config_check_tables(config, err));
    INGOT_TRY(status);
    const bool reads_text_config = !ingot_config_goes_back(config) && !config->family->claimed;
    return reads_text_config ? report_unknown_members(config, notes, err) : INGOT_OK;
}
