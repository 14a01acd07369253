/* The rules that cut text into words before byte-level BPE. llama.cpp knows them only by name. */
#ifndef INGOT_MODEL_TOKENIZER_PRE_TOKENIZER_H
#define INGOT_MODEL_TOKENIZER_PRE_TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    INGOT_STEP_END,
    INGOT_STEP_SPLIT,       /* Each match of a pattern is a word. */
    INGOT_STEP_DIGIT,       /* Each digit is. */
    INGOT_STEP_NUMBER,      /* Each run of digits is. */
    INGOT_STEP_PUNCTUATION, /* Each run of punctuation is. */
    INGOT_STEP_GPT2,        /* GPT-2's pattern, and then the next. */
    INGOT_STEP_BYTES        /* Spelling in the byte alphabet. */
} ingot_pre_step_kind;

typedef struct {
    ingot_pre_step_kind kind;
    const char *pattern;
} ingot_pre_step;

typedef struct {
    const char *name;
    const char *aliases; /* Other names by which llama.cpp cuts alike, with a space between them. */
    ingot_pre_step steps[8];
    bool ignores_merges; /* A word that is a token is taken whole. */
    bool is_either;      /* Its vocabularies come from ranks, with which that makes no difference. */
} ingot_pre_tokenizer;

/* By its name or an alias. NULL if its steps are not known. */
const ingot_pre_tokenizer *ingot_pre_tokenizer_named(const char *name, size_t length);
bool ingot_llama_knows_pre_tokenizer(const char *name, size_t length);

#endif
