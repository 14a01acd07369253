#include "tensor/affine/parts.h"

#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "tensor/affine/affine.h"
#include "tensor/kinds.h"

ingot_cut ingot_simplest_cut(const uint64_t *shape, const uint64_t *block_shape, size_t rank) {
    ingot_cut cut = {.rank = rank == 1, .shape = {1}, .block = {1}};
    for (size_t k = 0; k < rank; k++) {
        const uint64_t extent = shape[k], block = ingot_min(block_shape[k], extent);
        const size_t last = cut.rank - 1;
        const bool may_join = cut.rank > 0 && cut.rank + (rank - k) > 2;
        if (may_join && (block == extent || cut.shape[last] == 1 || (cut.block[last] == 1 && extent % block == 0))) {
            cut.shape[last] *= extent;
            cut.block[last] *= block;
        } else {
            cut.shape[cut.rank] = extent;
            cut.block[cut.rank++] = block;
        }
    }
    for (size_t k = 0; k < cut.rank; k++) cut.grid[k] = ingot_ceil_div(cut.shape[k], ingot_max(cut.block[k], 1));
    return cut;
}

/* In shorter groups, the general decoder is the faster. */
enum { SHORTEST_GROUP = 16 };

static bool suits_kernels(const ingot_affine_parts *parts, const ingot_cut *cut) {
    const unsigned bits = parts->bits;
    const bool has_kernel = parts->levels ? bits == 2 || bits == 4 : bits != 1 && bits != 7;
    const bool rows_are_bytes = cut->shape[0] == 1 || cut->shape[1] % 8 * bits % 8 == 0;
    return has_kernel && cut->rank == 2 && rows_are_bytes && cut->block[1] >= SHORTEST_GROUP;
}

/* The first values of a tensor, as a matrix. NULL stays NULL. */
static ingot_status as_matrix(ingot_tensor *tensor, const uint64_t shape[2], ingot_tensor **out, ingot_error *err) {
    if (!tensor) return INGOT_OK;
    ingot_tensor *view;
    INGOT_TRY(ingot_tensor_reshape(tensor, &tensor->elements, 1, out, err));
    INGOT_TRY(ingot_tensor_replace(out, &view, ingot_tensor_slice(*out, 0, 0, shape[0] * shape[1], 1, &view, err)));
    return ingot_tensor_replace(out, &view, ingot_tensor_reshape(*out, shape, 2, &view, err));
}

/* The caller releases the tensors of `affine`, whatever the result. */
static ingot_status make_affine(const ingot_affine_parts *parts, const ingot_cut *cut, ingot_affine *affine,
                                ingot_tensor **out, ingot_error *err) {
    const uint64_t row_bytes = cut->shape[1] / 8 * parts->bits + ingot_ceil_div(cut->shape[1] % 8 * parts->bits, 8);
    INGOT_TRY(as_matrix(parts->bit_string, (const uint64_t[]){cut->shape[0], row_bytes}, &affine->codes, err));
    INGOT_TRY(as_matrix(parts->scales, cut->grid, &affine->scales, err));
    INGOT_TRY(as_matrix(parts->zero_points, cut->grid, &affine->zero_points, err));
    INGOT_TRY(ingot_affine_new(affine, cut->shape, 2, out, err));
    ingot_tensor *shaped;
    return ingot_tensor_replace(out, &shaped,
                                ingot_tensor_reshape(*out, parts->codes->shape, parts->codes->rank, &shaped, err));
}

ingot_status ingot_affine_from_parts(const ingot_affine_parts *parts, ingot_tensor **out, ingot_error *err) {
    if (!parts->bit_string || parts->codes->elements == 0) return ingot_general_affine_new(parts, out, err);
    const ingot_cut cut = ingot_simplest_cut(parts->codes->shape, parts->block_shape, parts->codes->rank);
    if (!suits_kernels(parts, &cut)) return ingot_general_affine_new(parts, out, err);
    ingot_affine affine = {.rows = cut.shape[0],
                           .columns = cut.shape[1],
                           .packing = INGOT_CODES_ALONG_ROW,
                           .bits = parts->bits,
                           .has_codebook = parts->levels,
                           .group_rows = cut.block[0],
                           .group_columns = cut.block[1],
                           .zero_point = parts->zero_points ? 0 : parts->common_zero_point};
    if (parts->levels) memcpy(affine.codebook, parts->levels, sizeof affine.codebook);
    const ingot_status status = make_affine(parts, &cut, &affine, out, err);
    ingot_tensor_release(affine.codes);
    ingot_tensor_release(affine.scales);
    ingot_tensor_release(affine.zero_points);
    return status;
}

void ingot_affine_parts_release(const ingot_affine_parts *parts) {
    ingot_tensor_release(parts->codes);
    ingot_tensor_release(parts->scales);
    ingot_tensor_release(parts->zero_points);
    ingot_tensor_release(parts->codebook);
    ingot_tensor_release(parts->bit_string);
}
