/* Looking into the values of a pickle. */
#include <string.h>

#include "format/torch/pickle.h"

ingot_pickled *ingot_pickled_at(const ingot_pickled *list, size_t index) {
    if (!ingot_pickled_is(list, INGOT_PICKLED_LIST) || index >= list->count) return NULL;
    const ingot_pickled_item *item = list->first;
    while (index-- > 0) item = item->next;
    return item->value;
}

ingot_pickled *ingot_pickled_get(const ingot_pickled *dict, const char *key) {
    for (const ingot_pickled_item *item = dict && dict->has_pairs ? dict->first : NULL; item; item = item->next->next) {
        if (ingot_pickled_says(item->value, INGOT_PICKLED_TEXT, key)) return item->next->value;
    }
    return NULL;
}

bool ingot_pickled_says(const ingot_pickled *value, ingot_pickled_kind kind, const char *text) {
    return ingot_pickled_is(value, kind) && value->count == strlen(text) && strcmp(value->text, text) == 0;
}

bool ingot_pickled_count(const ingot_pickled *value, uint64_t *out) {
    if (!ingot_pickled_is(value, INGOT_PICKLED_INTEGER) || value->integer < 0) return false;
    *out = (uint64_t)value->integer;
    return true;
}
