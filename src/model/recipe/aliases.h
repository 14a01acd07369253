/* An importance matrix has llama.cpp's names and order of columns. This serves a model that has transformers'. */
#ifndef INGOT_MODEL_RECIPE_ALIASES_H
#define INGOT_MODEL_RECIPE_ALIASES_H

#include "model/recipe/importance.h"

/* One model in both forms. One of the two was translated from the other. */
typedef struct {
    const ingot_model *llama, *hf;
    bool came_from_llama;
} ingot_model_pair;

/* Adds views of the means, and of any factors, under transformers' names. An expert's matrix gets its own share.
 * `partners` is NULL, or for each of transformers' tensors gets the entry of llama.cpp's that holds its values, if it
 * is a matrix. */
ingot_status ingot_importance_add_aliases(ingot_importance *importance, ingot_model_pair models,
                                          const ingot_entry **partners, ingot_error *err);

#endif
