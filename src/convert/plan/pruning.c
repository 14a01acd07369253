#include "convert/plan/pruning.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number_text.h"
#include "base/text.h"
#include "model/recipe/weights.h"

#define DENSE_LAYERS_KEY "leading_dense_block_count"

static bool has_layer(const ingot_layer_set *set, uint64_t layer) {
    for (size_t i = 0; i < set->count; i++) {
        if (set->numbers[i] == layer) return true;
    }
    return false;
}

static uint64_t count_below(const ingot_layer_set *set, uint64_t layer) {
    uint64_t count = 0;
    for (size_t i = 0; i < set->count; i++) count += set->numbers[i] < layer;
    return count;
}

static bool model_has_layer(const ingot_model *model, uint64_t wanted) {
    for (size_t i = 0; i < model->count; i++) {
        uint64_t layer;
        if (ingot_layer_of(model->entries[i].info.name, &layer) && layer == wanted) return true;
    }
    return false;
}

static ingot_status add_layer(ingot_layer_set *set, uint64_t layer, ingot_error *err) {
    uint64_t *numbers = ingot_grow(set->numbers, &set->capacity, set->count + 1, sizeof *numbers);
    if (!numbers) return ingot_fail_memory(err);
    set->numbers = numbers;
    set->numbers[set->count++] = layer;
    return INGOT_OK;
}

static ingot_status read_pruned(const ingot_model *model, const char *list, ingot_layer_set *out, ingot_error *err) {
    for (const char *at = list;; at++) {
        at += strspn(at, " ");
        const size_t length = strcspn(at, ",");
        uint64_t layer;
        if (!ingot_parse_u64(at, length, &layer))
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                              "--prune-layers needs numbers such as 20,21, not '%.200s'", list);
        if (!model_has_layer(model, layer))
            return ingot_in_file(model->path,
                                 ingot_fail(err, INGOT_ERR_NOT_FOUND, "there is no layer %" PRIu64 " to prune", layer),
                                 err);
        if (!has_layer(out, layer)) INGOT_TRY(add_layer(out, layer, err));
        at += length;
        if (!*at) return INGOT_OK;
    }
}

ingot_status ingot_pruned_layers_read(const ingot_model *model, const char *const *lists, ingot_layer_set *pruned,
                                      ingot_error *err) {
    for (; lists && *lists; lists++) INGOT_TRY(read_pruned(model, *lists, pruned, err));
    return INGOT_OK;
}

ingot_status ingot_name_after_pruning(const ingot_layer_set *pruned, const char *name, char **out, ingot_error *err) {
    *out = NULL;
    uint64_t layer;
    const char *rest = pruned->count > 0 ? ingot_layer_of(name, &layer) : NULL;
    if (rest && has_layer(pruned, layer)) return INGOT_OK;
    *out = rest ? ingot_format_text("blk.%" PRIu64 ".%s", layer - count_below(pruned, layer), rest) : strdup(name);
    return *out ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status prune_array(const ingot_layer_set *pruned, const char *key, ingot_value array,
                                ingot_metadata *metadata, ingot_error *err) {
    ingot_bytes encoded = {0};
    ingot_array_start(&encoded, array.as.array.type, array.as.array.count - count_below(pruned, array.as.array.count));
    ingot_status status = INGOT_OK;
    ingot_value item;
    for (uint64_t layer = 0; status == INGOT_OK && ingot_value_next(&array, &item); layer++) {
        if (!has_layer(pruned, layer)) status = ingot_value_encode(&item, &encoded, err);
    }
    if (status == INGOT_OK) status = ingot_metadata_adopt(metadata, key, INGOT_VALUE_ARRAY, &encoded, err);
    ingot_bytes_free(&encoded);
    return status;
}

static ingot_status prune_keys(const ingot_layer_set *pruned, uint64_t layers, ingot_metadata *metadata,
                               ingot_error *err) {
    const ingot_key prefix = ingot_architecture_key(metadata, "");
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(metadata, i, &value)); i++) {
        /* The sections of a rope are four, whatever the depth. */
        const bool is_by_layer = value.type == INGOT_VALUE_ARRAY && value.as.array.count == layers &&
                                 ingot_starts_with(key, prefix.text) && !ingot_ends_with(key, "_sections");
        if (is_by_layer) INGOT_TRY(prune_array(pruned, key, value, metadata, err));
    }
    const uint64_t dense = ingot_architecture_count(metadata, DENSE_LAYERS_KEY, 0);
    if (dense > 0)
        INGOT_TRY(ingot_architecture_set_count(metadata, DENSE_LAYERS_KEY, dense - count_below(pruned, dense), err));
    return ingot_architecture_set_count(metadata, INGOT_BLOCK_COUNT_KEY, layers - pruned->count, err);
}

ingot_status ingot_prune_keys(const ingot_model *model, const char *const *lists, ingot_metadata *metadata,
                              ingot_error *err) {
    const uint64_t layers = ingot_architecture_count(&model->metadata, INGOT_BLOCK_COUNT_KEY, 0);
    ingot_layer_set pruned = {0};
    ingot_status status = ingot_pruned_layers_read(model, lists, &pruned, err);
    if (status == INGOT_OK && pruned.count > 0 && pruned.count <= layers)
        status = prune_keys(&pruned, layers, metadata, err);
    free(pruned.numbers);
    return status;
}
