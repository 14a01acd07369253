/* Decoding an affine tensor to F32. */
#include "tensor/affine/affine.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "codec/half.h"
#include "tensor/affine/code_box.h"

/* A region this large would push itself out of the cache, so it bypasses the cache. */
enum { STREAMED_VALUES = 4 << 20 };

void ingot_affine_use_fp4(ingot_affine *affine) {
    static const float magnitudes[8] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
    affine->bits = 4;
    affine->has_codebook = affine->is_fp4 = true;
    for (size_t code = 0; code < 16; code++)
        affine->codebook[code] = code < 8 ? magnitudes[code] : -magnitudes[code - 8];
}

static ingot_levels levels_of(const ingot_affine *affine) {
    if (affine->packing == INGOT_CODES_ARE_LEVELS) {
        const ingot_dtype dtype = affine->codes->dtype;
        return dtype == INGOT_DTYPE_I8        ? INGOT_LEVELS_SIGNED
               : dtype == INGOT_DTYPE_F8_E4M3 ? INGOT_LEVELS_E4M3
                                              : INGOT_LEVELS_E5M2;
    }
    return affine->is_fp4         ? INGOT_LEVELS_MIRRORED
           : affine->has_codebook ? INGOT_LEVELS_CODEBOOK
                                  : INGOT_LEVELS_UNSIGNED;
}

static void decode_run(const ingot_code_box *code_box, uint64_t row, uint64_t column, size_t count,
                       const ingot_row_groups *groups, float *dst, bool stream) {
    ingot_code_buffer buffer;
    const uint8_t *codes = ingot_code_box_codes(code_box, row, column, count, &buffer);
    code_box->kernels->unpacker->scale_codes(codes, levels_of(code_box->affine), code_box->affine->codebook, groups,
                                             dst, count, stream);
}

static void decode_rows(const ingot_code_box *code_box, uint8_t *dst, ptrdiff_t stride, bool stream) {
    for (uint64_t row = 0; row < code_box->area.rows; row++) {
        float *values = (float *)(dst + (ptrdiff_t)row * stride);
        for (uint64_t column = 0; column < code_box->area.columns; column += INGOT_LONGEST_RUN) {
            const ingot_row_groups groups = ingot_code_box_groups(code_box, row, column);
            const size_t count = ingot_min(INGOT_LONGEST_RUN, code_box->area.columns - column);
            decode_run(code_box, row, column, count, &groups, values + column, stream);
        }
    }
}

/* Each group's numbers lie in a page of their own, which is slow to reach once for each column. */
static void collect_groups(const ingot_group_values *groups, uint64_t row, ingot_band_group *out) {
    for (size_t at = row; at < groups->count; at += groups->pitch, out++) {
        __builtin_prefetch(groups->scales + at + INGOT_BAND);
        __builtin_prefetch(groups->zero_points + at + INGOT_BAND);
        memcpy(out->scales, groups->scales + at, sizeof out->scales);
        memcpy(out->zero_points, groups->zero_points + at, sizeof out->zero_points);
    }
}

static ingot_status decode_bands(ingot_reader *reader, const ingot_code_box *code_box, uint8_t *dst, ptrdiff_t stride,
                                 bool stream, ingot_error *err) {
    ingot_band_group *groups = ingot_reader_take(reader, code_box->affine->indexed_groups * sizeof *groups);
    if (!groups) return ingot_fail_memory(err);
    for (uint64_t row = 0; row < code_box->area.rows; row += INGOT_BAND) {
        collect_groups(code_box->groups, row, groups);
        const ingot_band band = {.words = code_box->stored + row * sizeof(uint32_t),
                                 .word_stride = code_box->pitch,
                                 .bits = code_box->affine->bits,
                                 .rows = ingot_min(INGOT_BAND, code_box->area.rows - row),
                                 .lead = code_box->area.column % INGOT_BAND_STEP,
                                 .columns = code_box->area.columns,
                                 .group_of_column = code_box->group_of_column,
                                 .groups = groups};
        code_box->kernels->unpacker->scale_band(&band, dst + (ptrdiff_t)row * stride, stride, stream);
    }
    return INGOT_OK;
}

/* For a group index on codes that are not their own levels. The formats allow that, but it is rare. */
static void decode_value_by_value(const ingot_code_box *code_box, uint8_t *dst, ptrdiff_t stride) {
    const ingot_group_values *groups = code_box->groups;
    const int32_t *group_of_column = code_box->group_of_column + code_box->area.column % INGOT_BAND_STEP;
    const ingot_row_groups unscaled = {.scales = &(const float){1}, .length = INGOT_LONGEST_RUN};
    for (uint64_t row = 0; row < code_box->area.rows; row++) {
        float *values = (float *)(dst + (ptrdiff_t)row * stride);
        for (uint64_t column = 0; column < code_box->area.columns; column++) {
            if (column % INGOT_LONGEST_RUN == 0) {
                decode_run(code_box, row, column, ingot_min(INGOT_LONGEST_RUN, code_box->area.columns - column),
                           &unscaled, values + column, false);
            }
            const size_t at = (size_t)group_of_column[column] * groups->pitch + row;
            ingot_store_f32(values + column,
                            (ingot_load_f32(values + column) - groups->zero_points[at]) * groups->scales[at]);
        }
    }
}

/* Which NaN an operation gives depends on the CPU and on operand order. */
static void fix_nans(ingot_box box, uint8_t *dst, ptrdiff_t stride) {
    for (uint64_t row = 0; row < box.rows; row++) {
        uint8_t *value = dst + (ptrdiff_t)row * stride;
        for (uint64_t column = 0; column < box.columns; column++, value += sizeof(float)) {
            if (isnan(ingot_load_f32(value))) ingot_store_u32(value, F32_NAN_BITS);
        }
    }
}

static ingot_status decode_box(ingot_reader *reader, const ingot_code_box *code_box, const void *context, uint8_t *dst,
                               ptrdiff_t stride, ingot_error *err) {
    const bool stream = *(const bool *)context;
    if (!code_box->group_of_column) {
        decode_rows(code_box, dst, stride, stream);
    } else if (!code_box->is_in_bands) {
        decode_value_by_value(code_box, dst, stride);
    } else {
        INGOT_TRY(decode_bands(reader, code_box, dst, stride, stream, err));
    }
    if (stream) code_box->kernels->unpacker->end_streaming();
    /* Only E5M2 has an infinite level, which a zero scale makes NaN. */
    if (!code_box->groups->are_finite || levels_of(code_box->affine) == INGOT_LEVELS_E5M2)
        fix_nans(code_box->area, dst, stride);
    return INGOT_OK;
}

static ingot_status read_affine(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                const ingot_target *target, ingot_error *err) {
    const bool stream =
        ingot_shape_product(region->extent, tensor->rank) >= STREAMED_VALUES && target->strides[tensor->rank - 1] == 1;
    return ingot_read_by_code_boxes(reader, tensor, tensor->state, region, target,
                                    ingot_is_read_in_bands(tensor->state), decode_box, &stream, err);
}

static const ingot_tensor_kind affine_kind = {.read = read_affine};

const ingot_affine *ingot_affine_of(const ingot_tensor *tensor) {
    return tensor->kind == &affine_kind ? tensor->state : NULL;
}

static ingot_status check_group_index(ingot_reader *reader, ingot_affine *affine, ingot_error *err) {
    enum { STEP = 1 << 16 };
    bool is_in_order = true;
    for (uint64_t first = 0; first < affine->columns; first += STEP) {
        const uint64_t count = ingot_min(STEP, affine->columns - first);
        int32_t *index;
        reader->used = 0;
        INGOT_TRY(ingot_read_group_index(reader, affine, first, count, &index, err));
        for (uint64_t k = 0; is_in_order && k < count; k++)
            is_in_order = first + k - (uint64_t)index[k] * affine->group_columns < affine->group_columns;
    }
    if (is_in_order) affine->group_index = NULL;
    return INGOT_OK;
}

/* Reading a panel takes a call for each stored row, and writing it a dearer one for each of its own rows. This balances
 * the two. */
static uint64_t panel_rows_of(const ingot_affine *affine) {
    if (affine->codes->panel_rows == 0) return affine->group_index ? 4 * INGOT_BAND : 0;
    return affine->packing == INGOT_CODES_ALONG_ROW ? 256 : 512;
}

static ingot_status make_tensor(const ingot_affine *state, const uint64_t *shape, size_t rank, ingot_tensor **out,
                                ingot_error *err) {
    ingot_tensor *const inputs[] = {state->codes, state->scales, state->zero_points, state->biases, state->group_index};
    const ingot_tensor_recipe recipe = {&affine_kind, INGOT_DTYPE_F32,        shape,        rank,
                                        inputs,       INGOT_COUNT_OF(inputs), sizeof *state};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    *(ingot_affine *)(*out)->state = *state;
    (*out)->panel_rows = panel_rows_of(state);
    return INGOT_OK;
}

static ingot_status make_indexed_tensor(ingot_affine state, const uint64_t *shape, size_t rank, ingot_tensor **out,
                                        ingot_error *err) {
    ingot_tensor *const zero_points = state.zero_points;
    INGOT_TRY(ingot_tensor_transpose(state.scales, 0, 1, &state.scales, err));
    ingot_status status = zero_points ? ingot_tensor_transpose(zero_points, 0, 1, &state.zero_points, err) : INGOT_OK;
    if (status == INGOT_OK) status = make_tensor(&state, shape, rank, out, err);
    ingot_tensor_release(state.scales);
    ingot_tensor_release(state.zero_points);
    return status;
}

ingot_status ingot_affine_new(const ingot_affine *affine, const uint64_t *shape, size_t rank, ingot_tensor **out,
                              ingot_error *err) {
    *out = NULL;
    ingot_affine state = *affine;
    state.group_rows = ingot_max(state.group_rows, 1);
    if (state.group_columns == 0 || state.group_columns > state.columns) state.group_columns = state.columns;
    if (state.group_index) {
        state.indexed_groups = state.scales->shape[1];
        ingot_reader reader = {0};
        const ingot_status status = check_group_index(&reader, &state, err);
        ingot_reader_free(&reader);
        INGOT_TRY(status);
    }
    return state.group_index ? make_indexed_tensor(state, shape, rank, out, err)
                             : make_tensor(&state, shape, rank, out, err);
}
