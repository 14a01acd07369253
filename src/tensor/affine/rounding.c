#include "tensor/affine/rounding.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "tensor/affine/steps.h"

/* Above this, the value that a code stands for could overflow. */
#define LARGEST_MAGNITUDE 3e38F

ingot_box ingot_strip_size(const ingot_tensor *matrix, uint64_t columns, uint64_t block_rows, uint64_t block_columns) {
    enum { CACHED_VALUES = 1 << 15 };
    const uint64_t tall = ingot_round_up(ingot_max(matrix->panel_rows, 1), block_rows);
    const uint64_t values = tall > 1 ? INGOT_PANEL_ELEMENTS : CACHED_VALUES;
    const uint64_t width = ingot_min(ingot_round_up(ingot_max(values / tall, 1), block_columns), columns);
    return (ingot_box){.rows = ingot_max(values / width / block_rows, 1) * block_rows, .columns = width};
}

ingot_status ingot_read_strip(ingot_reader *reader, const ingot_tensor *matrix, ingot_box box, float **out,
                              ingot_error *err) {
    const size_t count = box.rows * box.columns;
    *out = ingot_reader_take(reader, (count + INGOT_UNPACK_STEP) * sizeof(float));
    if (!*out) return ingot_fail_memory(err);
    memset(*out + count, 0, INGOT_UNPACK_STEP * sizeof(float));
    const ingot_region region = {{box.row, box.column}, {box.rows, box.columns}};
    const ingot_target target = {INGOT_DTYPE_F32, (uint8_t *)*out, .strides = {(int64_t)box.columns, 1}};
    return ingot_read_region(reader, matrix, &region, &target, err);
}

typedef struct {
    ingot_rounding rounding;
    bool makes_codes;
    uint64_t unit_rows, unit_columns; /* The box of the matrix that one element of the tensor comes from. */
} rounded_state;

/* One read of such a tensor. */
typedef struct {
    ingot_reader *reader;
    const ingot_rounding *rounding;
    ingot_code_set codes;
    float global_scale;
    ingot_error *err;
} job;

/* Whole blocks of the matrix, and a grid with a number for each. */
typedef struct {
    ingot_box box;
    float *values;
    uint64_t grid_columns, blocks;
    float *scales;
    uint8_t *stored_scales;
} strip;

static ingot_status refuse_value(const strip *s, ingot_error *err) {
    size_t i = 0;
    while (fabsf(s->values[i]) <= LARGEST_MAGNITUDE) i++;
    const bool is_finite = isfinite(s->values[i]);
    return ingot_fail(err, is_finite ? INGOT_ERR_OUT_OF_RANGE : INGOT_ERR_NOT_FINITE,
                      "row %" PRIu64 ", column %" PRIu64 ": %g is %s, so it cannot be quantized",
                      s->box.row + i / s->box.columns, s->box.column + i % s->box.columns, (double)s->values[i],
                      is_finite ? "too large" : "not finite");
}

/* Leaves each block's largest magnitude in the place of its scale. */
static ingot_status find_peaks(const job *j, strip *s) {
    int32_t *peaks = ingot_reader_take(j->reader, s->blocks * sizeof *peaks);
    if (!peaks) return ingot_fail_memory(j->err);
    memset(peaks, 0, s->blocks * sizeof *peaks);
    for (uint64_t row = 0; row < s->box.rows; row++) {
        j->codes.kernels->packer->raise_peaks(s->values + row * s->box.columns, s->box.columns,
                                              j->rounding->block_columns,
                                              peaks + row / j->rounding->block_rows * s->grid_columns);
    }
    int32_t highest = 0;
    for (size_t i = 0; i < s->blocks; i++) highest = peaks[i] > highest ? peaks[i] : highest;
    memcpy(s->scales, peaks, s->blocks * sizeof *peaks);
    return (uint32_t)highest <= ingot_bits_of_f32(LARGEST_MAGNITUDE) ? INGOT_OK : refuse_value(s, j->err);
}

static ingot_status fit_scales(const job *j, strip *s) {
    const ingot_dtype dtype = j->rounding->scale_dtype;
    s->scales = ingot_reader_take(j->reader, s->blocks * sizeof(float));
    s->stored_scales = ingot_reader_take(j->reader, ingot_dtype_bytes_of(dtype, s->blocks));
    if (!s->scales || !s->stored_scales) return ingot_fail_memory(j->err);
    INGOT_TRY(find_peaks(j, s));
    ingot_fit_to_peaks(&j->codes, s->blocks, (ingot_block_numbers){dtype, s->stored_scales, s->scales},
                       j->global_scale);
    return INGOT_OK;
}

static ingot_status make_codes(const job *j, const strip *s, uint8_t **out) {
    const ingot_rounding *r = j->rounding;
    for (uint64_t row = 0; row < s->box.rows; row++) {
        const ingot_row_groups groups = {s->scales + row / r->block_rows * s->grid_columns, .length = r->block_columns};
        ingot_round_to_nearest(&j->codes, &groups, s->values + row * s->box.columns, s->box.columns);
    }
    const size_t count = s->box.rows * s->box.columns;
    *out = ingot_reader_take(j->reader, ingot_dtype_bytes_of(r->code_dtype, count));
    if (!*out) return ingot_fail_memory(j->err);
    ingot_pack_codes(&j->codes, s->values, count, *out);
    return INGOT_OK;
}

/* Copies what the region has of the elements that a box of the matrix became. */
static void fill_target(const rounded_state *state, ingot_box box, const uint8_t *elements, const ingot_region *region,
                        ingot_target target) {
    const uint64_t start[2] = {box.row / state->unit_rows, box.column / state->unit_columns};
    const uint64_t extent[2] = {ingot_ceil_div(box.rows, state->unit_rows),
                                ingot_ceil_div(box.columns, state->unit_columns)};
    const int64_t strides[2] = {(int64_t)extent[1], 1};
    uint64_t shared[2];
    int64_t offset = 0;
    for (size_t k = 0; k < 2; k++) {
        const uint64_t first = ingot_max(start[k], region->start[k]);
        shared[k] = ingot_min(start[k] + extent[k], region->start[k] + region->extent[k]) - first;
        offset += (int64_t)(first - start[k]) * strides[k];
        target.offset += (int64_t)(first - region->start[k]) * target.strides[k];
    }
    ingot_target_fill(&target, shared, 2, elements, offset, strides);
}

static ingot_status round_strip(const job *j, const rounded_state *state, ingot_box box, const ingot_region *region,
                                const ingot_target *target) {
    strip s = {.box = box, .grid_columns = ingot_ceil_div(box.columns, j->rounding->block_columns)};
    s.blocks = ingot_ceil_div(box.rows, j->rounding->block_rows) * s.grid_columns;
    INGOT_TRY(ingot_read_strip(j->reader, j->rounding->matrix, box, &s.values, j->err));
    INGOT_TRY(fit_scales(j, &s));
    uint8_t *elements = s.stored_scales;
    if (state->makes_codes) INGOT_TRY(make_codes(j, &s, &elements));
    fill_target(state, box, elements, region, *target);
    return INGOT_OK;
}

static ingot_status round_region(const job *j, const rounded_state *state, const ingot_region *region,
                                 const ingot_target *target) {
    const ingot_rounding *r = j->rounding;
    const uint64_t block[2] = {r->block_rows, r->block_columns}, unit[2] = {state->unit_rows, state->unit_columns};
    uint64_t first[2], end[2];
    for (size_t k = 0; k < 2; k++) {
        first[k] = region->start[k] * unit[k] / block[k] * block[k];
        end[k] =
            ingot_min(ingot_round_up((region->start[k] + region->extent[k]) * unit[k], block[k]), r->matrix->shape[k]);
    }
    const ingot_box size = ingot_strip_size(r->matrix, end[1] - first[1], block[0], block[1]);
    const size_t used = j->reader->used;
    for (uint64_t row = first[0]; row < end[0]; row += size.rows) {
        for (uint64_t column = first[1]; column < end[1]; column += size.columns) {
            const ingot_box box = {row, ingot_min(size.rows, end[0] - row), column,
                                   ingot_min(size.columns, end[1] - column)};
            INGOT_TRY(round_strip(j, state, box, region, target));
            j->reader->used = used;
        }
    }
    return INGOT_OK;
}

static ingot_code_set code_set_of(const ingot_rounding *rounding) {
    const bool is_nf4 = rounding->code_dtype == INGOT_DTYPE_U4;
    ingot_code_set codes = {.dtype = rounding->code_dtype, .has_limits = is_nf4, .dead_zone = -1, .top = rounding->top};
    for (size_t k = 0; is_nf4 && k < INGOT_COUNT_OF(codes.limits); k++)
        codes.limits[k] = (ingot_nf4_levels[k] + ingot_nf4_levels[k + 1]) / 2;
    if (is_nf4) codes.packing = INGOT_PACK_NF4_HIGH_FIRST;
    if (codes.dtype == INGOT_DTYPE_I4) codes.packing = INGOT_PACK_RAISED_BY_8;
    return codes;
}

static ingot_status read_rounded(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                 const ingot_target *target, ingot_error *err) {
    const rounded_state *state = tensor->state;
    job j = {reader, &state->rounding, .global_scale = 1, .err = err};
    const ingot_tensor *global = state->rounding.global_scale;
    if (global) INGOT_TRY(ingot_read_run(reader, global, 0, 1, INGOT_DTYPE_F32, (uint8_t *)&j.global_scale, 0, err));
    const ingot_float_mode mode = ingot_float_mode_enter();
    j.codes = code_set_of(j.rounding);
    ingot_status status = ingot_codecs_active(&j.codes.kernels, err);
    if (status == INGOT_OK) status = round_region(&j, state, region, target);
    ingot_float_mode_leave(mode);
    return status;
}

static const ingot_tensor_kind rounded_kind = {.read = read_rounded};

static ingot_status rounded_new(const rounded_state *state, ingot_dtype dtype, ingot_tensor **out, ingot_error *err) {
    const ingot_rounding *r = &state->rounding;
    const uint64_t shape[2] = {ingot_ceil_div(r->matrix->shape[0], state->unit_rows),
                               ingot_ceil_div(r->matrix->shape[1], state->unit_columns)};
    ingot_tensor *const inputs[] = {r->matrix, r->global_scale};
    INGOT_TRY(
        ingot_tensor_new(&(ingot_tensor_recipe){&rounded_kind, dtype, shape, 2, inputs, 2, sizeof *state}, out, err));
    *(rounded_state *)(*out)->state = *state;
    /* A panel that cuts through blocks would have to read all of each. */
    const uint64_t narrowest = ingot_round_up(r->block_columns, INGOT_LARGEST_BLOCK);
    const uint64_t rows = ingot_strip_size(r->matrix, narrowest, r->block_rows, narrowest).rows;
    const uint64_t tall = ingot_min(ingot_round_up(ingot_max(r->matrix->panel_rows, 1), r->block_rows), rows);
    (*out)->panel_rows = tall / state->unit_rows > 1 ? tall / state->unit_rows : 0;
    return INGOT_OK;
}

ingot_status ingot_rounded_codes_new(const ingot_rounding *rounding, ingot_dtype dtype, ingot_tensor **out,
                                     ingot_error *err) {
    const uint64_t per_unit = ingot_dtype_bit_width(dtype) / ingot_dtype_bit_width(rounding->code_dtype);
    return rounded_new(&(rounded_state){*rounding, true, 1, per_unit}, dtype, out, err);
}

ingot_status ingot_rounded_scales_new(const ingot_rounding *rounding, ingot_tensor **out, ingot_error *err) {
    return rounded_new(&(rounded_state){*rounding, false, rounding->block_rows, rounding->block_columns},
                       rounding->scale_dtype, out, err);
}
