/* From a validated tree and its components' bytes to a tensor, and the formats that decode quantized nodes. */
#ifndef INGOT_TENSOR_TREE_OPEN_H
#define INGOT_TENSOR_TREE_OPEN_H

#include "tensor/tree/tree.h"

/* A quantized node, with each binding as a tensor of the shape that it is bound over, or NULL. All are borrowed. */
typedef struct {
    const ingot_component_encoding *encoding;
    size_t rank, group_axis;
    const uint64_t *shape, *padded_shape;
    ingot_tensor *packed_values; /* U8 */
    ingot_tensor *scales, *zero_points, *axis_indices, *permutation, *codebook;
} ingot_quantized_parts;

/* Gives a format_id its meaning. `open` makes a tensor of the node's shape: from the kinds in tensor/kinds.h, or from a
 * kind of its own whose `compute` decodes a box. */
typedef struct {
    const char *id; /* It also covers ids that add a colon and more, since one id can have only one encoding. */
    ingot_status (*open)(const ingot_quantized_parts *parts, ingot_tensor **out, ingot_error *err);
} ingot_quantized_format;

extern const ingot_quantized_format ingot_linear_format;

#endif
