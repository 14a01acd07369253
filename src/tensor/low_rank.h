/* The kinds of tensor that merge an adapter into a weight. Each is F32, retains its inputs, and trusts its caller to
 * have checked that their shapes agree. */
#ifndef INGOT_TENSOR_LOW_RANK_H
#define INGOT_TENSOR_LOW_RANK_H

#include "tensor/tensor.h"

/* base + scale * left * right, for shapes [..., N, K], [..., N, r] and [..., r, K]. None is empty. */
ingot_status ingot_low_rank_sum_new(ingot_tensor *base, ingot_tensor *left, ingot_tensor *right, float scale,
                                    ingot_tensor **out, ingot_error *err);

/* The matrix `values`, with each row (`axis` 0) or column (1) multiplied by its magnitude, over the length of that row
 * or column in `measured`. That has the same shape, and may be `values` itself. */
ingot_status ingot_renormed_new(ingot_tensor *values, ingot_tensor *measured, ingot_tensor *magnitudes, size_t axis,
                                ingot_tensor **out, ingot_error *err);

#endif
