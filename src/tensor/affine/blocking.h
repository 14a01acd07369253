/* What the decoder and the encoder of the affine_block encoding share. */
#ifndef INGOT_TENSOR_AFFINE_BLOCKING_H
#define INGOT_TENSOR_AFFINE_BLOCKING_H

#include <ingot/tensor.h>

enum { INGOT_SLOT_CODES, INGOT_SLOT_SCALES, INGOT_SLOT_ZERO_POINTS };

/* How an encoding cuts a shape. With runs rather than boxes, `shape` is the flattened one. */
typedef struct {
    ingot_layer encoding_layer;
    size_t rank;
    uint64_t shape[INGOT_MAX_BLOCK_RANK], grid[INGOT_MAX_BLOCK_RANK];
    uint64_t elements, blocks;
} ingot_blocking;

/* Fails with INGOT_ERR_BAD_ENCODING unless the encoding is an affine_block one that suits the shape's rank. */
ingot_status ingot_blocking_of(const ingot_encoding *encoding, const uint64_t *shape, size_t rank, ingot_blocking *out,
                               ingot_error *err);

/* What each field of an encoding layer's bits stands for. The rest of the 64 are zero. */
ingot_status ingot_levels_of(const ingot_layer *layer, float levels[64], ingot_error *err);

#endif
