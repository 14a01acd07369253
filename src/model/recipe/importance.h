/* Importance matrices, as llama-imatrix writes them: in GGUF, or in the older format that has no magic. */
#ifndef INGOT_MODEL_RECIPE_IMPORTANCE_H
#define INGOT_MODEL_RECIPE_IMPORTANCE_H

#include "format/model.h"

/* For each column of a weight, the mean square of what it was multiplied by. Experts follow one another. */
typedef struct {
    char *name; /* The weight's. */
    float *values;
    size_t count;
} ingot_importance_entry;

/* Start from zero. */
typedef struct {
    ingot_model *file; /* NULL until it is loaded. */
    ingot_importance_entry *entries;
    size_t count, capacity;
    ingot_name_index index;
    char *dataset;   /* The first text that it was measured on, or NULL. */
    uint32_t chunks; /* How many pieces of text that was, or 0. */
} ingot_importance;

/* Errors name the file. `*importance` needs freeing whatever the result. */
ingot_status ingot_importance_load(const char *path, ingot_importance *importance, ingot_error *err);
void ingot_importance_free(ingot_importance *importance);

/* Keeps only the entries whose name holds one of `parts`, which end with NULL, or only those whose name does not. */
void ingot_importance_filter(ingot_importance *importance, const char *const *parts, bool keeps_matches);

const ingot_importance_entry *ingot_importance_find(const ingot_importance *importance, const char *name);

/* Sets the quantize.imatrix keys, which say what a model was quantized with. */
ingot_status ingot_importance_describe(const ingot_importance *importance, ingot_metadata *metadata, ingot_error *err);

#endif
