#include "tensor/affine/code_box.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "codec/half.h"

enum {
    ROW_BOX_VALUES = 1 << 18, /* Its codes stay in the second-level cache. */
    /* A column-packed source takes a read for each stored row, so its code boxes are tall, to make those reads long. */
    COLUMN_BOX_VALUES = 1 << 22,
    LONG_READ_BYTES = 16 << 10,
    NARROWEST_BOX = 1024,         /* Shorter runs of output are slow to write. */
    NARROWEST_INDEXED_BOX = 2048, /* Each band of it fetches all its groups. */
    MOST_GROUPS = 1 << 18,        /* Held at once. */
};

static size_t unit_size(const ingot_affine *affine) { return ingot_dtype_bit_width(affine->codes->dtype) / 8; }

static bool packs_across_rows(const ingot_affine *affine) { return affine->packing >= INGOT_CODES_NEAR_ROWS; }

/* For a packing across rows: the row of units that has a row's codes, and which of their fields those are. */
static uint64_t unit_row_of(const ingot_affine *affine, uint64_t row, unsigned *field) {
    const uint64_t per_unit = 8 * unit_size(affine) / affine->bits, unit_rows = affine->codes->shape[0];
    if (affine->packing == INGOT_CODES_FAR_ROWS) {
        *field = (unsigned)(row / unit_rows);
        return row % unit_rows;
    }
    const uint64_t place = row % per_unit;
    *field = (unsigned)(affine->packing == INGOT_CODES_NEAR_ROWS ? place : place / 2 + place % 2 * per_unit / 2);
    return row / per_unit;
}

static ingot_box units_of(const ingot_affine *affine, ingot_box box) {
    if (packs_across_rows(affine)) {
        unsigned field;
        const uint64_t first = unit_row_of(affine, box.row, &field);
        const uint64_t last = unit_row_of(affine, box.row + box.rows - 1, &field);
        return (ingot_box){first, last - first + 1, box.column, box.columns};
    }
    const uint64_t unit_bits = 8 * unit_size(affine);
    const uint64_t first = (box.column - box.column % INGOT_BAND_STEP) * affine->bits / unit_bits;
    const uint64_t end = ingot_ceil_div((box.column + box.columns) * affine->bits, unit_bits);
    return (ingot_box){box.row, box.rows, first, end - first};
}

static ingot_status read_matrix(ingot_reader *reader, const ingot_tensor *matrix, ingot_box box,
                                const ingot_target *target, ingot_error *err) {
    const ingot_region region = {{box.row, box.column}, {box.rows, box.columns}};
    return ingot_read_region(reader, matrix, &region, target, err);
}

static ingot_status read_units(ingot_reader *reader, ingot_code_box *code_box, ingot_error *err) {
    const ingot_affine *affine = code_box->affine;
    const ingot_box units = code_box->units = units_of(affine, code_box->area);
    const bool is_turned = ingot_is_read_in_bands(affine);
    const size_t length = (is_turned ? ingot_round_up(units.rows, INGOT_BAND) : units.columns) * unit_size(affine);
    /* Rows that are worked on side by side are an odd number of lines apart, to keep them in different cache sets. */
    const bool is_by_columns = affine->codes->panel_rows > 0 || is_turned;
    code_box->pitch = is_by_columns ? (ingot_ceil_div(length, INGOT_ALIGNMENT) | 1) * INGOT_ALIGNMENT : length;
    const size_t size = (is_turned ? ingot_round_up(units.columns, affine->bits) : units.rows) * code_box->pitch;
    uint8_t *stored = ingot_reader_take(reader, size + INGOT_UNPACK_SLACK);
    if (!stored) return ingot_fail_memory(err);
    code_box->stored = stored;
    memset(stored + size, 0, INGOT_UNPACK_SLACK);
    const int64_t pitch = (int64_t)(code_box->pitch / unit_size(affine));
    const ingot_target target = {affine->codes->dtype, stored,
                                 .strides = {is_turned ? 1 : pitch, is_turned ? pitch : 1}};
    INGOT_TRY(read_matrix(reader, affine->codes, units, &target, err));
    for (size_t i = 0; affine->added_to_words != 0 && i < size; i += sizeof(uint32_t))
        ingot_store_u32(stored + i, ingot_load_u32(stored + i) + affine->added_to_words);
    return INGOT_OK;
}

/* A component that is absent has `usual` for every group. So does the padding that completes the last band. */
static ingot_status read_group_component(ingot_reader *reader, const ingot_affine *affine,
                                         const ingot_tensor *component, float usual, const ingot_group_values *groups,
                                         float *values, ingot_error *err) {
    const size_t count = groups->count;
    if (!component || affine->group_index) {
        for (size_t i = 0; i < count; i++) values[i] = usual;
    }
    const ingot_target target = {INGOT_DTYPE_F32, (uint8_t *)values, .strides = {(int64_t)groups->pitch, 1}};
    const ingot_box box = groups->box, turned = {box.column, box.columns, box.row, box.rows};
    return component ? read_matrix(reader, component, affine->group_index ? turned : box, &target, err) : INGOT_OK;
}

static void apply_factor(const ingot_affine *affine, float *scales, size_t count) {
    const float factor = affine->factor;
    if (affine->factor_use == INGOT_TIMES_FACTOR) {
        for (size_t i = 0; i < count; i++) scales[i] *= factor;
    } else if (affine->factor_use == INGOT_OVER_FACTOR) {
        for (size_t i = 0; i < count; i++) scales[i] /= factor;
    } else if (affine->factor_use == INGOT_FACTOR_OVER_SCALE) {
        for (size_t i = 0; i < count; i++) scales[i] = factor / scales[i];
    }
}

ingot_status ingot_read_groups(ingot_reader *reader, const ingot_affine *affine, ingot_box box, ingot_group_values *out,
                               ingot_error *err) {
    /* An odd number of bands, so that the columns do not all fall in the same cache sets. */
    const size_t column_pitch = (ingot_ceil_div(box.rows, INGOT_BAND) | 1) * INGOT_BAND;
    *out = (ingot_group_values){.box = box, .pitch = affine->group_index ? column_pitch : box.columns};
    const size_t count = out->count = out->pitch * (affine->group_index ? box.columns : box.rows);
    const bool has_zero_points = affine->zero_points || affine->group_index, has_biases = affine->biases;
    float *values = ingot_reader_take(reader, (1U + has_zero_points + has_biases) * count * sizeof(float));
    if (!values) return ingot_fail_memory(err);
    out->scales = values;
    INGOT_TRY(read_group_component(reader, affine, affine->scales, 1, out, values, err));
    apply_factor(affine, values, count);
    if (has_zero_points) {
        out->zero_points = values += count;
        INGOT_TRY(read_group_component(reader, affine, affine->zero_points, 0, out, values, err));
        const float common = affine->zero_point;
        for (size_t i = 0; common != 0 && i < count; i++) values[i] += common;
    }
    if (!has_biases) return INGOT_OK;
    out->biases = values + count;
    return read_group_component(reader, affine, affine->biases, 0, out, out->biases, err);
}

ingot_status ingot_read_group_index(ingot_reader *reader, const ingot_affine *affine, uint64_t first, uint64_t count,
                                    int32_t **out, ingot_error *err) {
    int32_t *index = *out = ingot_reader_take(reader, (count + INGOT_UNPACK_STEP) * sizeof *index);
    if (!index) return ingot_fail_memory(err);
    memset(index + count, 0, INGOT_UNPACK_STEP * sizeof *index);
    INGOT_TRY(ingot_read_run(reader, affine->group_index, first, count, INGOT_DTYPE_I32, (uint8_t *)index, 0, err));
    const uint64_t groups = affine->indexed_groups;
    for (uint64_t k = 0; k < count; k++) {
        if (index[k] >= 0 && (uint64_t)index[k] < groups) continue;
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                          "the group index (g_idx) of column %" PRIu64 " is %" PRId32
                          ", which is out of range for %" PRIu64 " groups",
                          first + k, index[k], groups);
    }
    return INGOT_OK;
}

static ingot_box groups_of(const ingot_affine *affine, ingot_box box) {
    if (affine->group_index) return (ingot_box){box.row, box.rows, 0, affine->indexed_groups};
    const uint64_t row = box.row / affine->group_rows, column = box.column / affine->group_columns;
    return (ingot_box){row, ingot_ceil_div(box.row + box.rows, affine->group_rows) - row, column,
                       ingot_ceil_div(box.column + box.columns, affine->group_columns) - column};
}

const uint8_t *ingot_code_box_codes(const ingot_code_box *code_box, uint64_t row, uint64_t column, size_t count,
                                    ingot_code_buffer *buffer) {
    const ingot_affine *affine = code_box->affine;
    const ingot_unpacker *unpack = code_box->kernels->unpacker;
    const size_t unit = unit_size(affine), pitch = code_box->pitch;
    if (packs_across_rows(affine)) {
        unsigned field;
        const uint64_t unit_row = unit_row_of(affine, code_box->area.row + row, &field) - code_box->units.row;
        unpack->plane(code_box->stored + unit_row * pitch + column * unit, unit, field * affine->bits, affine->bits,
                      buffer->bytes, count);
        return buffer->bytes;
    }
    const uint64_t place = code_box->area.column % INGOT_BAND_STEP + column, lead = place % INGOT_BAND_STEP;
    const uint8_t *stored = code_box->stored + row * pitch + (place - lead) * affine->bits / 8;
    if (affine->bits == 8) return stored + lead;
    if (affine->packing == INGOT_CODES_HIGH_FIRST) {
        unpack->high_nibbles_first(stored, buffer->bytes, lead + count);
    } else {
        unpack->fields(stored, affine->bits, buffer->bytes, lead + count);
    }
    return buffer->bytes + lead;
}

ingot_row_groups ingot_code_box_groups(const ingot_code_box *code_box, uint64_t row, uint64_t column) {
    const ingot_affine *affine = code_box->affine;
    const ingot_group_values *groups = code_box->groups;
    column += code_box->area.column;
    const size_t at = ((code_box->area.row + row) / affine->group_rows - groups->box.row) * groups->pitch +
                      (column / affine->group_columns - groups->box.column);
    return (ingot_row_groups){.scales = groups->scales + at,
                              .zero_points = groups->zero_points ? groups->zero_points + at : NULL,
                              .biases = groups->biases ? groups->biases + at : NULL,
                              .common_zero_point = affine->zero_point,
                              .length = affine->group_columns,
                              .lead = column % affine->group_columns};
}

/* One call of ingot_read_by_code_boxes(). */
typedef struct {
    ingot_reader *reader;
    const ingot_tensor *tensor;
    const ingot_affine *affine;
    const ingot_codec_set *kernels;
    const ingot_region *region;
    const ingot_target *target;
    ingot_code_box_writer write;
    const void *context;
    ingot_error *err;
} reading;

static ptrdiff_t bytes_across(ingot_dtype dtype, int64_t values) {
    return values / (int64_t)ingot_dtype_block_elements(dtype) * (int64_t)ingot_dtype_block_bytes(dtype);
}

/* The box's first value goes to element `offset` of the target. */
static ingot_status read_code_box(const reading *r, ingot_box box, const ingot_group_values *groups, int64_t offset) {
    const ingot_affine *affine = r->affine;
    ingot_code_box code_box = {.affine = affine, .kernels = r->kernels, .area = box, .groups = groups};
    INGOT_TRY(read_units(r->reader, &code_box, r->err));
    const uint64_t lead = box.column % INGOT_BAND_STEP;
    if (affine->group_index) {
        INGOT_TRY(ingot_read_group_index(r->reader, affine, box.column - lead, lead + box.columns,
                                         &code_box.group_of_column, r->err));
    }

    const ingot_dtype dtype = r->tensor->dtype;
    const int64_t *strides = r->target->strides + r->tensor->rank - 2;
    if (strides[1] == 1) {
        return r->write(r->reader, &code_box, r->context, r->target->data + bytes_across(dtype, offset),
                        bytes_across(dtype, strides[0]), r->err);
    }
    const ptrdiff_t pitch = bytes_across(dtype, (int64_t)box.columns);
    uint8_t *staged = ingot_reader_take(r->reader, box.rows * (size_t)pitch);
    if (!staged) return ingot_fail_memory(r->err);
    INGOT_TRY(r->write(r->reader, &code_box, r->context, staged, pitch, r->err));
    ingot_target_fill(&(ingot_target){dtype, r->target->data, offset, {strides[0], strides[1]}},
                      (const uint64_t[]){box.rows, box.columns}, 2, staged, 0,
                      (const int64_t[]){(int64_t)box.columns, 1});
    return INGOT_OK;
}

/* The size of the code boxes that a box is cut into. */
static ingot_box code_box_size(const reading *r, ingot_box box) {
    const ingot_affine *affine = r->affine;
    const bool is_tall = affine->codes->panel_rows > 0 && r->target->strides[r->tensor->rank - 1] == 1;
    const uint64_t values = ingot_min(is_tall ? COLUMN_BOX_VALUES : ROW_BOX_VALUES,
                                      MOST_GROUPS * ingot_min(affine->group_columns, INGOT_LARGEST_BLOCK));
    const uint64_t long_read_rows = 8 * LONG_READ_BYTES / (packs_across_rows(affine) ? affine->bits : 32);
    uint64_t rows =
        is_tall ? ingot_min(long_read_rows, values / (affine->group_index ? NARROWEST_INDEXED_BOX : NARROWEST_BOX))
                : ingot_max(values / box.columns, r->tensor->panel_rows);
    if (affine->group_index) rows = ingot_round_up(ingot_min(rows, MOST_GROUPS / affine->indexed_groups), INGOT_BAND);
    rows = ingot_min(ingot_max(rows, 1), box.rows);
    return (ingot_box){.rows = rows, .columns = ingot_round_up(ingot_max(values / rows, 1), INGOT_LARGEST_BLOCK)};
}

/* `values` may be NULL. */
static bool are_finite(const float *values, size_t count) {
    if (!values) return true;
    int32_t beyond = 0;
    for (size_t i = 0; i < count; i++)
        beyond |= (int32_t)(ingot_bits_of_f32(values[i]) & F32_MAGNITUDE_MASK) >= F32_INFINITY_BITS;
    return !beyond;
}

/* Code boxes that lie side by side share one read of their groups. */
static ingot_status read_code_boxes(const reading *r, ingot_box box, uint64_t width, int64_t offset) {
    ingot_group_values groups;
    INGOT_TRY(ingot_read_groups(r->reader, r->affine, groups_of(r->affine, box), &groups, r->err));
    groups.are_finite = are_finite(groups.scales, groups.count) && are_finite(groups.zero_points, groups.count) &&
                        are_finite(groups.biases, groups.count);
    const size_t used = r->reader->used;
    for (uint64_t column = 0; column < box.columns; column += width) {
        const ingot_box part = {box.row, box.rows, box.column + column, ingot_min(width, box.columns - column)};
        INGOT_TRY(read_code_box(r, part, &groups, offset + (int64_t)column * r->target->strides[r->tensor->rank - 1]));
        r->reader->used = used;
    }
    return INGOT_OK;
}

static ingot_status read_box(const reading *r, ingot_box box, int64_t offset) {
    const ingot_affine *affine = r->affine;
    const int64_t *strides = r->target->strides + r->tensor->rank - 2;
    const ingot_box size = code_box_size(r, box);
    const uint64_t groups_of_box = size.rows * ingot_ceil_div(size.columns, affine->group_columns);
    const uint64_t width =
        affine->group_index ? box.columns : size.columns * ingot_max(MOST_GROUPS / 4 / groups_of_box, 1);
    const size_t used = r->reader->used;
    for (uint64_t row = 0, rows; row < box.rows; row += rows) {
        rows = ingot_min(size.rows, box.rows - row);
        if (affine->packing == INGOT_CODES_FAR_ROWS)
            rows = ingot_min(rows, affine->codes->shape[0] - (box.row + row) % affine->codes->shape[0]);
        for (uint64_t column = 0; column < box.columns; column += width) {
            const ingot_box part = {box.row + row, rows, box.column + column, ingot_min(width, box.columns - column)};
            INGOT_TRY(read_code_boxes(r, part, size.columns,
                                      offset + (int64_t)row * strides[0] + (int64_t)column * strides[1]));
            r->reader->used = used;
        }
    }
    return INGOT_OK;
}

/* Each index of the axes before the last two is a box of the matrix. `index` is that of the axes before `axis`. */
static ingot_status read_boxes(const reading *r, size_t axis, uint64_t index, int64_t offset) {
    const uint64_t *start = r->region->start + axis, *extent = r->region->extent + axis;
    index = index * r->tensor->shape[axis] + start[0];
    if (axis + 2 == r->tensor->rank) return read_box(r, (ingot_box){index, extent[0], start[1], extent[1]}, offset);
    for (uint64_t i = 0; i < extent[0]; i++)
        INGOT_TRY(read_boxes(r, axis + 1, index + i, offset + (int64_t)i * r->target->strides[axis]));
    return INGOT_OK;
}

ingot_status ingot_read_by_code_boxes(ingot_reader *reader, const ingot_tensor *tensor, const ingot_affine *affine,
                                      const ingot_region *region, const ingot_target *target,
                                      ingot_code_box_writer write, const void *context, ingot_error *err) {
    reading r = {reader, tensor, affine, NULL, region, target, write, context, err};
    INGOT_TRY(ingot_codecs_active(&r.kernels, err));
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = read_boxes(&r, 0, 0, target->offset);
    ingot_float_mode_leave(mode);
    return status;
}
