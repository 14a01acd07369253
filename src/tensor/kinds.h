/* The kinds of tensor that encodings and weight trees are built from. Each retains its inputs, and trusts its caller
 * to have checked that their shapes agree. Debug builds assert that they do. */
#ifndef INGOT_TENSOR_KINDS_H
#define INGOT_TENSOR_KINDS_H

#include "base/assert.h"
#include "layout/geometry.h"
#include "tensor/tensor.h"

/* Values of `dtype` in a geometry over the start of a storage. If it is quantized, blocks run along the last axis. */
ingot_status ingot_laid_out_new(ingot_storage *storage, ingot_dtype dtype, const ingot_geometry *geometry,
                                ingot_tensor **out, ingot_error *err);

/* Parts that tile `shape`. Part i starts at the `rank` coordinates from offsets[i * rank]. */
ingot_status ingot_composite_new(const uint64_t *shape, size_t rank, ingot_tensor *const *parts,
                                 const uint64_t *offsets, size_t count, ingot_tensor **out, ingot_error *err);

/* Coordinate c of `axis` is coordinate indices[c] of `values`. Reads check the range of the indices. */
ingot_status ingot_indexed_new(ingot_tensor *values, size_t axis, ingot_tensor *indices, ingot_tensor **out,
                               ingot_error *err);

/* A range of an axis, from `first`, whose coordinates are split row-major into digits of the given `radixes`. Stored
 * digit j is digit order[j]. llama.cpp's order of Q and K rows is one of these. */
typedef struct {
    size_t axis;
    uint64_t first;
    size_t digit_count; /* Up to INGOT_MAX_RANK. */
    const uint64_t *radixes, *order;
} ingot_digit_permutation;

ingot_status ingot_digit_permutation_new(ingot_tensor *stored, const ingot_digit_permutation *permutation,
                                         ingot_tensor **out, ingot_error *err);

/* Unsigned fields of 1 to 8 bits, as U8, row-major in the little-endian bit string of the U8 tensor `bytes`. */
ingot_status ingot_bit_fields_new(ingot_tensor *bytes, unsigned bits, const uint64_t *shape, size_t rank,
                                  ingot_tensor **out, ingot_error *err);

/* stored * scale + bias, worked out in double precision. It is F64 if `stored` is, and otherwise F32. */
ingot_status ingot_scaled_new(ingot_tensor *stored, double scale, double bias, ingot_tensor **out, ingot_error *err);

/* Makes `*tensor` the view `made`, which came from it, or NULL if making that failed. Passes `status` through. */
static inline ingot_status ingot_tensor_replace(ingot_tensor **tensor, ingot_tensor **made, ingot_status status) {
    ingot_tensor_release(*tensor);
    *tensor = status == INGOT_OK ? *made : NULL;
    return status;
}

#endif
