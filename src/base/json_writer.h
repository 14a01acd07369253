/* Writing JSON values. Callers write the punctuation between them. */
#ifndef INGOT_BASE_JSON_WRITER_H
#define INGOT_BASE_JSON_WRITER_H

#include "base/bytes.h"
#include "base/json.h"

/* Bytes that are not UTF-8 become U+FFFD. Control characters are escaped, those of Latin-1 too, so that the result
 * is safe on a terminal. */
void ingot_json_write_text(ingot_bytes *out, const char *text, size_t length);
void ingot_json_write_string(ingot_bytes *out, const char *text);

/* With `single`, the value is a float. Non-finite numbers are the strings "nan", "inf" and "-inf". */
void ingot_json_write_float(ingot_bytes *out, double value, bool single);

/* [1,2,3] */
void ingot_json_write_u64s(ingot_bytes *out, const uint64_t *numbers, size_t count);

/* A parsed value, with no white space. */
void ingot_json_write_value(ingot_bytes *out, const ingot_json *value);

#endif
