#include <stdlib.h>
#include <string.h>

#include "checkpoint/scheme.h"
#include "tensor/kinds.h"

enum { MX_GROUP = 32 };

/* The rows and columns of each matrix's scales, whichever axes of one extent their shape leaves out or adds. */
static bool find_grid(const ingot_tensor *codes, const ingot_tensor *scales, uint64_t grid[2]) {
    const size_t lead = codes->rank - 2;
    if (scales->rank < lead || !ingot_same_shape(scales->shape, lead, codes->shape, lead)) return false;
    const uint64_t *rest = scales->shape + lead;
    const size_t rank = scales->rank - lead;
    grid[0] = rank > 0 ? rest[0] : 1;
    grid[1] = rank > 1 ? rest[rank / 2] : 1;
    return rank <= 2 || (rank == 4 && rest[1] == 1 && rest[3] == 1);
}

/* The block that a grid stands for: the whole matrix, a row, a column, or else the scheme's own. */
static bool find_block(const uint64_t shape[2], const uint64_t grid[2], const uint64_t usual[2], uint64_t block[2]) {
    const uint64_t blocks[][2] = {{usual[0], usual[1]}, {shape[0], shape[1]}, {1, shape[1]}, {shape[0], 1}};
    for (size_t i = usual[0] == 0; i < INGOT_COUNT_OF(blocks); i++) {
        memcpy(block, blocks[i], sizeof blocks[i]);
        if (ingot_ceil_div(shape[0], block[0]) == grid[0] && ingot_ceil_div(shape[1], block[1]) == grid[1]) return true;
    }
    return false;
}

static ingot_status fail_scales(const ingot_scaled_bytes *how, const ingot_affine *w, ingot_error *err) {
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "component '%s' has shape %s, which does not fit a weight of shape %s",
                   how->scale_suffix + 1, ingot_format_shape(w->scales->shape, w->scales->rank).text,
                   ingot_format_shape(w->codes->shape, w->codes->rank).text);
    if (how->block[0] == 0) return status;
    return ingot_in("with blocks", ingot_format_shape(how->block, 2).text, status, err);
}

/* For matrices that each end in a short block, so that they are not one tall matrix. */
static ingot_status decode_ragged_stack(ingot_stored_module *module, const ingot_affine *w, const uint64_t grid[2],
                                        const uint64_t *shape, size_t rank, ingot_tensor **out, ingot_error *err) {
    const uint64_t rows = shape[rank - 2], count = w->rows / rows;
    ingot_tensor **matrices = calloc(count, sizeof *matrices);
    uint64_t *offsets = calloc(count, 2 * sizeof *offsets);
    ingot_status status = matrices && offsets ? INGOT_OK : ingot_fail_memory(err);
    size_t made = 0;
    for (; status == INGOT_OK && made < count; made++) {
        ingot_affine one = *w;
        one.rows = rows;
        one.scales = NULL;
        offsets[2 * made] = made * rows;
        status = ingot_tensor_slice(w->codes, 0, made * rows, rows, 1, &one.codes, err);
        if (status == INGOT_OK) status = ingot_tensor_slice(w->scales, 0, made * grid[0], grid[0], 1, &one.scales, err);
        if (status == INGOT_OK) status = ingot_affine_new(&one, shape + rank - 2, 2, &matrices[made], err);
        ingot_tensor_release(one.codes);
        ingot_tensor_release(one.scales);
    }
    ingot_tensor **tall = ingot_module_slot(module);
    if (status == INGOT_OK) status = ingot_composite_new(w->codes->shape, 2, matrices, offsets, count, tall, err);
    while (made > 0) ingot_tensor_release(matrices[--made]);
    free(matrices);
    free(offsets);
    INGOT_TRY(status);
    *out = *tall;
    return ingot_module_reshape_as(module, out, shape, rank, err);
}

ingot_status ingot_module_decode_bytes(ingot_stored_module *module, const ingot_scaled_bytes *how, ingot_tensor **out,
                                       ingot_error *err) {
    ingot_affine w = {
        .packing = INGOT_CODES_ARE_LEVELS, .bits = 8, .factor_use = how->factor_use, .factor = how->factor};
    INGOT_TRY(ingot_module_take(module, module->weight_suffix, (ingot_form){how->dtypes, .rank = INGOT_ANY_RANK},
                                &w.codes, err));
    INGOT_TRY(ingot_module_take(module, how->scale_suffix,
                                (ingot_form){INGOT_FLOATS " F8_E8M0 U8", .rank = INGOT_ANY_RANK}, &w.scales, err));
    const uint64_t *shape = w.codes->shape;
    const size_t rank = w.codes->rank;
    const ingot_box whole = ingot_tensor_box(w.codes);
    w.rows = whole.rows;
    w.columns = whole.columns;
    const bool are_exponents = ingot_dtype_bit_width(w.scales->dtype) == 8;
    uint64_t grid[2] = {1, 1}, block[2] = {w.rows, w.columns};
    if (w.scales->elements > 1) {
        const bool fits = rank >= 2 && find_grid(w.codes, w.scales, grid) &&
                          (find_block(shape + rank - 2, grid, how->block, block) ||
                           (are_exponents && find_block(shape + rank - 2, grid, (uint64_t[]){1, MX_GROUP}, block)));
        if (!fits) return fail_scales(how, &w, err);
    }
    w.group_rows = block[0];
    w.group_columns = block[1];
    const uint64_t grid_rows = w.scales->elements / grid[1];
    INGOT_TRY(are_exponents ? ingot_module_relabel(module, &w.scales, INGOT_DTYPE_F8_E8M0, grid_rows, grid[1], err)
                            : ingot_module_reshape(module, &w.scales, grid_rows, grid[1], err));
    INGOT_TRY(ingot_module_reshape(module, &w.codes, w.rows, w.columns, err));
    if (rank > 2 && w.scales->elements > 1 && shape[rank - 2] % w.group_rows != 0)
        return decode_ragged_stack(module, &w, grid, shape, rank, out, err);
    if (rank >= 2) return ingot_module_decode_as(module, &w, shape, rank, out, err);
    INGOT_TRY(ingot_module_decode(module, &w, out, err));
    return ingot_module_reshape_as(module, out, shape, rank, err);
}

ingot_status ingot_module_scale_floats(ingot_stored_module *module, const char *suffix, ingot_tensor **out,
                                       ingot_error *err) {
    ingot_tensor *weight, **scaled = ingot_module_slot(module);
    float scale;
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){INGOT_FLOATS, .rank = INGOT_ANY_RANK}, &weight, err));
    INGOT_TRY(ingot_module_take_number(module, suffix, &scale, err));
    INGOT_TRY(ingot_scaled_new(weight, scale, -0.0, scaled, err));
    *out = *scaled;
    return INGOT_OK;
}
