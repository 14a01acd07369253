#include "convert/plan/pruning.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number_text.h"
#include "model/recipe/weights.h"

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
    if (!rest) return (*out = strdup(name)) ? INGOT_OK : ingot_fail_memory(err);
    if (has_layer(pruned, layer)) return INGOT_OK;
    ingot_bytes text = {0};
    ingot_bytes_printf(&text, "blk.%" PRIu64 ".%s", layer - count_below(pruned, layer), rest);
    return ingot_bytes_take_text(&text, out, err);
}
