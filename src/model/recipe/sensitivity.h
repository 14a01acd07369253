/* What quantizing a weight costs. The model's KL divergence is about the sum, over its weights, of each one's
 * sensitivity times the square of its type's error. */
#ifndef INGOT_MODEL_RECIPE_SENSITIVITY_H
#define INGOT_MODEL_RECIPE_SENSITIVITY_H

#include "format/model.h"

typedef struct {
    ingot_dtype dtype;
    double error; /* The relative RMSE on Gaussian weights. */
} ingot_rated_type;

/* The block types that llama.cpp runs and that suit ordinary weights, from the smallest. The last has an error of 0. */
extern const ingot_rated_type ingot_rated_types[];

/* A guess for each of the model's tensors, by role and depth. Only their ratios mean anything. */
void ingot_guess_sensitivities(const ingot_model *model, double *out);

/* Puts those that a calibration file has measured in place of the guesses, and scales the rest to suit. `*count` is how
 * many it had. */
ingot_status ingot_read_sensitivities(const ingot_model *model, const ingot_model *calibration, double *sensitivities,
                                      size_t *count, ingot_error *err);

#endif
