/* Finding and comparing metadata as it is encoded. */
#ifndef INGOT_CONVERT_KEYS_H
#define INGOT_CONVERT_KEYS_H

#include <string.h>

#include "format/metadata.h"

/* NULL if the key is absent. */
static inline const ingot_metadata_entry *ingot_metadata_find(const ingot_metadata *metadata, const char *key) {
    const size_t found = ingot_name_index_find(&metadata->index, key, strlen(key));
    return found == INGOT_NO_INDEX ? NULL : &metadata->entries[found];
}

/* The same type and the same bits. */
static inline bool ingot_metadata_entries_equal(const ingot_metadata_entry *a, const ingot_metadata_entry *b) {
    return a->type == b->type && a->size == b->size && memcmp(a->encoded, b->encoded, a->size) == 0;
}

#endif
