/* Moving a checkpoint's codes into ggml blocks, where that changes no value but for the sign of zero.
 *
 * These take any tensor. They see through views that move whole rows, such as llama.cpp's order of Q and K. */
#ifndef INGOT_TENSOR_AFFINE_RECODE_H
#define INGOT_TENSOR_AFFINE_RECODE_H

#include "tensor/expectation.h"

/* A bit for each dtype. */
typedef uint64_t ingot_dtype_set;
#define INGOT_DTYPE_BIT(dtype) ((ingot_dtype_set)1 << (dtype))

/* Keeps those of `*dtypes` that are sure to hold every value: block types, and BF16. It reads scales and zero points,
 * but no codes. For a tensor that is not from a checkpoint, it keeps none. */
ingot_status ingot_keep_lossless_types(const ingot_tensor *tensor, ingot_dtype_set *dtypes, ingot_error *err);

/* Expects what that call would read. */
void ingot_expect_survey(ingot_expectation *expectation, const ingot_tensor *tensor, ingot_dtype_set dtypes);

/* The tensor as a block type that ingot_keep_lossless_types() kept. */
ingot_status ingot_recode(const ingot_tensor *tensor, ingot_dtype dtype, ingot_tensor **out, ingot_error *err);

/* How many bits a reader's slab takes for each value of the tensor, recoded or not. 0 if it has no use for slabs. */
uint64_t ingot_slab_bits(const ingot_tensor *tensor);

#endif
