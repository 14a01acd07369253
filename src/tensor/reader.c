/* The ways in to reading: panels for the library's own jobs, and ranges and boxes for callers. */
#include "tensor/reader.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "codec/transcode.h"
#include "storage/buffer.h"
#include "tensor/strided.h"

static ingot_status check_range(const char *what, uint64_t first, uint64_t count, uint64_t size, ingot_error *err) {
    if (ingot_range_fits(first, count, size)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                      "%" PRIu64 " %s from %" PRIu64 " run past the tensor's %" PRIu64, count, what, first, size);
}

/* Checks the count against the dtype, and zeroes the bits that a packed dtype will leave unwritten. */
static ingot_status prepare_values(ingot_dtype dtype, uint64_t count, uint8_t *dst, ingot_error *err) {
    uint64_t size;
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, count, &size, err));
    INGOT_REQUIRE(dst || size == 0, err);
    if (size > 0 && ingot_dtype_is_packed(dtype)) dst[size - 1] = 0;
    return INGOT_OK;
}

static ingot_status take_panel(ingot_reader *reader, ingot_dtype dtype, uint64_t count, uint8_t **values,
                               ingot_panel *out, ingot_error *err) {
    uint64_t size;
    INGOT_TRY(ingot_dtype_storage_bytes(dtype, count, &size, err));
    reader->used = 0;
    *values = ingot_reader_take(reader, size);
    if (!*values) return ingot_fail_memory(err);
    *out = (ingot_panel){dtype, *values};
    return prepare_values(dtype, count, *values, err);
}

static bool are_whole_blocks(uint64_t first, uint64_t count, uint64_t block) {
    return first % block == 0 && count % block == 0;
}

static ingot_dtype carrier_for(const ingot_tensor *tensor, uint64_t first, uint64_t count) {
    return are_whole_blocks(first, count, ingot_unit_elements(tensor->dtype)) ? tensor->dtype : INGOT_DTYPE_F32;
}

ingot_status ingot_reader_range(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                                ingot_panel *out, ingot_error *err) {
    INGOT_TRY(check_range("values", first, count, tensor->elements, err));
    uint64_t offset;
    const ingot_buffer *buffer = ingot_strided_run(tensor, first, count, &offset);
    if (buffer && buffer->data) {
        *out = (ingot_panel){tensor->dtype, buffer->data + offset};
        return INGOT_OK;
    }
    uint8_t *values;
    INGOT_TRY(take_panel(reader, carrier_for(tensor, first, count), count, &values, out, err));
    if (buffer) return ingot_buffer_read(buffer, offset, values, ingot_dtype_bytes_of(tensor->dtype, count), err);
    return ingot_read_run(reader, tensor, first, count, out->dtype, values, 0, err);
}

ingot_status ingot_reader_box(ingot_reader *reader, const ingot_tensor *tensor, ingot_box box, ingot_panel *out,
                              ingot_error *err) {
    const ingot_box whole = ingot_tensor_box(tensor);
    INGOT_TRY(check_range("rows", box.row, box.rows, whole.rows, err));
    INGOT_TRY(check_range("columns", box.column, box.columns, whole.columns, err));
    const uint64_t count = box.rows * box.columns;
    if (count == 0) return ingot_reader_range(reader, tensor, 0, 0, out, err);
    if (box.rows == 1 || box.columns == whole.columns) {
        return ingot_reader_range(reader, tensor, box.row * whole.columns + box.column, count, out, err);
    }

    uint8_t *values;
    INGOT_TRY(take_panel(reader, carrier_for(tensor, box.column, box.columns), count, &values, out, err));
    const size_t last = tensor->rank - 1;
    for (uint64_t done = 0; done < box.rows;) {
        ingot_region region;
        const uint64_t rows = ingot_region_of_range(tensor->shape, last, box.row + done, box.rows - done, &region);
        region.start[last] = box.column;
        region.extent[last] = box.columns;
        ingot_target target;
        ingot_target_dense(&target, out->dtype, values, region.extent, tensor->rank);
        target.offset = (int64_t)(done * box.columns);
        INGOT_TRY(ingot_read_region(reader, tensor, &region, &target, err));
        done += rows;
    }
    return INGOT_OK;
}

bool ingot_tensor_prefers_boxes(const ingot_tensor *tensor, uint64_t *rows, uint64_t *columns) {
    const ingot_box whole = ingot_tensor_box(tensor);
    if (tensor->panel_rows == 0 || tensor->elements == 0 || whole.rows == 1) return false;
    /* About 4 MiB, counting narrow elements as the F32 that they are likely to become. Blocks are about a byte a value.
     */
    const uint64_t value_bytes =
        ingot_dtype_is_quantized(tensor->dtype) ? 1 : ingot_max(ingot_dtype_block_bytes(tensor->dtype), sizeof(float));
    const uint64_t budget = INGOT_PANEL_ELEMENTS * sizeof(float) / value_bytes;
    *rows = ingot_min(ingot_min(tensor->panel_rows, whole.rows), budget / INGOT_LARGEST_BLOCK);
    *columns = ingot_min(budget / *rows / INGOT_LARGEST_BLOCK * INGOT_LARGEST_BLOCK, whole.columns);
    /* Short rows leave room for more of them, which makes each read of the source longer. */
    *rows = ingot_min(*rows * ingot_max(budget / 2 / (*rows * *columns), 1), whole.rows);
    return true;
}

/* For blocks that run across the tensor's rows, so that no region is a whole number of them. */
static ingot_status encode_across_rows(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                                       ingot_dtype dtype, uint8_t *dst, ingot_error *err) {
    for (uint64_t done = 0; done < count; done += INGOT_PANEL_ELEMENTS) {
        const uint64_t length = ingot_min(count - done, INGOT_PANEL_ELEMENTS);
        ingot_panel panel;
        INGOT_TRY(ingot_reader_range(reader, tensor, first + done, length, &panel, err));
        ingot_transcoder transcoder;
        INGOT_TRY(ingot_transcoder_init(&transcoder, panel.dtype, dtype, err));
        size_t refused_at = 0;
        uint8_t *blocks = dst + ingot_dtype_bytes_of(dtype, done);
        const ingot_status status = ingot_transcode(&transcoder, panel.data, blocks, length, &refused_at, err);
        const uint64_t position = first + done + refused_at;
        if (status != INGOT_OK) return ingot_in("value", ingot_format_shape(&position, 1).text, status, err);
    }
    return INGOT_OK;
}

ingot_status ingot_tensor_read(const ingot_tensor *tensor, uint64_t first, uint64_t count, ingot_dtype dtype, void *dst,
                               ingot_error *err) {
    INGOT_REQUIRE(tensor, err);
    INGOT_TRY(check_range("values", first, count, tensor->elements, err));
    INGOT_TRY(prepare_values(dtype, count, dst, err));
    ingot_reader reader = {0};
    const ingot_status status = are_whole_blocks(first, ingot_tensor_box(tensor).columns, ingot_unit_elements(dtype))
                                    ? ingot_read_run(&reader, tensor, first, count, dtype, dst, 0, err)
                                    : encode_across_rows(&reader, tensor, first, count, dtype, dst, err);
    ingot_reader_free(&reader);
    return status;
}

ingot_status ingot_tensor_read_box(const ingot_tensor *tensor, const uint64_t *start, const uint64_t *extent,
                                   ingot_dtype dtype, void *dst, ingot_error *err) {
    INGOT_REQUIRE(tensor && ((start && extent) || tensor->rank == 0), err);
    const size_t rank = tensor->rank;
    ingot_region region;
    for (size_t k = 0; k < rank; k++) {
        if (!ingot_range_fits(start[k], extent[k], tensor->shape[k])) {
            return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS, "a box of %s at %s does not fit shape %s",
                              ingot_format_shape(extent, rank).text, ingot_format_shape(start, rank).text,
                              ingot_format_shape(tensor->shape, rank).text);
        }
        region.start[k] = start[k];
        region.extent[k] = extent[k];
    }
    const uint64_t count = ingot_shape_product(extent, rank);
    INGOT_TRY(ingot_check_rows_of_blocks(dtype, extent, rank, err));
    INGOT_TRY(prepare_values(dtype, count, dst, err));
    if (count == 0) return INGOT_OK;

    ingot_target target;
    ingot_target_dense(&target, dtype, dst, extent, rank);
    ingot_reader reader = {0};
    const ingot_status status = ingot_read_region(&reader, tensor, &region, &target, err);
    ingot_reader_free(&reader);
    return status;
}
