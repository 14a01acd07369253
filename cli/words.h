/* The words that options take, for checking, suggesting and completing them. */
#ifndef INGOT_CLI_WORDS_H
#define INGOT_CLI_WORDS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *noun;
    const char *hint;                   /* For a word that is near none of them. NULL to list them. */
    const char *(*word)(size_t index);  /* NULL past the end. They are taken in any letter case. */
    bool (*is_alias)(const char *text); /* NULL, or knows other spellings. */
} cli_vocabulary;

extern const cli_vocabulary cli_dtype_words, cli_preset_words, cli_scheme_words, cli_effort_words;
extern const cli_vocabulary cli_type_words; /* Dtypes, presets and "lossless". */

/* Both in any letter case. */
bool cli_starts_with(const char *text, const char *start);
bool cli_is_word(const char *text, const char *word);

bool cli_vocabulary_takes(const cli_vocabulary *vocabulary, const char *text);

/* Keeps the candidate that is nearest to a mistyped word, if any is near. Start `*best` from NULL. */
void cli_consider_spelling(const char *typed, const char *candidate, const char **best);

#endif
