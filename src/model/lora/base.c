#include "model/lora/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/settings.h"
#include "base/text.h"
#include "dtype/dtype.h"
#include "model/names.h"
#include "source/load.h"

ingot_lora_name ingot_lora_name_of(const char *format, ...) {
    ingot_lora_name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

bool ingot_lora_is_real(const ingot_tensor *tensor) {
    const ingot_dtype dtype = ingot_tensor_dtype(tensor);
    return ingot_tensor_elements(tensor) > 0 && ingot_dtype_is_real(dtype);
}

ingot_status ingot_lora_lookup_fill(ingot_lora_lookup *lookup, const ingot_model *model, ingot_lora_spelling spell,
                                    ingot_error *err) {
    lookup->is_ambiguous = calloc(model->count + 1, sizeof *lookup->is_ambiguous);
    if (!lookup->is_ambiguous || !ingot_name_index_reserve(&lookup->index, model->count + 1))
        return ingot_fail_memory(err);
    for (size_t i = 0; i < model->count; i++) {
        if (strlen(model->entries[i].info.name) > INGOT_LORA_LONGEST_NAME) continue;
        const ingot_lora_name spelled = spell(model->entries[i].info.name);
        const char *key = ingot_arena_copy(&lookup->keys, spelled.text, strlen(spelled.text));
        if (!key) return ingot_fail_memory(err);
        const size_t first = ingot_name_index_add(&lookup->index, key, strlen(key), i);
        lookup->is_ambiguous[first] = first != i;
    }
    return INGOT_OK;
}

size_t ingot_lora_lookup_find(const ingot_lora_lookup *lookup, const char *key) {
    const size_t found = ingot_name_index_find(&lookup->index, key, strlen(key));
    return found == INGOT_NO_INDEX || lookup->is_ambiguous[found] ? INGOT_NO_INDEX : found;
}

void ingot_lora_lookup_free(ingot_lora_lookup *lookup) {
    ingot_name_index_free(&lookup->index);
    ingot_arena_free(&lookup->keys);
    free(lookup->is_ambiguous);
}

/* Modules that only hold a network, and which a file or a class may have or lack. */
static const char *const wrappers[] = {"model.",      "language_model.", "text_model.", "transformer.",
                                       "backbone.",   "module.",         "bert.",       "roberta.",
                                       "distilbert.", "gpt_neox.",       "vit."};

/* What transformers renames as it loads. */
static const char *const renames[][2] = {
    {"block_sparse_moe.", "mlp."},
    {"w1.", "gate_proj."},
    {"w3.", "up_proj."},
    {"w2.", "down_proj."},
    {"input_linear.", "experts.gate_up_proj."},
    {"output_linear.", "experts.down_proj."},
    {"router.layer.", "router."},
    {"vision_tower.vision_model.", "vision_tower."},
    {"embed_out.", "lm_head."},

    {"beta.", "bias."},
    {"gamma.", ""},
    {"weight.", ""},
};

static const char *past_wrappers(const char *name) {
    if (ingot_wrapper_length(name) > 0) return past_wrappers(name + ingot_wrapper_length(name));
    for (size_t i = 0; i < INGOT_COUNT_OF(wrappers); i++) {
        if (ingot_starts_with(name, wrappers[i])) return past_wrappers(name + strlen(wrappers[i]));
    }
    return name;
}

/* Each step ends in a dot. */
static ingot_lora_name plain_spelling(const char *name) {
    const ingot_lora_name dotted = ingot_lora_name_of("%.*s.", INGOT_LORA_LONGEST_NAME, name);
    ingot_lora_name plain = {0};
    size_t size = 0;
    for (const char *at = past_wrappers(dotted.text); *at && size < sizeof plain.text;) {
        if (ingot_wrapper_length(at) > 0) {
            at += ingot_wrapper_length(at);
            continue;
        }
        size_t i = 0;
        while (i < INGOT_COUNT_OF(renames) && !ingot_starts_with(at, renames[i][0])) i++;
        const bool is_renamed = i < INGOT_COUNT_OF(renames);
        const size_t length = is_renamed ? strlen(renames[i][0]) : strcspn(at, ".") + 1;
        size += (size_t)snprintf(plain.text + size, sizeof plain.text - size, "%.*s",
                                 (int)(is_renamed ? strlen(renames[i][1]) : length), is_renamed ? renames[i][1] : at);
        at += length;
    }
    return plain;
}

static const char *const embeddings[] = {
    "embed_tokens.", "wte.", "embed_in.", "shared.", "word_embeddings.", "embeddings.", "decoder.embed_tokens."};
#define HEAD "lm_head."

size_t ingot_lora_find(const ingot_lora_base *base, const char *name) {
    size_t found;
    if (ingot_model_find(base->model, name, &found)) return found;
    const ingot_lora_name plain = plain_spelling(name);
    found = ingot_lora_lookup_find(&base->lookup, plain.text);
    if (found != INGOT_NO_INDEX || !base->is_tied) return found;
    if (strcmp(plain.text, HEAD) == 0) return base->head;
    return strcmp(plain.text, embeddings[0]) == 0 && base->embedding == base->model->count ? base->embedding : found;
}

static void find_tie(ingot_lora_base *base) {
    base->head = ingot_lora_lookup_find(&base->lookup, HEAD);
    base->embedding = INGOT_NO_INDEX;
    for (size_t i = 0; i < INGOT_COUNT_OF(embeddings) && base->embedding == INGOT_NO_INDEX; i++)
        base->embedding = ingot_lora_lookup_find(&base->lookup, embeddings[i]);
    const int stored = (base->head != INGOT_NO_INDEX) + (base->embedding != INGOT_NO_INDEX);
    const ingot_json *config = base->config.root;
    const bool usual = ingot_flag_or(ingot_setting(config, "text_config"), "tie_word_embeddings", stored == 1);
    base->is_tied = stored > 0 && ingot_flag_or(config, "tie_word_embeddings", usual);
    if (base->is_tied && base->head == INGOT_NO_INDEX) base->head = base->model->count;
    if (base->is_tied && base->embedding == INGOT_NO_INDEX) base->embedding = base->model->count;
}

/* c_attn makes Q, K and V, so it has more outputs than inputs. */
static bool has_conv1d(const ingot_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        const ingot_tensor_info *info = &model->entries[i].info;
        if (info->rank == 2 && ingot_ends_with(info->name, ".c_attn.weight")) return info->shape[0] < info->shape[1];
    }
    return false;
}

ingot_status ingot_lora_base_open(const ingot_model *model, ingot_lora_base *out, ingot_error *err) {
    *out = (ingot_lora_base){.model = model, .has_conv1d = has_conv1d(model)};
    if (model->folder) INGOT_TRY(ingot_load_settings(model->folder, INGOT_CONFIG_FILE, &out->config, err));
    INGOT_TRY(ingot_lora_lookup_fill(&out->lookup, model, plain_spelling, err));
    find_tie(out);
    return INGOT_OK;
}

void ingot_lora_base_free(ingot_lora_base *base) {
    ingot_json_free(&base->config);
    ingot_lora_lookup_free(&base->lookup);
}
