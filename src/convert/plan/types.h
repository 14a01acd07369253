/* What the two ways of choosing types share: convert's and llama-quantize's. */
#ifndef INGOT_CONVERT_PLAN_TYPES_H
#define INGOT_CONVERT_PLAN_TYPES_H

#include "convert/plan/plan.h"
#include "model/recipe/mix.h"

/* Floats and block types. */
static inline bool ingot_dtype_is_real(ingot_dtype dtype) {
    return ingot_dtype_is_float(dtype) || ingot_dtype_is_quantized(dtype);
}

/* Block types and floats of 8 bits or fewer. */
static inline bool ingot_dtype_is_for_weights(ingot_dtype dtype) {
    return ingot_dtype_is_real(dtype) && ingot_dtype_bit_width(dtype) <= 8;
}

/* A type that the user names, and that the output's container must hold. */
ingot_status ingot_types_parse(const ingot_plan *plan, const char *text, ingot_dtype *out, ingot_error *err);

/* The mix of the plan's preset over the output's tensors. */
ingot_mix ingot_types_start_mix(const ingot_plan *plan);

void ingot_warn_of_requantizing(ingot_plan *plan, size_t count); /* Says nothing of 0 tensors. */

/* Once every tensor has its type: repacks what it can, checks that each can be converted, and warns of requantizing. */
ingot_status ingot_types_review(ingot_plan *plan, ingot_error *err);

#endif
