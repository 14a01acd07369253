/* Metadata values are kept as little-endian GGUF encodes them, so that a vocabulary costs nothing until it is read. */
#ifndef INGOT_FORMAT_VALUE_H
#define INGOT_FORMAT_VALUE_H

#include <ingot/metadata.h>

#include "base/bytes.h"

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

#endif
