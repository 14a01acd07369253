/* A short list of names as one text, with a space between them. In a name, "*" stands for any text. */
#ifndef INGOT_BASE_WORDS_H
#define INGOT_BASE_WORDS_H

#include <stdbool.h>
#include <string.h>

/* `text` need not be terminated. It and `words` may be NULL. */
bool ingot_is_among(const char *text, size_t length, const char *words);

static inline bool ingot_lists_word(const char *words, const char *word) {
    return ingot_is_among(word, strlen(word), words);
}

#endif
