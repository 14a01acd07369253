/* Rotary position embedding, and the ways of stretching it over a longer context. */
#ifndef INGOT_MODEL_ROPE_H
#define INGOT_MODEL_ROPE_H

#include "base/json.h"
#include "format/model.h"

/* llama.cpp has no keys for Llama 3's scaling: it takes a tensor with a divisor for each frequency. */
#define INGOT_ROPE_DIVISORS "rope_freqs.weight"

typedef struct {
    uint64_t head_width, context;
    bool loads_divisors;
} ingot_rope_setting;

/* From a config.json to the keys of `model`, which names its architecture already, and perhaps a tensor. */
ingot_status ingot_rope_to_llama(const ingot_json *config, ingot_rope_setting setting, ingot_model *model,
                                 ingot_error *err);

/* The way back: appends members of a config.json, each after a comma. */
ingot_status ingot_rope_to_config(const ingot_model *model, ingot_rope_setting setting, ingot_bytes *out,
                                  ingot_error *err);

#endif
