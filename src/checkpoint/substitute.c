#include "checkpoint/substitute.h"

#include <stdlib.h>
#include <string.h>

#include "format/derived.h"

ingot_status ingot_substitution_start(const ingot_model *model, ingot_substitution *out, ingot_error *err) {
    *out = (ingot_substitution){model, model->count, calloc(model->count + 1, sizeof *out->is_taken),
                                calloc(model->count + 1, sizeof *out->substitutes)};
    return out->is_taken && out->substitutes ? INGOT_OK : ingot_fail_memory(err);
}

void ingot_substitution_free(ingot_substitution *substitution) {
    for (size_t i = 0; substitution->substitutes && i < substitution->count; i++) {
        ingot_tensor_release(substitution->substitutes[i].tensor);
        free(substitution->substitutes[i].name);
    }
    free(substitution->substitutes);
    free(substitution->is_taken);
}

static ingot_status list_substitute(ingot_model *list, const ingot_substitute *s, const char *file, ingot_error *err) {
    INGOT_TRY(ingot_model_adopt(list, s->name, strlen(s->name), ingot_tensor_retain(s->tensor), file, err));
    list->entries[list->count - 1].info.scheme = s->scheme;
    list->entries[list->count - 1].info.bytes = s->bytes;
    return INGOT_OK;
}

ingot_status ingot_substitution_list(const ingot_substitution *substitution, ingot_model *list, ingot_error *err) {
    for (size_t i = 0; i < substitution->count; i++) {
        const ingot_entry *entry = &substitution->model->entries[i];
        if (substitution->substitutes[i].tensor)
            INGOT_TRY(list_substitute(list, &substitution->substitutes[i], entry->file, err));
        if (!substitution->is_taken[i]) INGOT_TRY(ingot_model_add_same(list, entry->info.name, entry, err));
    }
    return INGOT_OK;
}

void ingot_swap_tensors(ingot_model *model, ingot_model *list) {
    const ingot_model old = *model;
    model->entries = list->entries, model->count = list->count, model->capacity = list->capacity;
    list->entries = old.entries, list->count = old.count, list->capacity = old.capacity;
    model->index = list->index, list->index = old.index;
    ingot_arena_absorb(&model->descriptions, &list->descriptions); /* A remainder may point to the old names. */
}
