#include "tensor/low_rank.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "codec/product.h"

enum {
    PANEL_ROWS = 32,        /* `right` is read again for each panel, which costs little beside this many rows. */
    STRIP_VALUES = 1 << 15, /* As F32 this many stay in the second-level cache between being read and being used. */
};

/* The region's values, at `values`, as rows that are `stride` values apart. */
typedef ingot_status (*matrix_maker)(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                     float *values, ptrdiff_t stride, ingot_error *err);

/* Cuts a region into matrices of a panel at most, whose rows are dense. */
static ingot_status read_matrices(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                  const ingot_target *target, matrix_maker make, ingot_error *err) {
    const size_t last = tensor->rank - 1;
    size_t outermost = 0;
    while (outermost < last && region->extent[outermost] == 1) outermost++;
    if (outermost < last - 1 || ingot_shape_product(region->extent, tensor->rank) > INGOT_PANEL_ELEMENTS)
        return ingot_read_halves(reader, tensor, region, target, outermost, err);
    if (target->strides[last] != 1 || (uintptr_t)target->data % sizeof(float) != 0) {
        void *values;
        INGOT_TRY(ingot_read_to_scratch(reader, tensor, region, INGOT_DTYPE_F32, &values, err));
        int64_t strides[INGOT_MAX_RANK];
        ingot_row_major_strides(region->extent, tensor->rank, strides);
        ingot_target_fill(target, region->extent, tensor->rank, values, 0, strides);
        return INGOT_OK;
    }
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status =
        make(reader, tensor, region, (float *)target->data + target->offset, target->strides[last - 1], err);
    ingot_float_mode_leave(mode);
    return status;
}

static ingot_status read_rows(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                              float *values, ptrdiff_t stride, ingot_error *err) {
    ingot_target target;
    ingot_target_dense(&target, INGOT_DTYPE_F32, values, region->extent, tensor->rank);
    target.strides[tensor->rank - 2] = stride;
    return ingot_read_region(reader, tensor, region, &target, err);
}

static ingot_region with_range(ingot_region region, size_t axis, uint64_t start, uint64_t extent) {
    region.start[axis] = start;
    region.extent[axis] = extent;
    return region;
}

static uint64_t rows_in_strip(const ingot_tensor *tensor, uint64_t columns) {
    enum { KERNEL_ROWS = 4 };
    return ingot_max(ingot_round_up(ingot_ceil_div(STRIP_VALUES, columns), KERNEL_ROWS), tensor->panel_rows);
}

/* ---- Sums */

static ingot_status make_sum(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                             float *values, ptrdiff_t stride, ingot_error *err) {
    const ingot_tensor *base = tensor->inputs[0], *left = tensor->inputs[1], *right = tensor->inputs[2];
    const size_t across = tensor->rank - 1, down = across - 1;
    const uint64_t depth = left->shape[across], rows = region->extent[down], columns = region->extent[across];
    const ingot_codec_set *kernels;
    INGOT_TRY(ingot_codecs_active(&kernels, err));

    /* One more cache line keeps rows that are a power of two long from pushing each other out of the cache. */
    const size_t right_stride = ingot_round_up(columns, INGOT_PRODUCT_STEP) + INGOT_ALIGNMENT / sizeof(float);
    float *rights = ingot_reader_take(reader, depth * right_stride * sizeof(float));
    if (!rights) return ingot_fail_memory(err);
    for (size_t k = 0; k < depth; k++)
        memset(rights + k * right_stride + columns, 0, (right_stride - columns) * sizeof(float));
    const ingot_region of_right = with_range(*region, down, 0, depth), of_left = with_range(*region, across, 0, depth);
    INGOT_TRY(read_rows(reader, right, &of_right, rights, (ptrdiff_t)right_stride, err));
    void *lefts;
    INGOT_TRY(ingot_read_to_scratch(reader, left, &of_left, INGOT_DTYPE_F32, &lefts, err));

    ingot_product product = {lefts, rights, 0, depth, columns, right_stride, *(const float *)tensor->state};
    for (uint64_t done = 0; done < rows; done += product.rows) {
        product.rows = ingot_min(rows_in_strip(base, columns), rows - done);
        product.left = (const float *)lefts + done * depth;
        const ingot_region strip = with_range(*region, down, region->start[down] + done, product.rows);
        float *sums = values + (ptrdiff_t)done * stride;
        INGOT_TRY(read_rows(reader, base, &strip, sums, stride, err));
        kernels->multiplier->add_product(&product, sums, stride);
    }
    return INGOT_OK;
}

static ingot_status read_sum(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                             const ingot_target *target, ingot_error *err) {
    const uint64_t depth = tensor->inputs[1]->shape[tensor->rank - 1];
    for (size_t axis = tensor->rank - 2; axis < tensor->rank; axis++) {
        if (region->extent[axis] > INGOT_LARGEST_BLOCK && region->extent[axis] > INGOT_PANEL_ELEMENTS / depth)
            return ingot_read_halves(reader, tensor, region, target, axis, err);
    }
    return read_matrices(reader, tensor, region, target, make_sum, err);
}

static const ingot_tensor_kind sum_kind = {.read = read_sum};

ingot_status ingot_low_rank_sum_new(ingot_tensor *base, ingot_tensor *left, ingot_tensor *right, float scale,
                                    ingot_tensor **out, ingot_error *err) {
    ingot_tensor *const inputs[] = {base, left, right};
    const ingot_tensor_recipe recipe = {&sum_kind, INGOT_DTYPE_F32, base->shape, base->rank, inputs, 3, sizeof scale};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    *(float *)(*out)->state = scale;
    (*out)->panel_rows = ingot_max(base->panel_rows, PANEL_ROWS);
    return INGOT_OK;
}

/* ---- New lengths */

typedef struct {
    size_t axis;
    /* The columns' factors need the whole matrix, so the first thread to have them leaves them here. */
    _Atomic(float *) column_factors;
} renormed;

/* In a fixed number of partial sums, which the compiler can keep in vectors without changing the result. */
static double sum_of_squares(const float *values, size_t count) {
    enum { PARTS = 8 };
    double parts[PARTS] = {0}, total = 0;
    size_t i = 0;
    for (; i + PARTS <= count; i += PARTS) {
        for (size_t k = 0; k < PARTS; k++) parts[k] += (double)values[i + k] * values[i + k];
    }
    for (; i < count; i++) total += (double)values[i] * values[i];
    for (size_t k = 0; k < PARTS; k++) total += parts[k];
    return total;
}

/* Adds the squares of whole rows, from `first`, to `squares`: one for each of those rows, or for each column. */
static ingot_status measure(ingot_reader *reader, const ingot_tensor *measured, size_t axis, uint64_t first,
                            uint64_t rows, double *squares, ingot_error *err) {
    const uint64_t columns = measured->shape[1], step = rows_in_strip(measured, columns);
    float *values = ingot_reader_take(reader, ingot_min(step, rows) * columns * sizeof *values);
    if (!values) return ingot_fail_memory(err);
    for (uint64_t done = 0; done < rows; done += step) {
        const ingot_region strip = {{first + done, 0}, {ingot_min(step, rows - done), columns}};
        INGOT_TRY(read_rows(reader, measured, &strip, values, (ptrdiff_t)columns, err));
        for (uint64_t i = 0; i < strip.extent[0]; i++) {
            const float *row = values + i * columns;
            if (axis == 0) squares[done + i] = sum_of_squares(row, columns);
            for (uint64_t j = 0; axis == 1 && j < columns; j++) squares[j] += (double)row[j] * row[j];
        }
    }
    return INGOT_OK;
}

/* `known` is NULL, or holds the whole rows that are to be measured. */
static ingot_status find_factors(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                                 const float *known, ptrdiff_t stride, float *factors, ingot_error *err) {
    const size_t axis = ((const renormed *)tensor->state)->axis;
    double *squares = ingot_reader_take(reader, count * sizeof *squares);
    if (!squares) return ingot_fail_memory(err);
    for (uint64_t i = 0; i < count; i++)
        squares[i] = known ? sum_of_squares(known + (ptrdiff_t)i * stride, tensor->shape[1]) : 0;
    if (!known)
        INGOT_TRY(measure(reader, tensor->inputs[1], axis, first, axis ? tensor->shape[0] : count, squares, err));
    INGOT_TRY(ingot_read_run(reader, tensor->inputs[2], first, count, INGOT_DTYPE_F32, (uint8_t *)factors, 0, err));
    for (uint64_t i = 0; i < count; i++) factors[i] = squares[i] == 0 ? 0 : (float)(factors[i] / sqrt(squares[i]));
    return INGOT_OK;
}

static ingot_status find_column_factors(ingot_reader *reader, const ingot_tensor *tensor, const float **out,
                                        ingot_error *err) {
    renormed *state = tensor->state;
    if ((*out = atomic_load(&state->column_factors))) return INGOT_OK;
    float *factors = malloc(tensor->shape[1] * sizeof *factors), *none = NULL;
    if (!factors) return ingot_fail_memory(err);
    const ingot_status status = find_factors(reader, tensor, 0, tensor->shape[1], NULL, 0, factors, err);
    if (status != INGOT_OK || !atomic_compare_exchange_strong(&state->column_factors, &none, factors)) free(factors);
    *out = atomic_load(&state->column_factors); /* NOLINT(clang-analyzer-unix.Malloc): the state owns them. */
    return status;
}

static ingot_status make_renormed(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                  float *values, ptrdiff_t stride, ingot_error *err) {
    const uint64_t rows = region->extent[0], columns = region->extent[1];
    INGOT_TRY(read_rows(reader, tensor->inputs[0], region, values, stride, err));
    if (((const renormed *)tensor->state)->axis == 1) {
        const float *factors;
        INGOT_TRY(find_column_factors(reader, tensor, &factors, err));
        for (uint64_t i = 0; i < rows; i++, values += stride) {
            for (uint64_t j = 0; j < columns; j++) values[j] *= factors[region->start[1] + j];
        }
        return INGOT_OK;
    }
    float *factors = ingot_reader_take(reader, rows * sizeof *factors);
    if (!factors) return ingot_fail_memory(err);
    const bool has_rows = tensor->inputs[0] == tensor->inputs[1] && columns == tensor->shape[1];
    INGOT_TRY(find_factors(reader, tensor, region->start[0], rows, has_rows ? values : NULL, stride, factors, err));
    for (uint64_t i = 0; i < rows; i++, values += stride) {
        for (uint64_t j = 0; j < columns; j++) values[j] *= factors[i];
    }
    return INGOT_OK;
}

static ingot_status read_renormed(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                  const ingot_target *target, ingot_error *err) {
    return read_matrices(reader, tensor, region, target, make_renormed, err);
}

static void destroy_renormed(ingot_tensor *tensor) { free(atomic_load(&((renormed *)tensor->state)->column_factors)); }

static const ingot_tensor_kind renormed_kind = {.read = read_renormed, .destroy = destroy_renormed};

ingot_status ingot_renormed_new(ingot_tensor *values, ingot_tensor *measured, ingot_tensor *magnitudes, size_t axis,
                                ingot_tensor **out, ingot_error *err) {
    ingot_tensor *const inputs[] = {values, measured, magnitudes};
    const ingot_tensor_recipe recipe = {&renormed_kind, INGOT_DTYPE_F32, values->shape, 2, inputs, 3, sizeof(renormed)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    ((renormed *)(*out)->state)->axis = axis;
    return INGOT_OK;
}
