/* Text handling that does not depend on the locale. */
#ifndef INGOT_BASE_TEXT_H
#define INGOT_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* What printf() would print, for the caller to free. NULL if memory runs out. */
__attribute__((format(printf, 1, 2))) char *ingot_format_text(const char *format, ...);
/* Prints after what `text` holds, cut short if need be. The macro is for an array. */
__attribute__((format(printf, 3, 4))) void ingot_append_text(char *text, size_t capacity, const char *format, ...);
#define INGOT_APPEND(array, ...) ingot_append_text(array, sizeof(array), __VA_ARGS__)
/* Where the bytes of `wanted` first stand in those of `text`, or NULL. */
const char *ingot_find_text(const char *text, size_t length, const char *wanted, size_t wanted_length);

bool ingot_same_ignoring_case(const char *a, const char *b, size_t length); /* ASCII letters only. */
bool ingot_equals_any_case(const char *a, const char *b);
bool ingot_starts_with(const char *text, const char *prefix);
bool ingot_starts_with_any_case(const char *text, const char *prefix);
bool ingot_opens_with(const char *text, size_t length, const char *prefix); /* The same for `length` bytes. */
bool ingot_ends_with(const char *text, const char *suffix);

/* How many leading bytes of `text` are well-formed UTF-8. */
size_t ingot_utf8_prefix(const char *text, size_t length);
/* How many bytes one U+FFFD stands for, where `text` starts with bytes that are not UTF-8: those of a character that
 * is cut short, or else one. */
size_t ingot_utf8_damage_length(const char *text, size_t length);

/* 3 if the text starts with UTF-8's byte-order mark, else 0. */
size_t ingot_byte_order_mark_length(const char *text, size_t length);

#endif
