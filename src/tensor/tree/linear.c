/* ingot's own format for quantized nodes.
 *
 * The codes q are unsigned, and lie row-major over the padded shape in one little-endian string of bits.
 *     value = scale * (v - z)
 * v is codebook[q], or q without a codebook. Without zero points, z is 2^(bits - 1), or 0 if there is a codebook.
 * On the group axis, coordinate c has its code at p = permutation[c], or at c without a permutation. Its group is
 * axis_indices[c], or p / group_size without them. */
#include "tensor/affine/parts.h"
#include "tensor/kinds.h"
#include "tensor/tree/open.h"

/* Reorders an axis by `indices` or, without them, cuts its padding off. */
static ingot_status select_along(ingot_tensor **tensor, const ingot_quantized_parts *parts, ingot_tensor *indices,
                                 ingot_error *err) {
    const size_t axis = parts->group_axis;
    if (!*tensor || (!indices && (*tensor)->shape[axis] == parts->shape[axis])) return INGOT_OK;
    ingot_tensor *selected;
    const ingot_status status = indices ? ingot_indexed_new(*tensor, axis, indices, &selected, err)
                                        : ingot_tensor_slice(*tensor, axis, 0, parts->shape[axis], 1, &selected, err);
    return ingot_tensor_replace(tensor, &selected, status);
}

/* The caller releases the tensors in `affine`, whatever the result. */
static ingot_status assemble(const ingot_quantized_parts *parts, ingot_affine_parts *affine, ingot_tensor **out,
                             ingot_error *err) {
    const unsigned bits = (unsigned)parts->encoding->bits_per_weight;
    INGOT_TRY(ingot_bit_fields_new(parts->packed_values, bits, parts->padded_shape, parts->rank, &affine->codes, err));
    if (!parts->axis_indices) {
        affine->bit_string = parts->codebook ? NULL : ingot_tensor_retain(parts->packed_values);
        affine->bits = bits;
        INGOT_TRY(ingot_affine_from_parts(affine, out, err));
        return select_along(out, parts, parts->permutation, err);
    }
    INGOT_TRY(select_along(&affine->codes, parts, parts->permutation, err));
    INGOT_TRY(select_along(&affine->scales, parts, parts->axis_indices, err));
    INGOT_TRY(select_along(&affine->zero_points, parts, parts->axis_indices, err));
    return ingot_affine_from_parts(affine, out, err);
}

static ingot_status open_linear(const ingot_quantized_parts *parts, ingot_tensor **out, ingot_error *err) {
    const ingot_component_encoding *encoding = parts->encoding;
    if (encoding->packing != INGOT_PACKING_LINEAR) {
        return ingot_fail(err, INGOT_ERR_BAD_ENCODING, "format '%s' takes only linear packing", encoding->format_id);
    }
    uint64_t block_shape[INGOT_MAX_RANK];
    for (size_t k = 0; k < parts->rank; k++)
        block_shape[k] = k == parts->group_axis && !parts->axis_indices ? encoding->group_size : 1;
    ingot_affine_parts affine = {.block_shape = block_shape,
                                 .scales = ingot_tensor_retain(parts->scales),
                                 .zero_points = ingot_tensor_retain(parts->zero_points),
                                 .common_zero_point =
                                     parts->codebook ? 0 : (float)(1U << (encoding->bits_per_weight - 1)),
                                 .codebook = ingot_tensor_retain(parts->codebook)};
    const ingot_status status = assemble(parts, &affine, out, err);
    ingot_affine_parts_release(&affine);
    return status;
}

const ingot_quantized_format ingot_linear_format = {INGOT_LINEAR_FORMAT, open_linear};
