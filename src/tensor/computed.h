/* Tensors whose values are worked out and not stored in a file. */
#ifndef INGOT_TENSOR_COMPUTED_H
#define INGOT_TENSOR_COMPUTED_H

#include <ingot/tensor.h>

/* A tensor that holds a copy of `values`. */
ingot_status ingot_tensor_of_values(const void *values, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                    ingot_tensor **out, ingot_error *err);

/* Zeros, which take no memory whatever their shape. They are F16 or BF16 if `like` is, and otherwise F32. */
ingot_status ingot_zeros_of(ingot_dtype like, const uint64_t *shape, size_t rank, ingot_tensor **out, ingot_error *err);

/* `function` of each value of `input`, as F32, worked out in double precision. */
ingot_status ingot_mapped_new(ingot_tensor *input, double (*function)(double), ingot_tensor **out, ingot_error *err);

#endif
