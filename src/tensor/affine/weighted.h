/* The fit and the rounding of steps.h, for a matrix whose inputs are known. They work on a tile of whole groups, which
 * are one row high, and assume the default floating-point mode. */
#ifndef INGOT_TENSOR_AFFINE_WEIGHTED_H
#define INGOT_TENSOR_AFFINE_WEIGHTED_H

#include "codec/feedback/tile.h"
#include "tensor/affine/steps.h"

/* `peaks` has each group's largest magnitude, row by row. This replaces it with the magnitude to fit the scale to, so
 * that the error is least when weighted by `importance`, which has a value of at most 1 for each column. */
void ingot_weigh_peaks(const ingot_code_set *codes, const ingot_tile *tile, size_t group_length,
                       const float *importance, ingot_dtype scale_dtype, float global_scale, float *peaks);

/* As ingot_round_to_nearest(), for the tile's values, whose `scales` go row by row. */
void ingot_round_with_feedback(const ingot_code_set *codes, const ingot_tile *tile, size_t group_length,
                               const float *scales, const ingot_gains *gains);

#endif
