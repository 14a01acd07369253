/* Numbers as text, whatever the caller's locale. Parsers take the whole text or return false. */
#ifndef INGOT_BASE_NUMBER_TEXT_H
#define INGOT_BASE_NUMBER_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INGOT_NUMBER_TEXT_SIZE = 32 };

bool ingot_parse_u64(const char *text, size_t length, uint64_t *out); /* Digits only. */
bool ingot_parse_i64(const char *text, size_t length, int64_t *out);  /* Digits, perhaps after a minus. */
bool ingot_parse_double(const char *text, double *out);

/* The fewest digits that read back as the same double or, with `single`, as the same float. A whole number ends in
 * ".0". The others are "nan", "inf" and "-inf". */
void ingot_format_float(double value, bool single, char out[INGOT_NUMBER_TEXT_SIZE]);

#endif
