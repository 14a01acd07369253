/* What llama.cpp makes of a tokenizer's keys. Writing them, checking them and the way back all depend on it. */
#ifndef INGOT_MODEL_TOKENIZER_LOADER_H
#define INGOT_MODEL_TOKENIZER_LOADER_H

#include "model/tokenizer/vocabulary.h"

/* A special token's part. */
typedef enum {
    INGOT_BOS,
    INGOT_EOS,
    INGOT_UNKNOWN,
    INGOT_PADDING,
    INGOT_SEPARATOR,
    INGOT_MASK,
    INGOT_CLASSIFIER,
    INGOT_SPECIAL_COUNT
} ingot_special;

typedef struct {
    const char *text, *id; /* In tokenizer_config.json and config.json. */
    const char *llama;     /* NULL for the last. */
} ingot_special_keys;

extern const ingot_special_keys ingot_specials[INGOT_SPECIAL_COUNT];
extern const char *const ingot_adding_keys[2]; /* Whether BOS, and EOS, is added to every text. */

/* Whether it ends a text at this token for its spelling alone. */
bool ingot_llama_stops_at(const ingot_vocabulary *v, size_t id);

/* A model whose general.name has "phi3" or "phi-3" in it loses the spaces after most of its special tokens, and does
 * not load without four of them. */
size_t ingot_find_phi3(const ingot_value *name); /* How far into the name that "3" is, or 0. */
bool ingot_is_named_phi3(const ingot_metadata *metadata);
bool ingot_phi3_strips_after(const ingot_token *token);
const char *ingot_phi3_missing_token(const ingot_vocabulary *v); /* The first, or NULL. */

/* b9222 ignores these two keys, but the way back needs them. Without the first, the published tokenizers of some
 * pre-tokenizers are still known to normalize to NFC. Without the second, a space goes before every run of text. */
#define INGOT_NFC_KEY INGOT_TOKENIZER_KEY("normalizer.nfc")
#define INGOT_PREPEND_SCHEME_KEY INGOT_TOKENIZER_KEY("metaspace.prepend_scheme")
bool ingot_normalizes_to_nfc(const ingot_metadata *metadata);

/* Whether it loads this as precompiled_charsmap. */
bool ingot_is_character_map(const ingot_value *map);

#endif
