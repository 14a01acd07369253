/* The ways of stretching rotary position embedding over a longer context. Its base and its width are settings. */
#ifndef INGOT_MODEL_ROPE_H
#define INGOT_MODEL_ROPE_H

#include "model/config.h"

/* llama.cpp has no keys for some kinds: it takes tensors with a divisor for each frequency. */
#define INGOT_ROPE_DIVISORS "rope_freqs.weight"
#define INGOT_ROPE_LONG_DIVISORS "rope_factors_long.weight"
#define INGOT_ROPE_SHORT_DIVISORS "rope_factors_short.weight"

/* A family has this setting if its sliding layers have a rope of their own. */
#define INGOT_SLIDING_THETA "sliding_theta"

/* Patterns of the members of a rope object that are read here, or that change nothing. */
#define INGOT_ROPE_MEMBERS                                                                                     \
    "rope_type type factor *_freq_factor attention_factor beta_fast beta_slow mscale mscale_all_dim truncate " \
    "long_factor short_factor mrope_section mrope_interleaved interleaved max_position_embeddings finetuned"

/* rope.c: adds keys, and perhaps tensors, to `model`. */
ingot_status ingot_rope_to_llama(ingot_config *config, ingot_model *model, ingot_error *err);

/* rope_back.c: appends the members of the rope object that give its kind and its scaling. */
ingot_status ingot_rope_to_config(ingot_config *config, ingot_bytes *out, bool *is_plain, ingot_error *err);
/* Whether the way back makes this tensor a part of config.json. */
bool ingot_is_rope_tensor(const ingot_family *family, const char *name);

#endif
