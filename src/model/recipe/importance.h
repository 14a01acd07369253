/* Importance matrices, as llama-imatrix writes them: in GGUF, or in the older format that has no magic. */
#ifndef INGOT_MODEL_RECIPE_IMPORTANCE_H
#define INGOT_MODEL_RECIPE_IMPORTANCE_H

#include "format/model.h"

typedef struct {
    ingot_model *file; /* Empty, with no inputs, for an estimate. */
    /* Under each weight's name, a flat F32 tensor that reads the file when it is read. For each of the weight's
     * columns it has the mean square of what that was multiplied by. Experts follow one another. */
    ingot_model *means;
    /* NULL, or a calibration's factors under each weight's name: F32 [matrices, rank, columns]. */
    ingot_model *factors;
    size_t alias_count; /* How many of the means are others again, under transformers' names. */
    char *dataset;      /* The first text that it was measured on, or NULL. */
    uint32_t chunks;    /* How many pieces of text that was, or 0. */
} ingot_importance;

/* Keeps only the entries whose name holds one of `parts`, or only those whose name holds none. Zero keeps all. */
typedef struct {
    const char *const *parts; /* NULL, or ends with NULL. */
    bool keeps_matches;
} ingot_importance_filter;

/* Checks every value that it keeps, and holds none. Errors name the file. `*out` needs freeing whatever the result. */
ingot_status ingot_importance_load(const char *path, ingot_importance_filter filter, ingot_importance **out,
                                   ingot_error *err);
void ingot_importance_free(ingot_importance *importance); /* Takes NULL. */

/* Sets the quantize.imatrix keys, which say what a model was quantized with. */
ingot_status ingot_importance_describe(const ingot_importance *importance, ingot_metadata *metadata, ingot_error *err);

#endif
