/* PEFT's adapters. The tensors say which modules change, and the settings by how much. */
#include "model/lora/peft.h"

#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "base/words.h"
#include "tensor/computed.h"

#define PREFIX "base_model.model."
#define WRAPPED ".base_layer"
#define A ".lora_A.weight"
#define B ".lora_B.weight"
#define EMBEDDING_A ".lora_embedding_A"
#define EMBEDDING_B ".lora_embedding_B"
#define MAGNITUDES ".lora_magnitude_vector"

static ingot_status sibling(const ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix,
                            bool is_needed, ingot_tensor **out, ingot_error *err) {
    return ingot_adapter_tensor(r->adapter, place->name, place->stem_length, suffix, is_needed, out, err);
}

static ingot_status add_to(ingot_peft_reader *r, const ingot_peft_place *place, const char *parameter,
                           ingot_lora_change *change, ingot_error *err) {
    const ingot_lora_name name = ingot_lora_name_of("%s%s", place->module.text, parameter);
    change->target = ingot_lora_find(r->base, name.text);
    if (change->target == INGOT_NO_INDEX) return ingot_lora_fail_no_place(name.text, err);
    return ingot_adapter_add(r->adapter, change, err);
}

/* ---- Sums */

static ingot_status find_magnitudes(const ingot_peft_reader *r, const ingot_peft_place *place, ingot_tensor **out,
                                    ingot_error *err) {
    INGOT_TRY(sibling(r, place, MAGNITUDES ".weight", false, out, err));
    if (!*out) INGOT_TRY(sibling(r, place, MAGNITUDES, r->settings.has_dora, out, err));
    if (!*out || r->settings.has_dora) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "it has DoRA's magnitudes, but use_dora is not set");
}

/* A bias is a matrix of one column, so adding to it is a sum of rank 1. */
static ingot_status add_bias(ingot_peft_reader *r, const ingot_peft_place *place, float scale, ingot_error *err) {

    ingot_tensor *bias;
    INGOT_TRY(sibling(r, place, ".lora_B.bias", false, &bias, err));
    if (!bias) return INGOT_OK;
    ingot_lora_change sum = {INGOT_LORA_SUM, place->name, .scale = scale};
    INGOT_TRY(ingot_adapter_keep(r->adapter, &sum.left,
                                 ingot_tensor_reshape(bias, (const uint64_t[]){bias->elements, 1}, 2, &sum.left, err),
                                 err));
    const ingot_status status =
        ingot_tensor_of_values(&(float){1}, INGOT_DTYPE_F32, (const uint64_t[]){1, 1}, 2, &sum.right, err);
    INGOT_TRY(ingot_adapter_keep(r->adapter, &sum.right, status, err));
    return add_to(r, place, ".bias", &sum, err);
}

/* fan_in_fan_out is one flag for all modules, and is saved false once any is not GPT-2's Conv1D. So it counts only
 * where nothing else tells. */
static bool stores_inputs_first(const ingot_peft_reader *r, const char *module) {
    if (r->base->has_conv1d)
        return ingot_lists_word("*.c_attn *.q_attn *.c_proj *.c_fc c_attn q_attn c_proj c_fc", module);
    return !r->base->config.root && ingot_flag_or(r->settings.root, "fan_in_fan_out", false);
}

static ingot_status add_sum(ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix, ingot_error *err) {
    const bool is_embedding = strcmp(suffix, EMBEDDING_A) == 0;
    ingot_tensor *a, *b;
    INGOT_TRY(sibling(r, place, suffix, true, &a, err));
    INGOT_TRY(sibling(r, place, is_embedding ? EMBEDDING_B : B, true, &b, err));
    ingot_lora_change sum = {.name = place->name};
    INGOT_TRY(ingot_adapter_set_factors(r->adapter, &sum, b, a, err));
    INGOT_TRY(find_magnitudes(r, place, &sum.magnitudes, err));
    bool is_added;
    INGOT_TRY(ingot_peft_add_experts(r, place, &sum, &is_added, err));
    if (is_added) return INGOT_OK;

    double scale;
    INGOT_TRY(ingot_peft_scale(&r->settings, place->module.text, a->shape[0], &scale, err));
    sum.scale = (float)(scale * r->adapter->weight);
    if (is_embedding || stores_inputs_first(r, place->module.text))
        INGOT_TRY(ingot_adapter_transpose(r->adapter, &sum, err));
    INGOT_TRY(add_to(r, place, ".weight", &sum, err));
    return add_bias(r, place, sum.scale, err);
}

/* For the tensors that add_sum() takes. */
static ingot_status check_has_sum(ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix,
                                  ingot_error *err) {
    ingot_tensor *a = NULL;
    const bool is_embedding = strcmp(suffix, EMBEDDING_B) == 0;
    if (is_embedding || ingot_starts_with(suffix, MAGNITUDES))
        INGOT_TRY(sibling(r, place, EMBEDDING_A, is_embedding, &a, err));
    return a ? INGOT_OK : sibling(r, place, A, true, &a, err);
}

/* ---- Replacements */

static ingot_status add_rows(ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix,
                             ingot_error *err) {
    const ingot_json *lists = ingot_setting(r->settings.root, "trainable_token_indices");
    ingot_lora_change change = {INGOT_LORA_ROWS, place->name, .rows = lists};
    INGOT_JSON_EACH_KEY (key, lists) {
        if (ingot_ends_with(place->module.text, key->text)) change.rows = key + 1;
    }
    if (!ingot_json_is(change.rows, INGOT_JSON_ARRAY)) {
        /* A tied head repeats the embedding's rows, under no key of its own. */
        if (lists && r->base->is_tied && ingot_peft_name_ends_with(place->module.text, "lm_head")) return INGOT_OK;
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "trainable_token_indices does not list its rows");
    }
    INGOT_TRY(sibling(r, place, suffix, true, &change.values, err));
    return add_to(r, place, ".weight", &change, err);
}

/* PEFT trains a copy of each module that is listed to be saved. */
static bool is_trained_copy(const ingot_peft_reader *r, const char *module) {
    if (ingot_flag_or(r->settings.root, "ensure_weight_tying", false)) return false;
    INGOT_JSON_EACH_ITEM (item, ingot_setting(r->settings.root, "modules_to_save")) {
        if (ingot_json_string(item) && ingot_ends_with(module, item->text)) return true;
    }
    return false;
}

static ingot_status add_replacement(ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix,
                                    ingot_error *err) {
    ingot_lora_change change = {INGOT_LORA_REPLACEMENT, place->name, .unties = is_trained_copy(r, place->module.text)};
    INGOT_TRY(ingot_entry_tensor(ingot_model_entry(r->adapter->file, place->name), &change.values, err));
    return add_to(r, place, suffix, &change, err);
}

/* If the vocabulary grew, PEFT saves a trained copy again under its wrapper's name, and the untrained original too. Its
 * loader takes neither. */
static ingot_status skip_spare(ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix,
                               ingot_error *err) {
    ingot_tensor *trained;
    return sibling(r, place, strrchr(suffix, '.'), true, &trained, err);
}

/* ---- Names */

typedef ingot_status (*handler)(ingot_peft_reader *r, const ingot_peft_place *place, const char *suffix,
                                ingot_error *err);

static const struct {
    const char *suffix;
    handler read;
} handlers[] = {
    {A, add_sum},
    {EMBEDDING_A, add_sum},
    {B, check_has_sum},
    {EMBEDDING_B, check_has_sum},
    {".lora_B.bias", check_has_sum},
    {MAGNITUDES, check_has_sum},
    {MAGNITUDES ".weight", check_has_sum},
    {".token_adapter.trainable_tokens_delta", add_rows},
    {".modules_to_save.weight", skip_spare},
    {".modules_to_save.bias", skip_spare},
    {".original_module.weight", skip_spare},
    {".original_module.bias", skip_spare},
};

static void cut_suffix(char *text, const char *suffix) { text[strlen(text) - strlen(suffix)] = '\0'; }

/* torch.compile and DDP put their prefixes before PEFT's. A name without that is returned whole. */
static const char *after_prefix(const char *name) {
    const char *at = name;
    while (ingot_starts_with(at, "_orig_mod.") || ingot_starts_with(at, "module.")) at = strchr(at, '.') + 1;
    return ingot_starts_with(at, PREFIX) ? at + strlen(PREFIX) : name;
}

static ingot_status read_tensor(ingot_peft_reader *r, const char *name, ingot_error *err) {
    if (strlen(name) > INGOT_LORA_LONGEST_NAME)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its name is past the limit of %d bytes",
                          INGOT_LORA_LONGEST_NAME);
    const char *own = after_prefix(name), *suffix = strrchr(own, '.');
    handler read = own == name || strstr(own, ".lora_") || !suffix ? NULL : add_replacement;
    for (size_t i = 0; i < INGOT_COUNT_OF(handlers); i++) {
        if (!ingot_ends_with(own, handlers[i].suffix)) continue;
        suffix = handlers[i].suffix;
        read = handlers[i].read;
    }
    if (!read) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is no part of a kind of LoRA that can be merged");
    ingot_peft_place place = {name, strlen(name) - strlen(suffix), ingot_lora_name_of("%s", own), 0};
    cut_suffix(place.module.text, suffix);
    for (; ingot_ends_with(place.module.text, WRAPPED); place.depth++) cut_suffix(place.module.text, WRAPPED);
    if (ingot_ends_with(place.module.text, ".token_adapter")) cut_suffix(place.module.text, ".token_adapter");
    return read(r, &place, suffix, err);
}

ingot_status ingot_adapter_read_peft(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err) {
    const ingot_model *file = adapter->file;
    INGOT_TRY(ingot_peft_load(file, &adapter->settings, err));
    if (!adapter->settings.root) {
        return ingot_in_file(file->path,
                             ingot_fail(err, INGOT_ERR_NOT_FOUND,
                                        "this is no LoRA adapter: it has no " INGOT_PEFT_SETTINGS_FILE
                                        " to give its scale, and neither kohya's names nor llama.cpp's"),
                             err);
    }
    ingot_peft_reader r = {adapter, base, {0}};
    ingot_status status = ingot_in(NULL, INGOT_PEFT_SETTINGS_FILE,
                                   ingot_peft_settings_read(adapter->settings.root, &r.settings, err), err);
    if (status != INGOT_OK && file->count > 0) ingot_error_locate(err, "tensor", file->entries[0].info.name);
    adapter->alpha = r.settings.alpha;
    for (size_t i = 0; status == INGOT_OK && i < file->count; i++)
        status = ingot_in_tensor(file->entries[i].info.name, read_tensor(&r, file->entries[i].info.name, err), err);
    ingot_peft_settings_free(&r.settings);
    return ingot_in_file(file->path, status, err);
}
