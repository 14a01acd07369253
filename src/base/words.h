/* A short list of names as one text, with a space between them. One that ends in "*" is a prefix. */
#ifndef INGOT_BASE_WORDS_H
#define INGOT_BASE_WORDS_H

#include <stdbool.h>
#include <stddef.h>

/* `text` may be NULL, and need not be terminated. */
bool ingot_is_among(const char *text, size_t length, const char *words);

#endif
