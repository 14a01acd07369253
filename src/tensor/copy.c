/* Giving a tensor's values new storage, or an address. */
#include <inttypes.h>

#include "layout/repack.h"
#include "storage/storage.h"
#include "tensor/strided.h"

/* Takes over the caller's reference to `buffer`, even when it fails. */
static ingot_status adopt(ingot_buffer *buffer, ingot_dtype dtype, const ingot_tensor *like, const ingot_layout *layout,
                          ingot_tensor **out, ingot_error *err) {
    ingot_storage *storage;
    INGOT_TRY(ingot_storage_adopt(buffer, dtype, &storage, err));
    const ingot_status status = ingot_tensor_from_layout(storage, like->shape, like->rank, layout, out, err);
    ingot_storage_release(storage);
    return status;
}

/* Repacks one region at a time, which is all of the tensor if that needs no scratch memory. */
static ingot_status repack_regions(ingot_reader *reader, const ingot_tensor *tensor, const ingot_side *to, uint8_t *dst,
                                   ingot_error *err) {
    const size_t rank = tensor->rank;
    const uint64_t unit = ingot_unit_elements(tensor->dtype);
    ingot_region region;
    ingot_region_of_range(tensor->shape, rank, 0, tensor->elements, &region);
    const uint64_t most = ingot_strided_address(tensor, &region) ? tensor->elements : INGOT_PANEL_ELEMENTS;
    for (uint64_t done = 0; done < tensor->elements; reader->used = 0) {
        done += ingot_region_of_range(tensor->shape, rank, done, most, &region);
        const uint8_t *values;
        INGOT_TRY(ingot_read_in_place(reader, tensor, &region, tensor->dtype, &values, err));
        region.start[rank - 1] /= unit;
        region.extent[rank - 1] /= unit;
        int64_t strides[INGOT_MAX_RANK];
        ingot_row_major_strides(region.extent, rank, strides);
        ingot_side from;
        ingot_side_of_strides(&region, strides, rank, 0, &from);
        ingot_repack_region(&from, values, to, dst, &region, ingot_unit_bits(tensor->dtype));
    }
    return INGOT_OK;
}

static ingot_status write_in_geometry(const ingot_tensor *tensor, const ingot_side *to, uint8_t *dst,
                                      ingot_error *err) {
    ingot_reader reader = {0};
    ingot_status status;
    if (ingot_geometry_has_tiles(&to->geometry) || ingot_dtype_is_quantized(tensor->dtype)) {
        status = repack_regions(&reader, tensor, to, dst, err);
    } else {
        ingot_region whole;
        ingot_region_of_range(tensor->shape, tensor->rank, 0, tensor->elements, &whole);
        ingot_target target = {.dtype = tensor->dtype, .data = dst};
        for (size_t k = 0; k < tensor->rank; k++) target.strides[k] = (int64_t)to->geometry.axes[k].stride;
        status = ingot_read_region(&reader, tensor, &whole, &target, err);
    }
    ingot_reader_free(&reader);
    return status;
}

/* A new host buffer with the values. With a layout, `dtype` is the tensor's own. */
static ingot_status write_on_host(const ingot_tensor *tensor, ingot_dtype dtype, const ingot_layout *layout,
                                  ingot_buffer **out, ingot_error *err) {
    ingot_side to = {0};
    uint64_t size;
    INGOT_TRY(ingot_check_rows_of_blocks(dtype, tensor->shape, tensor->rank, err));
    INGOT_TRY(layout ? ingot_geometry_of_values(layout, dtype, tensor->shape, tensor->rank, &to.geometry, &size, err)
                     : ingot_dtype_storage_bytes(dtype, tensor->elements, &size, err));
    INGOT_TRY(ingot_buffer_allocate((ingot_device){0}, size, out, err));
    const ingot_status status = layout ? write_in_geometry(tensor, &to, (*out)->data, err)
                                       : ingot_tensor_read(tensor, 0, tensor->elements, dtype, (*out)->data, err);
    if (status != INGOT_OK) ingot_buffer_release(*out);
    return status;
}

/* `backend` is that of `device`, and is not needed for the CPU. */
static ingot_status copy_tensor(const ingot_tensor *tensor, ingot_dtype dtype, const ingot_layout *layout,
                                const ingot_backend_ops *backend, ingot_device device, ingot_tensor **out,
                                ingot_error *err) {
    ingot_buffer *host, *placed;
    INGOT_TRY(write_on_host(tensor, dtype, layout, &host, err));
    if (device.backend == INGOT_BACKEND_CPU) return adopt(host, dtype, tensor, layout, out, err);
    ingot_status status = ingot_buffer_allocate_with(backend, device, host->size, &placed, err);
    if (status == INGOT_OK) status = ingot_buffer_write(&placed, 0, host->data, host->size, err);
    ingot_buffer_release(host);
    if (status == INGOT_OK) return adopt(placed, dtype, tensor, layout, out, err);
    ingot_buffer_release(placed);
    return status;
}

ingot_status ingot_tensor_copy(const ingot_tensor *tensor, ingot_dtype dtype, ingot_device device, ingot_tensor **out,
                               ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    const ingot_backend_ops *backend;
    INGOT_TRY(ingot_backend_find(device, &backend, err));
    return copy_tensor(tensor, dtype, NULL, backend, device, out, err);
}

ingot_status ingot_tensor_relayout(const ingot_tensor *tensor, const ingot_layout *layout, ingot_tensor **out,
                                   ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    const ingot_storage *storage = ingot_first_storage(tensor);
    const ingot_backend_ops *backend = storage ? storage->buffer->source.backend : NULL;
    return copy_tensor(tensor, tensor->dtype, layout, backend, ingot_tensor_device(tensor), out, err);
}

ingot_status ingot_tensor_copy_slot(ingot_storage *bundled, size_t index, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(bundled && out, err);
    *out = NULL;
    ingot_tensor *view;
    INGOT_TRY(ingot_tensor_view_slot(bundled, index, &view, err));
    const ingot_status status = ingot_tensor_relayout(view, NULL, out, err);
    ingot_tensor_release(view);
    return status;
}

bool ingot_tensor_maps_in_place(const ingot_tensor *tensor) {
    const ingot_storage *storage = ingot_strided_storage(tensor);
    if (!storage || (uint64_t)ingot_tensor_start(tensor) % ingot_dtype_block_elements(tensor->dtype) != 0) return false;
    const ingot_buffer *buffer = storage->buffer;
    if (!buffer->data && ingot_buffer_descriptor(buffer) < 0) return false;
    if (!ingot_dtype_is_plain(tensor->dtype)) return true;
    const size_t alignment = ingot_dtype_block_bytes(tensor->dtype) / (ingot_dtype_is_complex(tensor->dtype) ? 2 : 1);
    /* A mapping keeps the file's offset within a page. */
    return (buffer->data ? (uintptr_t)buffer->data : buffer->offset) % alignment == 0;
}

ingot_status ingot_tensor_map(const ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    const ingot_storage *storage = ingot_first_storage(tensor);
    if (storage) INGOT_TRY(ingot_buffer_check_on_host(storage->buffer, err));
    if (!storage || !ingot_tensor_maps_in_place(tensor)) return ingot_tensor_relayout(tensor, NULL, out, err);
    ingot_buffer *mapped;
    INGOT_TRY(ingot_buffer_map(storage->buffer, &mapped, err));
    ingot_frame frame;
    ingot_frame_of((ingot_tensor *)tensor, &frame);
    INGOT_TRY(ingot_storage_adopt(mapped, tensor->dtype, &frame.storage, err));
    const ingot_status status = ingot_strided_new(&frame, out, err);
    ingot_storage_release(frame.storage);
    return status;
}

ingot_status ingot_tensor_data(const ingot_tensor *tensor, const void **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    const ingot_storage *storage = ingot_strided_storage(tensor);
    if (!storage)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "the tensor is not just strides over a storage; map it first");
    const uint64_t start = (uint64_t)ingot_tensor_start(tensor);
    if (start % ingot_dtype_block_elements(tensor->dtype) != 0) {
        return ingot_fail(err, INGOT_ERR_MISALIGNED,
                          "%s element %" PRIu64 " does not start a byte; map the tensor first",
                          ingot_dtype_name(tensor->dtype), start);
    }
    INGOT_TRY(ingot_strided_check(tensor, err));
    const void *bytes;
    INGOT_TRY(ingot_buffer_data(storage->buffer, &bytes, err));
    *out = (const uint8_t *)bytes + ingot_dtype_bytes_of(tensor->dtype, start);
    return INGOT_OK;
}
