/* Metadata, as the containers see it. Start from zero. */
#ifndef INGOT_FORMAT_METADATA_H
#define INGOT_FORMAT_METADATA_H

#include "base/name_index.h"
#include "format/value.h"

typedef struct {
    char *key;
    ingot_value_type type;
    const uint8_t *encoded;
    size_t size;
    void *owned; /* `encoded`, unless that is borrowed. */
} ingot_metadata_entry;

struct ingot_metadata {
    ingot_metadata_entry *entries;
    size_t count, capacity;
    ingot_name_index index;
    void *header; /* Owned. The file's header, if entries borrow from it. */
};

/* Sets a key to an encoded value that must outlive the metadata. */
ingot_status ingot_metadata_borrow(ingot_metadata *metadata, const char *key, size_t key_length, ingot_value_type type,
                                   const uint8_t *encoded, size_t size, ingot_error *err);
/* The same for an entry of other metadata. */
ingot_status ingot_metadata_borrow_entry(ingot_metadata *metadata, const ingot_metadata_entry *entry, ingot_error *err);
/* Sets a key to the encoded value in `encoded`, which is left empty whatever the result. */
ingot_status ingot_metadata_adopt(ingot_metadata *metadata, const char *key, ingot_value_type type,
                                  ingot_bytes *encoded, ingot_error *err);

ingot_status ingot_metadata_set_text(ingot_metadata *metadata, const char *key, const char *text, size_t length,
                                     ingot_error *err);
/* `type` is an integer type. */
ingot_status ingot_metadata_set_count(ingot_metadata *metadata, const char *key, ingot_value_type type, uint64_t count,
                                      ingot_error *err);
/* False if the key is absent, negative or not an integer. */
bool ingot_metadata_get_count(const ingot_metadata *metadata, const char *key, uint64_t *out);

/* A key that is absent gives a u8, which is no string, flag or array. */
static inline ingot_value ingot_value_or_none(const ingot_metadata *metadata, const char *key) {
    ingot_value value;
    return ingot_metadata_get(metadata, key, &value) ? value : (ingot_value){.type = INGOT_VALUE_U8};
}

static inline bool ingot_metadata_flag_or(const ingot_metadata *metadata, const char *key, bool otherwise) {
    const ingot_value value = ingot_value_or_none(metadata, key);
    return value.type == INGOT_VALUE_BOOL ? value.as.b : otherwise;
}

static inline ingot_status ingot_metadata_set_flag(ingot_metadata *metadata, const char *key, bool flag,
                                                   ingot_error *err) {
    return ingot_metadata_set(metadata, key, &(ingot_value){INGOT_VALUE_BOOL, .as.b = flag}, err);
}

/* Whether the key is a string, and among the words (base/words.h). */
bool ingot_metadata_says(const ingot_metadata *metadata, const char *key, const char *words);

/* For containers that hold only strings: appends a string as it is, and any other value as JSON. */
void ingot_metadata_entry_as_text(const ingot_metadata_entry *entry, ingot_bytes *out);

void ingot_metadata_free(ingot_metadata *metadata);

/* NULL if the key is absent. */
const ingot_metadata_entry *ingot_metadata_find(const ingot_metadata *metadata, const char *key);
/* The same type and the same bits. */
bool ingot_metadata_entries_equal(const ingot_metadata_entry *a, const ingot_metadata_entry *b);

#endif
