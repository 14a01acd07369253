/* Metadata values are kept as little-endian GGUF encodes them, so that a vocabulary costs nothing until it is read. */
#ifndef INGOT_FORMAT_VALUE_H
#define INGOT_FORMAT_VALUE_H

#include <ingot/metadata.h>

#include "base/bytes.h"
#include "base/endian.h"

enum { INGOT_VALUE_TYPE_COUNT = 13, INGOT_VALUE_MAX_DEPTH = 32 };

/* The bytes of a number or boolean. 0 for strings and arrays. */
size_t ingot_value_width(ingot_value_type type);

/* These two trust the encoding, which was checked when it was read or made. */
ingot_value ingot_value_decode(ingot_value_type type, const uint8_t *encoded);
const uint8_t *ingot_value_end(ingot_value_type type, const uint8_t *encoded);

/* Checks a caller's value, and appends its encoding. */
ingot_status ingot_value_encode(const ingot_value *value, ingot_bytes *out, ingot_error *err);

/* False unless it is an integer, of any width, and not negative. */
bool ingot_value_as_count(const ingot_value *value, uint64_t *out);
bool ingot_value_equals_text(const ingot_value *value, const char *text);

void ingot_value_write_json(ingot_bytes *out, const ingot_value *value);

static inline bool ingot_is_array_of(const ingot_value *value, ingot_value_type type) {
    return value->type == INGOT_VALUE_ARRAY && value->as.array.type == type;
}

/* An array is built where it will stay, since a vocabulary is too large to hold twice. */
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

#endif
