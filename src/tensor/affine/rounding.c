#include "tensor/affine/rounding.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "tensor/affine/weighted.h"

/* Above this, the value that a code stands for could overflow. */
#define LARGEST_MAGNITUDE 3e38F

enum { CACHED_TILE_COLUMNS = 16 * INGOT_LONGEST_GROUP };

/* The size of box in which to read `columns` columns of a matrix, in whole blocks of the given size. */
static ingot_box strip_size(const ingot_tensor *matrix, uint64_t columns, uint64_t block_rows, uint64_t block_columns) {
    enum { CACHED_VALUES = 1 << 15 };
    const uint64_t tall = ingot_round_up(ingot_max(matrix->panel_rows, 1), block_rows);
    const uint64_t values = tall > 1 ? INGOT_PANEL_ELEMENTS : CACHED_VALUES;
    const uint64_t width = ingot_min(ingot_round_up(ingot_max(values / tall, 1), block_columns), columns);
    return (ingot_box){.rows = ingot_max(values / width / block_rows, 1) * block_rows, .columns = width};
}

static ingot_status read_box(ingot_reader *reader, const ingot_tensor *matrix, ingot_box box, float *values,
                             ingot_error *err) {
    const ingot_region region = {{box.row, box.column}, {box.rows, box.columns}};
    const ingot_target target = {INGOT_DTYPE_F32, (uint8_t *)values, .strides = {(int64_t)box.columns, 1}};
    return ingot_read_region(reader, matrix, &region, &target, err);
}

/* The box as F32 in scratch memory, followed by zeros for the kernels that run past their end. */
static ingot_status read_strip(ingot_reader *reader, const ingot_tensor *matrix, ingot_box box, float **out,
                               ingot_error *err) {
    const size_t count = box.rows * box.columns;
    *out = ingot_reader_take(reader, (count + INGOT_UNPACK_STEP) * sizeof(float));
    if (!*out) return ingot_fail_memory(err);
    memset(*out + count, 0, INGOT_UNPACK_STEP * sizeof(float));
    return read_box(reader, matrix, box, *out, err);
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
    float *importance;        /* NULL, or damped. */
    const ingot_gains *gains; /* NULL unless codes are made with feedback. */
    ingot_error *err;
} job;

/* Whole blocks of the matrix, and a grid with a number for each. */
typedef struct {
    ingot_box box;
    float *values;
    ingot_tile tile; /* With importance, the values lie in this. */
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
    if (j->importance) {
        ingot_weigh_peaks(&j->codes, &s->tile, j->rounding->block_columns, j->importance + s->box.column, dtype,
                          j->global_scale, s->scales);
    }
    ingot_fit_to_peaks(&j->codes, s->blocks, (ingot_block_numbers){dtype, s->stored_scales, s->scales},
                       j->global_scale);
    return INGOT_OK;
}

static ingot_status make_codes(const job *j, const strip *s, uint8_t **out) {
    const ingot_rounding *r = j->rounding;
    if (j->gains) ingot_round_with_feedback(&j->codes, &s->tile, r->block_columns, s->scales, j->gains);
    for (uint64_t row = 0; !j->gains && row < s->box.rows; row++) {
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

static ingot_status read_values(const job *j, strip *s) {
    if (!j->importance) return read_strip(j->reader, j->rounding->matrix, s->box, &s->values, j->err);
    void *memory = ingot_reader_take(j->reader, ingot_tile_bytes(s->box.columns));
    if (!memory) return ingot_fail_memory(j->err);
    s->tile = ingot_tile_in(memory, j->codes.kernels, s->box.rows, s->box.columns);
    s->values = s->tile.values;
    return read_box(j->reader, j->rounding->matrix, s->box, s->values, j->err);
}

static ingot_status round_strip(const job *j, const rounded_state *state, ingot_box box, const ingot_region *region,
                                const ingot_target *target) {
    strip s = {.box = box, .grid_columns = ingot_ceil_div(box.columns, j->rounding->block_columns)};
    s.blocks = ingot_ceil_div(box.rows, j->rounding->block_rows) * s.grid_columns;
    INGOT_TRY(read_values(j, &s));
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
    if (j->gains) first[1] = 0, end[1] = r->matrix->shape[1];
    ingot_box size = strip_size(r->matrix, end[1] - first[1], block[0], block[1]);
    if (j->importance) size = (ingot_box){.rows = INGOT_TILE_ROWS, .columns = j->gains ? end[1] : CACHED_TILE_COLUMNS};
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

static ingot_status round_weighted_region(job *j, const rounded_state *state, const ingot_region *region,
                                          const ingot_target *target) {
    const ingot_rounding *r = j->rounding;
    const uint64_t columns = r->matrix->shape[1];
    j->importance = ingot_reader_take(j->reader, columns * sizeof(float));
    if (!j->importance) return ingot_fail_memory(j->err);
    INGOT_TRY(
        ingot_read_run(j->reader, r->importance, 0, columns, INGOT_DTYPE_F32, (uint8_t *)j->importance, 0, j->err));
    ingot_damp_importance(j->importance, columns, j->importance);
    if (!r->feedback || !state->makes_codes) return round_region(j, state, region, target);
    INGOT_TRY(ingot_feedback_borrow(r->feedback, 0, &j->gains, j->err));
    const ingot_status status = round_region(j, state, region, target);
    ingot_feedback_give_back(r->feedback, j->gains, region->extent[0] * region->extent[1] * state->unit_columns);
    return status;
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
    if (status == INGOT_OK) {
        status = j.rounding->importance ? round_weighted_region(&j, state, region, target)
                                        : round_region(&j, state, region, target);
    }
    ingot_float_mode_leave(mode);
    return status;
}

static void destroy_rounded(ingot_tensor *tensor) {
    const rounded_state *state = tensor->state;
    ingot_tensor_release(state->rounding.importance);
    ingot_feedback_release(state->rounding.feedback);
}

static const ingot_tensor_kind rounded_kind = {.read = read_rounded, .destroy = destroy_rounded};

static ingot_status rounded_new(const rounded_state *state, ingot_dtype dtype, ingot_tensor **out, ingot_error *err) {
    const ingot_rounding *r = &state->rounding;
    const uint64_t shape[2] = {ingot_ceil_div(r->matrix->shape[0], state->unit_rows),
                               ingot_ceil_div(r->matrix->shape[1], state->unit_columns)};
    ingot_tensor *const inputs[] = {r->matrix, r->global_scale};
    INGOT_TRY(
        ingot_tensor_new(&(ingot_tensor_recipe){&rounded_kind, dtype, shape, 2, inputs, 2, sizeof *state}, out, err));
    *(rounded_state *)(*out)->state = *state;
    ingot_tensor_retain(r->importance); /* It is no input, since a region does not read just a share of it. */
    ingot_feedback_retain(r->feedback);
    /* A panel that cuts through blocks would have to read all of each. */
    const uint64_t narrowest = ingot_round_up(r->block_columns, INGOT_LARGEST_BLOCK);
    const uint64_t rows = strip_size(r->matrix, narrowest, r->block_rows, narrowest).rows;
    const uint64_t tall = ingot_min(ingot_round_up(ingot_max(r->matrix->panel_rows, 1), r->block_rows), rows);
    (*out)->panel_rows = tall / state->unit_rows > 1 ? tall / state->unit_rows : 0;
    if (r->feedback && state->makes_codes) (*out)->panel_rows = INGOT_TILE_ROWS;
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
