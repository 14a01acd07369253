/* A tokenizer as llama.cpp's keys give it, and the tokenizer.json that cuts text alike. */
#ifndef INGOT_MODEL_TOKENIZER_DESCRIPTION_H
#define INGOT_MODEL_TOKENIZER_DESCRIPTION_H

#include "model/tokenizer/loader.h"
#include "model/tokenizer/pre_tokenizer.h"

typedef struct {
    const ingot_metadata *metadata;
    ingot_algorithm algorithm;
    const ingot_pre_tokenizer *rule; /* For byte-level BPE. */
    ingot_vocabulary vocabulary;     /* In transformers' spelling, and without the padding at its end. */
    size_t ids[INGOT_SPECIAL_COUNT]; /* INGOT_NO_INDEX where there is none. */
    bool adds[2];                    /* BOS, and EOS. */
} ingot_llama_tokenizer;

ingot_status ingot_write_description(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err);

#endif
