/* Affine codes as encodings and weight trees describe them: a tensor of any rank, cut into blocks. */
#ifndef INGOT_TENSOR_AFFINE_PARTS_H
#define INGOT_TENSOR_AFFINE_PARTS_H

#include "tensor/tensor.h"

/* scale * (v - zero point) as F32, with a scale and a zero point for each box of `block_shape`. */
typedef struct {
    ingot_tensor *codes; /* Of any real dtype. v is the code's value, or that entry of the codebook. */
    const uint64_t *block_shape;
    ingot_tensor *scales, *zero_points; /* Shaped like the grid of blocks. `zero_points` may be NULL. */
    float common_zero_point;            /* Used if it is. */
    ingot_tensor *codebook;             /* NULL, or a vector with an entry for every code, which are then unsigned. */

    /* NULL, or the codes again, which makes reading faster: U8 that starts with their little-endian bit string. */
    ingot_tensor *bit_string;
    unsigned bits;
    const float *levels; /* The v of 16 fields of that string, or NULL if each is its own. */
} ingot_affine_parts;

/* An affine tensor if one can take the shape, and otherwise the general decoder. It retains the parts. */
ingot_status ingot_affine_from_parts(const ingot_affine_parts *parts, ingot_tensor **out, ingot_error *err);
/* For a caller that owns the tensors. */
void ingot_affine_parts_release(const ingot_affine_parts *parts);

/* The same for any parts, from `codes` alone. */
ingot_status ingot_general_affine_new(const ingot_affine_parts *parts, ingot_tensor **out, ingot_error *err);

/* A shape that is cut into blocks. */
typedef struct {
    size_t rank;
    uint64_t shape[INGOT_MAX_RANK], block[INGOT_MAX_RANK], grid[INGOT_MAX_RANK];
} ingot_cut;

/* The same values and blocks in the same order, with as few axes as may be, but at least two. No extent is zero. */
ingot_cut ingot_simplest_cut(const uint64_t *shape, const uint64_t *block_shape, size_t rank);

#endif
