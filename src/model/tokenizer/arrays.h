/* Helpers for metadata. An array is built where it will stay, since a vocabulary is too large to hold twice. */
#ifndef INGOT_MODEL_TOKENIZER_ARRAYS_H
#define INGOT_MODEL_TOKENIZER_ARRAYS_H

#include <string.h>

#include "base/endian.h"
#include "base/text.h"
#include "base/words.h"
#include "format/metadata.h"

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

static inline bool ingot_is_array_of(const ingot_value *value, ingot_value_type type) {
    return value->type == INGOT_VALUE_ARRAY && value->as.array.type == type;
}

static inline void ingot_array_start(ingot_bytes *out, ingot_value_type type, uint64_t count) {
    ingot_bytes_number(out, type, sizeof(uint32_t));
    ingot_bytes_number(out, count, sizeof(uint64_t));
}

/* For an array whose length was not known at its start. */
static inline void ingot_array_set_count(ingot_bytes *out, uint64_t count) {
    if (!out->failed) ingot_store_u64(out->data + sizeof(uint32_t), count);
}

/* A string is whatever is appended between these two. The first returns what the second needs. */
static inline size_t ingot_array_start_string(ingot_bytes *out) {
    ingot_bytes_number(out, 0, sizeof(uint64_t));
    return out->size;
}

static inline void ingot_array_end_string(ingot_bytes *out, size_t start) {
    if (!out->failed) ingot_store_u64(out->data + start - sizeof(uint64_t), out->size - start);
}

/* Appends `text`, with `to` in place of each `from`. */
static inline void ingot_append_replacing(ingot_bytes *out, const char *text, size_t length, const char *from,
                                          const char *to) {
    for (const char *end = text + length; text < end;) {
        const char *found = ingot_find_text(text, (size_t)(end - text), from, strlen(from));
        ingot_bytes_append(out, text, (size_t)((found ? found : end) - text));
        if (found) ingot_bytes_text(out, to);
        text = found ? found + strlen(from) : end;
    }
}

#endif
