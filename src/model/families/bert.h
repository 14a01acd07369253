/* What embedders and rerankers share. */
#ifndef INGOT_MODEL_FAMILIES_BERT_H
#define INGOT_MODEL_FAMILIES_BERT_H

#include "model/families/shared.h"

/* clang-format off */
/* For a family's `when`. Its tensors do not show what an unknown class does with a head, so only its class picks it. */
#define BY_CLASS_ONLY "0"
#define GOES_BACK_AS_RANKER "has('cls.output.weight')"

#define ENCODER_HARMLESS "sbert_ce_* sentence_transformers"

#define ROWS_OF(name_, member_, hf_, gguf_) \
    SETTING(name_, member_, NULL, COUNT, .otherwise = "rows('" hf_ ".weight')", .back = "rows('" gguf_ ".weight')")
#define VOCABULARY(hf_) ROWS_OF("vocabulary", "vocab_size", hf_, "token_embd")
#define LABELS(hf_) SETTING("labels", "num_labels", NULL, COUNT, .back = "rows('cls.output.weight')", \
                            .otherwise = "has('" hf_ ".weight') ? rows('" hf_ ".weight') : 2")
#define TOKEN_TYPES ROWS_OF("types", "type_vocab_size", "embeddings.token_type_embeddings", "token_types")
/* clang-format on */

/* Those of ingot_decoder_settings, for a model in which every token sees every other. */
extern const ingot_setting_rule ingot_encoder_settings[];

/* A family's `finish`, for one with TOKEN_TYPES: llama.cpp keeps their count among the tokenizer's keys. */
ingot_status ingot_count_token_types(ingot_config *config, ingot_model *out, ingot_error *err);

#endif
