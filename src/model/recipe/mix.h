/* How a preset mixes types: it spends more bits on the weights that matter most, by their role and depth. */
#ifndef INGOT_MODEL_RECIPE_MIX_H
#define INGOT_MODEL_RECIPE_MIX_H

#include "model/recipe/presets.h"
#include "model/recipe/weights.h"

typedef struct {
    const ingot_preset *preset;
    unsigned facts; /* What the rules ask about the model as a whole. */
    bool has_experts, has_output;
    uint64_t layers, value_count;
    uint64_t seen[INGOT_ROLE_COUNT]; /* How many weights of each role have been given a type. */
} ingot_mix;

/* Reads the model's sizes from llama.cpp's keys. Those that are absent leave their rules out. */
ingot_mix ingot_mix_start(const ingot_preset *preset, const ingot_metadata *metadata, bool has_importance);

/* Call it for every tensor, before any type is chosen. */
void ingot_mix_survey(ingot_mix *mix, const char *name);

/* Whether this tensor gives the logits. The embedding does, if the model has no other. */
bool ingot_mix_is_output(const ingot_mix *mix, const char *name);

/* The type of the next weight, in the order of ingot_compare_llama_names(). Its rows may not fit that type's block. */
ingot_dtype ingot_mix_next(ingot_mix *mix, const ingot_tensor_info *info);

#endif
