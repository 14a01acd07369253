#include "model/leftovers.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/text.h"
#include "base/words.h"
#include "model/recipe/weights.h"
#include "model/tensor_map.h"

typedef enum { STRAY, BUFFER, TOWER, DRAFT, ZERO_BIAS, SPARE, KIND_COUNT } leftover_kind;

static const char *const descriptions[KIND_COUNT] = {
    [BUFFER] = "that llama.cpp works out for itself or has no use for",
    [TOWER] = "for pictures or sound",
    [DRAFT] = "that predict further tokens",
    [ZERO_BIAS] = "that are biases of zeros",
    [SPARE] = "that this task does not use",
};

/* Masks, positions and frequencies, and what quantizers and trainers keep beside the weights. */
static const char buffers[] = "*inv_freq *.cos_cached *.sin_cached *.attention.bias *.attn.bias *.masked_bias "
                              "*causal_mask *position_ids *token_type_ids *._extra_state *.k_scale *.v_scale "
                              "*.q_scale *.kv_scale *.prob_scale *.k_zero_point *.v_zero_point v_head.summary.*";

ingot_status ingot_check_no_adapter(const ingot_bare_names *names, ingot_error *err) {
    for (size_t i = 0; i < names->model->count; i++) {
        if (!ingot_lists_word("*.lora_A.* *.lora_B.* *.lora_embedding_A* *.base_layer.*", names->bare[i])) continue;
        return ingot_in_entry(&names->model->entries[i],
                              ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                         "the model was saved with its LoRA adapter in place, and not merged; save "
                                         "the result of PEFT's merge_and_unload(), or the adapter alone"),
                              err);
    }
    return INGOT_OK;
}

static ingot_status compare(const ingot_tensor *a, const ingot_tensor *b, float *values, uint64_t step, bool *out,
                            ingot_error *err) {
    const uint64_t elements = ingot_tensor_elements(a);
    for (uint64_t first = 0; *out && first < elements; first += step) {
        const uint64_t count = ingot_min(step, elements - first);
        INGOT_TRY(ingot_tensor_read(a, first, count, INGOT_DTYPE_F32, values, err));
        if (b) INGOT_TRY(ingot_tensor_read(b, first, count, INGOT_DTYPE_F32, values + step, err));
        for (uint64_t i = 0; i < count; i++) *out &= values[i] == values[step + i];
    }
    return INGOT_OK;
}

ingot_status ingot_have_same_values(const ingot_entry *a, const ingot_entry *b, bool *out, ingot_error *err) {
    ingot_tensor *first, *second = NULL;
    INGOT_TRY(ingot_entry_tensor(a, &first, err));
    if (b) INGOT_TRY(ingot_entry_tensor(b, &second, err));
    *out = !b || ingot_same_shape(a->info.shape, a->info.rank, b->info.shape, b->info.rank);
    if (b && a->source && a->source == b->source && a->offset == b->offset && a->info.dtype == b->info.dtype)
        return INGOT_OK;
    const uint64_t step = ingot_min(ingot_tensor_elements(first) + 1, 1 << 20);
    float *values = calloc(2 * step, sizeof *values);
    const ingot_status status = values ? compare(first, second, values, step, out, err) : ingot_fail_memory(err);
    free(values);
    return ingot_in_entry(a, status, err);
}

static ingot_status classify(ingot_config *config, size_t index, leftover_kind *out, ingot_error *err) {
    const ingot_family *family = config->family;
    const ingot_entry *entry = &config->model->entries[index];
    const char *name = config->names->bare[index];
    uint64_t layer;
    bool is_zero = false;
    if (ingot_lists_word(family->ignored, name)) {
        *out = SPARE;
    } else if (ingot_lists_word(buffers, name)) {
        *out = BUFFER;
    } else if (!family->claimed && ingot_lists_word(INGOT_TOWER_NAMES, name)) {
        *out = TOWER;
    } else if (ingot_starts_with(name, "mtp.") ||
               (ingot_config_rule(config, "draft_layers") && ingot_number_after(name, "layers.", &layer) &&
                (double)layer >= ingot_config_value(config, "layers") &&
                (double)layer < ingot_config_value(config, "layers + (draft_layers ? draft_layers : 1)"))) {
        *out = DRAFT;
    } else {
        if (ingot_ends_with(name, ".bias") && ingot_dtype_is_float(entry->info.dtype))
            INGOT_TRY(ingot_have_same_values(entry, NULL, &is_zero, err));
        *out = is_zero ? ZERO_BIAS : STRAY;
    }
    return INGOT_OK;
}

ingot_status ingot_check_leftovers(ingot_config *config, const bool *is_taken, ingot_notes *notes, ingot_error *err) {
    const char *claimed = config->family->claimed, *examples[KIND_COUNT] = {0};
    size_t counts[KIND_COUNT] = {0};
    for (size_t i = 0; i < config->model->count; i++) {
        if (is_taken[i] || (claimed && !ingot_lists_word(claimed, config->names->bare[i]))) continue;
        const ingot_entry *entry = &config->model->entries[i];
        leftover_kind kind;
        INGOT_TRY(classify(config, i, &kind, err));
        if (counts[kind]++ == 0) examples[kind] = entry->info.name;
        if (kind != STRAY) continue;
        return ingot_in_entry(entry,
                              ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                         "it has no place in the %s model that %s describes; if the model does not "
                                         "need it, write a copy without it first, with --exclude",
                                         config->family->name, INGOT_CONFIG_FILE),
                              err);
    }
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (counts[kind] == 0) continue;
        ingot_inform(notes, NULL, "left out %zu tensor(s) %s, such as '%.200s'", counts[kind], descriptions[kind],
                     examples[kind]);
    }
    return INGOT_OK;
}
