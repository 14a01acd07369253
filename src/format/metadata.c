#include "format/metadata.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"

size_t ingot_metadata_count(const ingot_metadata *metadata) { return metadata ? metadata->count : 0; }

const char *ingot_metadata_at(const ingot_metadata *metadata, size_t index, ingot_value *value) {
    if (index >= ingot_metadata_count(metadata)) return NULL;
    const ingot_metadata_entry *entry = &metadata->entries[index];
    if (value) *value = ingot_value_decode(entry->type, entry->encoded);
    return entry->key;
}

static size_t find(const ingot_metadata *metadata, const char *key) {
    return metadata && key ? ingot_name_index_find(&metadata->index, key, strlen(key)) : INGOT_NO_INDEX;
}

const ingot_metadata_entry *ingot_metadata_find(const ingot_metadata *metadata, const char *key) {
    const size_t found = find(metadata, key);
    return found == INGOT_NO_INDEX ? NULL : &metadata->entries[found];
}

bool ingot_metadata_entries_equal(const ingot_metadata_entry *a, const ingot_metadata_entry *b) {
    return a->type == b->type && a->size == b->size && memcmp(a->encoded, b->encoded, a->size) == 0;
}

bool ingot_metadata_get(const ingot_metadata *metadata, const char *key, ingot_value *value) {
    return ingot_metadata_at(metadata, find(metadata, key), value) != NULL;
}

bool ingot_metadata_get_count(const ingot_metadata *metadata, const char *key, uint64_t *out) {
    ingot_value value;
    return ingot_metadata_get(metadata, key, &value) && ingot_value_as_count(&value, out);
}

bool ingot_metadata_says(const ingot_metadata *metadata, const char *key, const char *words) {
    const ingot_value value = ingot_value_or_none(metadata, key);
    return value.type == INGOT_VALUE_STRING && ingot_is_among(value.as.string.data, value.as.string.length, words);
}

/* The key's entry, which is new and empty if it was absent. NULL if memory runs out. */
static ingot_metadata_entry *entry_for(ingot_metadata *metadata, const char *key, size_t length) {
    const size_t found = ingot_name_index_find(&metadata->index, key, length);
    if (found != INGOT_NO_INDEX) return &metadata->entries[found];
    ingot_metadata_entry *entries =
        ingot_grow(metadata->entries, &metadata->capacity, metadata->count + 1, sizeof *entries);
    if (!entries) return NULL;
    metadata->entries = entries;
    char *copy = ingot_name_index_reserve(&metadata->index, metadata->count + 1) ? ingot_copy_text(key, length) : NULL;
    if (!copy) return NULL;
    ingot_name_index_add(&metadata->index, copy, length, metadata->count);
    entries[metadata->count] = (ingot_metadata_entry){.key = copy};
    return &entries[metadata->count++];
}

static ingot_status put(ingot_metadata *metadata, const char *key, size_t key_length, ingot_metadata_entry value,
                        ingot_error *err) {
    ingot_metadata_entry *entry = entry_for(metadata, key, key_length);
    if (!entry) return ingot_fail_memory(err);
    free(entry->owned);
    value.key = entry->key;
    *entry = value;
    return INGOT_OK;
}

ingot_status ingot_metadata_borrow(ingot_metadata *metadata, const char *key, size_t key_length, ingot_value_type type,
                                   const uint8_t *encoded, size_t size, ingot_error *err) {
    return put(metadata, key, key_length, (ingot_metadata_entry){NULL, type, encoded, size, NULL}, err);
}

ingot_status ingot_metadata_borrow_entry(ingot_metadata *metadata, const ingot_metadata_entry *entry,
                                         ingot_error *err) {
    return ingot_metadata_borrow(metadata, entry->key, strlen(entry->key), entry->type, entry->encoded, entry->size,
                                 err);
}

ingot_status ingot_metadata_adopt(ingot_metadata *metadata, const char *key, ingot_value_type type,
                                  ingot_bytes *encoded, ingot_error *err) {
    ingot_status status = ingot_bytes_check(encoded, err);
    if (status == INGOT_OK) {
        status = put(metadata, key, strlen(key),
                     (ingot_metadata_entry){NULL, type, encoded->data, encoded->size, encoded->data}, err);
    }
    if (status == INGOT_OK) *encoded = (ingot_bytes){0};
    ingot_bytes_free(encoded);
    return status;
}

/* Adopts the encoding if making it went well, and frees it if not. */
static ingot_status finish_setting(ingot_metadata *metadata, const char *key, ingot_value_type type,
                                   ingot_bytes *encoded, ingot_status status, ingot_error *err) {
    if (status == INGOT_OK) return ingot_metadata_adopt(metadata, key, type, encoded, err);
    ingot_bytes_free(encoded);
    return ingot_in("metadata key", key, status, err);
}

ingot_status ingot_metadata_set(ingot_metadata *metadata, const char *key, const ingot_value *value, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && value, err);
    ingot_bytes encoded = {0};
    return finish_setting(metadata, key, value->type, &encoded, ingot_value_encode(value, &encoded, err), err);
}

ingot_status ingot_metadata_set_text(ingot_metadata *metadata, const char *key, const char *text, size_t length,
                                     ingot_error *err) {
    return ingot_metadata_set(metadata, key, &(ingot_value){INGOT_VALUE_STRING, .as.string = {text, length}}, err);
}

ingot_status ingot_metadata_set_string(ingot_metadata *metadata, const char *key, const char *text, ingot_error *err) {
    INGOT_REQUIRE(text, err);
    return ingot_metadata_set_text(metadata, key, text, strlen(text), err);
}

ingot_status ingot_metadata_set_count(ingot_metadata *metadata, const char *key, ingot_value_type type, uint64_t count,
                                      ingot_error *err) {
    return ingot_metadata_set(metadata, key, &(ingot_value){type, .as.u = count}, err);
}

static size_t depth_of(ingot_value value) {
    if (value.type != INGOT_VALUE_ARRAY) return 0;
    size_t deepest = 0;
    for (ingot_value item; value.as.array.type == INGOT_VALUE_ARRAY && ingot_value_next(&value, &item);) {
        const size_t depth = depth_of(item);
        if (depth > deepest) deepest = depth;
    }
    return deepest + 1;
}

static ingot_status encode_array(ingot_value_type type, const ingot_value *items, size_t count, ingot_bytes *out,
                                 ingot_error *err) {
    if (!ingot_value_type_name(type))
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%d is not an ingot_value_type", (int)type);
    ingot_array_start(out, type, count);
    for (size_t i = 0; i < count; i++) {
        if (items[i].type != type) {
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "item %zu is not of type %s", i,
                              ingot_value_type_name(type));
        }
        INGOT_TRY(ingot_value_encode(&items[i], out, err));
        if (depth_of(items[i]) >= INGOT_VALUE_MAX_DEPTH) {
            return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "arrays are nested deeper than the limit of %d",
                              INGOT_VALUE_MAX_DEPTH);
        }
    }
    return INGOT_OK;
}

ingot_status ingot_metadata_set_array(ingot_metadata *metadata, const char *key, ingot_value_type type,
                                      const ingot_value *items, size_t count, ingot_error *err) {
    INGOT_REQUIRE(metadata && key && (items || count == 0), err);
    ingot_bytes encoded = {0};
    return finish_setting(metadata, key, INGOT_VALUE_ARRAY, &encoded, encode_array(type, items, count, &encoded, err),
                          err);
}

static void free_entry(ingot_metadata_entry *entry) {
    free(entry->key);
    free(entry->owned);
}

bool ingot_metadata_delete(ingot_metadata *metadata, const char *key) {
    const size_t found = find(metadata, key);
    if (found == INGOT_NO_INDEX) return false;
    ingot_metadata_entry *entries = metadata->entries;
    free_entry(&entries[found]);
    memmove(&entries[found], &entries[found + 1], (--metadata->count - found) * sizeof *entries);
    ingot_name_index_clear(&metadata->index);
    for (size_t i = 0; i < metadata->count; i++)
        ingot_name_index_add(&metadata->index, entries[i].key, strlen(entries[i].key), i);
    return true;
}

void ingot_metadata_entry_as_text(const ingot_metadata_entry *entry, ingot_bytes *out) {
    const ingot_value value = ingot_value_decode(entry->type, entry->encoded);
    if (value.type == INGOT_VALUE_STRING) {
        ingot_bytes_append(out, value.as.string.data, value.as.string.length);
    } else {
        ingot_value_write_json(out, &value);
    }
}

void ingot_metadata_free(ingot_metadata *metadata) {
    for (size_t i = 0; i < metadata->count; i++) free_entry(&metadata->entries[i]);
    free(metadata->entries);
    free(metadata->header);
    ingot_name_index_free(&metadata->index);
    *metadata = (ingot_metadata){0};
}
