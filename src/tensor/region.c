/* Reading a region of any tensor as any dtype, on top of what its kind can do. */
#include <stdlib.h>

#include "base/assert.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "codec/transcode.h"
#include "tensor/tensor.h"

/* As F32 this many stay in the second-level cache between being made and being used. */
enum { CHUNK_ELEMENTS = 1 << 15 };

void *ingot_reader_take(ingot_reader *reader, size_t size) {
    if (reader->used == reader->count) {
        ingot_scratch *levels = ingot_grow(reader->levels, &reader->capacity, reader->count + 1, sizeof *levels);
        if (!levels) return NULL;
        reader->levels = levels;
        levels[reader->count++] = (ingot_scratch){0};
    }
    return ingot_scratch_take(&reader->levels[reader->used++], size);
}

void ingot_reader_free(ingot_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) ingot_scratch_free(&reader->levels[i]);
    free(reader->levels);
    if (reader->keeper) ingot_reader_free(reader->keeper);
    free(reader->keeper);
    *reader = (ingot_reader){0};
}

void ingot_target_dense(ingot_target *target, ingot_dtype dtype, void *data, const uint64_t *extent, size_t rank) {
    target->dtype = dtype;
    target->data = data;
    target->offset = 0;
    ingot_row_major_strides(extent, rank, target->strides);
}

void ingot_target_fill(const ingot_target *target, const uint64_t *extent, size_t rank, const uint8_t *values,
                       int64_t offset, const int64_t *strides) {
    ingot_nest nest;
    ingot_nest_start(&nest, offset, target->offset);
    for (size_t k = 0; k < rank; k++) ingot_nest_add(&nest, extent[k], strides[k], target->strides[k]);
    ingot_nest_in_blocks(&nest, ingot_unit_elements(target->dtype));
    ingot_nest_copy(&nest, ingot_unit_bits(target->dtype), values, target->data);
}

static void fill_from_dense(const ingot_target *target, const uint64_t *extent, size_t rank, const uint8_t *values) {
    int64_t strides[INGOT_MAX_RANK];
    ingot_row_major_strides(extent, rank, strides);
    ingot_target_fill(target, extent, rank, values, 0, strides);
}

/* Where the region's values go, if they go to whole consecutive bytes. Otherwise NULL. */
static uint8_t *dense_address(const ingot_target *target, const uint64_t *extent, size_t rank) {
    const uint64_t block = ingot_dtype_block_elements(target->dtype), offset = (uint64_t)target->offset;
    if (offset % block != 0 || ingot_shape_product(extent, rank) % block != 0) return NULL;
    if (!ingot_is_row_major(extent, target->strides, rank)) return NULL;
    return target->data + ingot_dtype_bytes_of(target->dtype, offset);
}

/* The last byte is zero, since a packed dtype may leave some of its bits unwritten. */
static uint8_t *take_values(ingot_reader *reader, ingot_dtype dtype, uint64_t count) {
    const size_t size = ingot_dtype_bytes_of(dtype, count);
    uint8_t *values = ingot_reader_take(reader, size);
    if (values) values[size - 1] = 0;
    return values;
}

ingot_status ingot_read_to_scratch(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   ingot_dtype dtype, void **values, ingot_error *err) {
    *values = take_values(reader, dtype, ingot_shape_product(region->extent, tensor->rank));
    if (!*values) return ingot_fail_memory(err);
    ingot_target target;
    ingot_target_dense(&target, dtype, *values, region->extent, tensor->rank);
    return ingot_read_region(reader, tensor, region, &target, err);
}

ingot_status ingot_read_in_place(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                 ingot_dtype dtype, const uint8_t **values, ingot_error *err) {
    *values = dtype == tensor->dtype ? ingot_region_address(tensor, region) : NULL;
    if (*values) return INGOT_OK;
    void *copy;
    INGOT_TRY(ingot_read_to_scratch(reader, tensor, region, dtype, &copy, err));
    *values = copy;
    return INGOT_OK;
}

static bool splits_blocks(const ingot_tensor *tensor, const ingot_region *region) {
    const uint64_t block = ingot_unit_elements(tensor->dtype);
    return block > 1 && (region->start[tensor->rank - 1] % block != 0 || region->extent[tensor->rank - 1] % block != 0);
}

/* The smallest region of whole blocks around `region`. */
static void widen_to_blocks(const ingot_tensor *tensor, const ingot_region *region, ingot_region *out) {
    const uint64_t block = ingot_unit_elements(tensor->dtype);
    *out = *region;
    if (block == 1) return;
    const size_t last = tensor->rank - 1;
    out->start[last] -= region->start[last] % block;
    out->extent[last] = ingot_round_up(region->start[last] + region->extent[last], block) - out->start[last];
}

static ingot_status decode_and_trim(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                    const ingot_target *target, ingot_error *err) {
    ingot_region wide;
    widen_to_blocks(tensor, region, &wide);
    void *values;
    INGOT_TRY(ingot_read_to_scratch(reader, tensor, &wide, INGOT_DTYPE_F32, &values, err));
    int64_t strides[INGOT_MAX_RANK];
    ingot_row_major_strides(wide.extent, tensor->rank, strides);
    const uint64_t lead = region->start[tensor->rank - 1] - wide.start[tensor->rank - 1];
    ingot_target_fill(target, region->extent, tensor->rank, values, (int64_t)lead, strides);
    return INGOT_OK;
}

static ingot_status at_value(const ingot_region *region, size_t rank, uint64_t position, ingot_status status,
                             ingot_error *err) {
    if (status == INGOT_OK) return status;
    uint64_t index[INGOT_MAX_RANK];
    for (size_t k = rank; k-- > 0; position /= region->extent[k]) {
        index[k] = region->start[k] + position % region->extent[k];
    }
    return ingot_in("value", ingot_format_shape(index, rank).text, status, err);
}

static ingot_status convert(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                            ingot_dtype dtype, uint8_t *dst, ingot_error *err) {
    const ingot_dtype carrier = splits_blocks(tensor, region) ? INGOT_DTYPE_F32 : tensor->dtype;
    ingot_transcoder transcoder;
    INGOT_TRY(ingot_transcoder_init(&transcoder, carrier, dtype, err));
    const uint8_t *values;
    INGOT_TRY(ingot_read_in_place(reader, tensor, region, carrier, &values, err));
    size_t refused_at = 0;
    const uint64_t count = ingot_shape_product(region->extent, tensor->rank);
    const ingot_status status = ingot_transcode(&transcoder, values, dst, count, &refused_at, err);
    return at_value(region, tensor->rank, refused_at, status, err);
}

static ingot_status compute(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region, uint8_t *dst,
                            ingot_error *err) {
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = tensor->kind->compute(reader, tensor, region, dst, err);
    ingot_float_mode_leave(mode);
    return status;
}

/* For a region that is small enough to hold in scratch memory. */
static ingot_status read_staged(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                const ingot_target *target, ingot_error *err) {
    if (target->dtype == INGOT_DTYPE_F32 && splits_blocks(tensor, region)) {
        return decode_and_trim(reader, tensor, region, target, err);
    }
    uint8_t *const direct = dense_address(target, region->extent, tensor->rank);
    uint8_t *values =
        direct ? direct : take_values(reader, target->dtype, ingot_shape_product(region->extent, tensor->rank));
    if (!values) return ingot_fail_memory(err);
    if (target->dtype == tensor->dtype && tensor->kind->compute) {
        INGOT_TRY(compute(reader, tensor, region, values, err));
    } else {
        INGOT_TRY(convert(reader, tensor, region, target->dtype, values, err));
    }
    if (!direct) fill_from_dense(target, region->extent, tensor->rank, values);
    return INGOT_OK;
}

static bool is_too_large(const ingot_tensor *tensor, const ingot_region *region, const ingot_target *target) {
    ingot_region wide;
    widen_to_blocks(tensor, region, &wide);
    const uint64_t limit = tensor->panel_rows > 0 ? INGOT_PANEL_ELEMENTS : CHUNK_ELEMENTS;
    if (ingot_shape_product(wide.extent, tensor->rank) <= limit) return false;
    const bool needs_no_scratch =
        ingot_region_address(tensor, region) && dense_address(target, region->extent, tensor->rank);
    return !needs_no_scratch;
}

/* Rows are split until there are as few as the tensor likes, and then columns. */
static size_t axis_to_split(const ingot_tensor *tensor, const ingot_region *region) {
    const size_t last = tensor->rank - 1;
    const bool has_spare_rows = ingot_shape_product(region->extent, last) > ingot_max(tensor->panel_rows, 1);
    if (!has_spare_rows && region->extent[last] > INGOT_LARGEST_BLOCK) return last;
    size_t axis = 0;
    while (region->extent[axis] == 1) axis++;
    return axis;
}

ingot_status ingot_read_halves(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                               const ingot_target *target, size_t axis, ingot_error *err) {
    const uint64_t extent = region->extent[axis];
    const uint64_t half = extent > INGOT_LARGEST_BLOCK ? ingot_round_up(extent / 2, INGOT_LARGEST_BLOCK) : extent / 2;

    ingot_region part = *region;
    part.extent[axis] = half;
    INGOT_TRY(ingot_read_region(reader, tensor, &part, target, err));
    ingot_target rest = *target;
    rest.offset += (int64_t)half * target->strides[axis];
    part.start[axis] += half;
    part.extent[axis] = extent - half;
    return ingot_read_region(reader, tensor, &part, &rest, err);
}

ingot_status ingot_read_region(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                               const ingot_target *target, ingot_error *err) {
    for (size_t k = 0; k < tensor->rank; k++)
        INGOT_ASSERT(region->extent[k] > 0 && ingot_range_fits(region->start[k], region->extent[k], tensor->shape[k]));
    const size_t used = reader->used;
    ingot_status status;
    if (tensor->kind->read && target->dtype == tensor->dtype && !splits_blocks(tensor, region)) {
        status = tensor->kind->read(reader, tensor, region, target, err);
    } else if (is_too_large(tensor, region, target)) {
        status = ingot_read_halves(reader, tensor, region, target, axis_to_split(tensor, region), err);
    } else {
        status = read_staged(reader, tensor, region, target, err);
    }
    reader->used = used;
    return status;
}

ingot_status ingot_read_run(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                            ingot_dtype dtype, uint8_t *dst, uint64_t offset, ingot_error *err) {
    for (uint64_t done = 0; done < count;) {
        ingot_region region;
        const uint64_t covered =
            ingot_region_of_range(tensor->shape, tensor->rank, first + done, count - done, &region);
        ingot_target target;
        ingot_target_dense(&target, dtype, dst, region.extent, tensor->rank);
        target.offset = (int64_t)(offset + done);
        INGOT_TRY(ingot_read_region(reader, tensor, &region, &target, err));
        done += covered;
    }
    return INGOT_OK;
}
