/* How a preset mixes types: it spends more bits on the weights that matter most, by their role and depth. */
#ifndef INGOT_MODEL_RECIPE_MIX_H
#define INGOT_MODEL_RECIPE_MIX_H

#include "model/recipe/presets.h"
#include "model/recipe/weights.h"

typedef struct {
    const ingot_preset *preset;
    const ingot_metadata *metadata; /* Borrowed. */
    unsigned facts;                 /* What the rules ask about the model as a whole. */
    bool has_experts, has_output;
    uint64_t layers, value_count;
} ingot_mix;

/* How many weights of each role the mix has given a type. Start from zero. */
typedef struct {
    uint64_t of[INGOT_ROLE_COUNT];
} ingot_role_counts;

/* Reads the model's sizes from llama.cpp's keys. Those that are absent leave their rules out. */
ingot_mix ingot_mix_start(const ingot_preset *preset, const ingot_metadata *metadata, bool has_importance);

/* Call it for every tensor, before any type is chosen. */
void ingot_mix_survey(ingot_mix *mix, const char *name);

/* Whether this tensor gives the logits. The embedding does, if the model has no other. */
bool ingot_mix_is_output(const ingot_mix *mix, const char *name);

/* The type of a weight that follows those `before` it, in the order of ingot_compare_llama_names(). Its rows may not
 * fit that type's block. */
ingot_dtype ingot_mix_type(const ingot_mix *mix, const ingot_tensor_info *info, const ingot_role_counts *before);
/* Adds a weight to `counts`. */
void ingot_mix_count(const ingot_mix *mix, const char *name, ingot_role_counts *counts);

#endif
