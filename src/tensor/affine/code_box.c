#include "tensor/affine/code_box.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "base/float_mode.h"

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

static ingot_status read_units(ingot_reader *reader, ingot_code_box *code_box, ingot_error *err) {
    const ingot_affine *affine = code_box->affine;
    const ingot_box units = code_box->units = units_of(affine, code_box->area);
    const bool is_turned = code_box->is_in_bands;
    const size_t length = (is_turned ? ingot_round_up(units.rows, INGOT_BAND) : units.columns) * unit_size(affine);
    /* Rows that are worked on side by side are an odd number of lines apart, to keep them in different cache sets. */
    const bool is_by_columns = ingot_is_stored_by_columns(affine) || is_turned;
    code_box->pitch = is_by_columns ? (ingot_ceil_div(length, INGOT_ALIGNMENT) | 1) * INGOT_ALIGNMENT : length;
    const size_t words_at_once = affine->group_index ? affine->bits : INGOT_BAND;
    const size_t size = (is_turned ? ingot_round_up(units.columns, words_at_once) : units.rows) * code_box->pitch;
    uint8_t *stored = ingot_reader_take(reader, size + INGOT_UNPACK_SLACK);
    if (!stored) return ingot_fail_memory(err);
    code_box->stored = stored;
    memset(stored + size, 0, INGOT_UNPACK_SLACK);
    const int64_t pitch = (int64_t)(code_box->pitch / unit_size(affine));
    const ingot_target target = {affine->codes->dtype, stored,
                                 .strides = {is_turned ? 1 : pitch, is_turned ? pitch : 1}};
    const ingot_region region = {{units.row, units.column}, {units.rows, units.columns}};
    INGOT_TRY(ingot_read_region(reader, affine->codes, &region, &target, err));
    for (size_t i = 0; affine->added_to_words != 0 && i < size; i += sizeof(uint32_t))
        ingot_store_u32(stored + i, ingot_load_u32(stored + i) + affine->added_to_words);
    return INGOT_OK;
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
    bool is_in_bands;
    ingot_code_box_writer write;
    const void *context;
    ingot_error *err;
} reading;

static ptrdiff_t bytes_across(ingot_dtype dtype, int64_t values) {
    return values / (int64_t)ingot_dtype_block_elements(dtype) * (int64_t)ingot_dtype_block_bytes(dtype);
}

/* For a code box that has its area and its groups. */
static ingot_status read_codes(ingot_reader *reader, ingot_code_box *code_box, ingot_error *err) {
    INGOT_TRY(read_units(reader, code_box, err));
    if (!code_box->affine->group_index) return INGOT_OK;
    const uint64_t lead = code_box->area.column % INGOT_BAND_STEP;
    return ingot_read_group_index(reader, code_box->affine, code_box->area.column - lead, lead + code_box->area.columns,
                                  &code_box->group_of_column, err);
}

/* The box's first value goes to element `offset` of the target. */
static ingot_status write_code_box(const reading *r, const ingot_code_box *code_box, int64_t offset) {
    const ingot_box box = code_box->area;
    const ingot_dtype dtype = r->tensor->dtype;
    const int64_t *strides = r->target->strides + r->tensor->rank - 2;
    if (strides[1] == 1) {
        return r->write(r->reader, code_box, r->context, r->target->data + bytes_across(dtype, offset),
                        bytes_across(dtype, strides[0]), r->err);
    }
    const ptrdiff_t pitch = bytes_across(dtype, (int64_t)box.columns);
    uint8_t *staged = ingot_reader_take(r->reader, box.rows * (size_t)pitch);
    if (!staged) return ingot_fail_memory(r->err);
    INGOT_TRY(r->write(r->reader, code_box, r->context, staged, pitch, r->err));
    ingot_target_fill(&(ingot_target){dtype, r->target->data, offset, {strides[0], strides[1]}},
                      (const uint64_t[]){box.rows, box.columns}, 2, staged, 0,
                      (const int64_t[]){(int64_t)box.columns, 1});
    return INGOT_OK;
}

/* The size of the code boxes that a box is cut into. */
static ingot_box code_box_size(const reading *r, ingot_box box) {
    const ingot_affine *affine = r->affine;
    const bool is_tall = ingot_is_stored_by_columns(affine) && r->target->strides[r->tensor->rank - 1] == 1;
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

/* Code boxes that lie side by side share one read of their groups. */
static ingot_status read_code_boxes(const reading *r, ingot_box box, uint64_t width, int64_t offset) {
    ingot_group_values groups;
    INGOT_TRY(ingot_read_groups_of_area(r->reader, r->affine, box, &groups, r->err));
    const size_t used = r->reader->used;
    for (uint64_t column = 0; column < box.columns; column += width) {
        const ingot_box part = {box.row, box.rows, box.column + column, ingot_min(width, box.columns - column)};
        ingot_code_box code_box = {r->affine, r->kernels, part, .groups = &groups, .is_in_bands = r->is_in_bands};
        INGOT_TRY(read_codes(r->reader, &code_box, r->err));
        INGOT_TRY(write_code_box(r, &code_box, offset + (int64_t)column * r->target->strides[r->tensor->rank - 1]));
        r->reader->used = used;
    }
    return INGOT_OK;
}

/* A code box of many whole rows, which a reader keeps. */
typedef struct {
    ingot_code_box code_box;
    ingot_group_values groups;
} slab;

static ingot_status read_slab(const reading *r, ingot_box box) {
    ingot_reader *reader = r->reader;
    reader->slab = NULL;
    if (!reader->keeper && !(reader->keeper = calloc(1, sizeof *reader->keeper))) return ingot_fail_memory(r->err);
    reader->keeper->used = 0;
    slab *kept = ingot_reader_take(reader->keeper, sizeof *kept);
    if (!kept) return ingot_fail_memory(r->err);
    box.rows = ingot_min(ingot_max(box.rows, reader->rows_ahead), r->affine->rows - box.row);
    kept->code_box =
        (ingot_code_box){r->affine, r->kernels, box, .groups = &kept->groups, .is_in_bands = r->is_in_bands};
    INGOT_TRY(ingot_read_groups_of_area(reader->keeper, r->affine, box, &kept->groups, r->err));
    INGOT_TRY(read_codes(reader->keeper, &kept->code_box, r->err));
    reader->slab = kept;
    return INGOT_OK;
}

static ingot_status read_box_of_slab(const reading *r, ingot_box box, int64_t offset) {
    const slab *kept = r->reader->slab;
    if (!kept || kept->code_box.affine != r->affine || kept->code_box.is_in_bands != r->is_in_bands ||
        box.row < kept->code_box.area.row || box.row + box.rows > kept->code_box.area.row + kept->code_box.area.rows)
        INGOT_TRY(read_slab(r, box));
    slab part = *(const slab *)r->reader->slab;
    const uint64_t skipped = box.row - part.code_box.area.row;
    part.code_box.area = box;
    part.code_box.groups = &part.groups;
    if (!packs_across_rows(r->affine))
        part.code_box.stored += skipped * (r->is_in_bands ? sizeof(uint32_t) : part.code_box.pitch);
    if (r->affine->group_index) {
        part.groups.scales += skipped;
        part.groups.zero_points += skipped;
        part.groups.count -= skipped;
    }
    return write_code_box(r, &part.code_box, offset);
}

static ingot_status read_box(const reading *r, ingot_box box, int64_t offset) {
    const ingot_affine *affine = r->affine;
    const int64_t *strides = r->target->strides + r->tensor->rank - 2;
    if (r->reader->rows_ahead > 0 && ingot_is_stored_by_columns(affine) && box.columns == affine->columns &&
        strides[1] == 1)
        return read_box_of_slab(r, box, offset);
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
                                      const ingot_region *region, const ingot_target *target, bool is_in_bands,
                                      ingot_code_box_writer write, const void *context, ingot_error *err) {
    reading r = {reader, tensor, affine, NULL, region, target, is_in_bands, write, context, err};
    INGOT_TRY(ingot_codecs_active(&r.kernels, err));
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = read_boxes(&r, 0, 0, target->offset);
    ingot_float_mode_leave(mode);
    return status;
}
