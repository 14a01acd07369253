#include "words.h"

#include <ctype.h>
#include <string.h>

#include <ingot/quantize.h>
#include <ingot/schemes.h>

static const char *dtype_word(size_t index) {
    return index < ingot_dtype_count() ? ingot_dtype_name((ingot_dtype)index) : NULL;
}

static bool is_dtype(const char *text) {
    ingot_dtype dtype;
    return ingot_dtype_parse(text, &dtype, NULL) == INGOT_OK;
}

static bool is_preset(const char *text) { return ingot_preset_find(text) != NULL; }

/* COPY, the last preset, is no type. */
static const char *type_word(size_t index) {
    const size_t presets = ingot_preset_count() - 1;
    return index < presets ? ingot_preset_name(index) : index == presets ? "lossless" : dtype_word(index - presets - 1);
}

static const char *effort_word(size_t index) { return index == 0 ? "default" : index == 1 ? "best" : NULL; }

const cli_vocabulary cli_dtype_words = {"type", "'ingot dtypes' lists them", dtype_word, is_dtype};
const cli_vocabulary cli_preset_words = {"preset", "'ingot quantize --help' lists them", ingot_preset_name, is_preset};
const cli_vocabulary cli_type_words = {
    "type", "'ingot dtypes' lists the types, and 'ingot quantize --help' the presets", type_word, is_dtype};
const cli_vocabulary cli_scheme_words = {"scheme", NULL, ingot_scheme_name, NULL};
const cli_vocabulary cli_effort_words = {"effort", "--effort is 'default' or 'best'", effort_word, NULL};

bool cli_starts_with(const char *text, const char *start) {
    while (*start && tolower((unsigned char)*text) == tolower((unsigned char)*start)) text++, start++;
    return !*start;
}

bool cli_is_word(const char *text, const char *word) { return cli_starts_with(text, word) && !text[strlen(word)]; }

bool cli_vocabulary_takes(const cli_vocabulary *vocabulary, const char *text) {
    const char *word;
    for (size_t i = 0; (word = vocabulary->word(i)); i++) {
        if (cli_is_word(text, word)) return true;
    }
    return vocabulary->is_alias && vocabulary->is_alias(text);
}

enum { LONGEST_WORD = 40 };

/* Insertions, deletions and changes, in any letter case. */
static size_t edit_distance(const char *a, const char *b) {
    const size_t length = strnlen(b, LONGEST_WORD);
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t changed = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            const size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = changed < shifted ? changed : shifted;
        }
    }
    return row[length];
}

/* People leave out the marks in a name such as Q4_K_M, or use others. */
static bool differs_only_in_marks(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "_-. ");
        b += strspn(b, "_-. ");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
        if (!*a) return true;
    }
}

static size_t distance_between(const char *typed, const char *candidate) {
    return differs_only_in_marks(typed, candidate) ? 0 : edit_distance(typed, candidate);
}

/* A word of which half has to change is another word. */
void cli_consider_spelling(const char *typed, const char *candidate, const char **best) {
    enum { FURTHEST = 2 };
    const size_t distance = distance_between(typed, candidate);
    const bool is_near = distance <= FURTHEST && 2 * distance < strlen(candidate);
    if (is_near && (!*best || distance < distance_between(typed, *best))) *best = candidate;
}
