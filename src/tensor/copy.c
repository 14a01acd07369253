/* Giving a tensor's values new storage. */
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
    const uint64_t most = ingot_region_address(tensor, &region) ? tensor->elements : INGOT_PANEL_ELEMENTS;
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
static ingot_status write_through_host(const ingot_tensor *tensor, ingot_dtype dtype, const ingot_layout *layout,
                                       const ingot_backend_ops *backend, ingot_device device, ingot_buffer **out,
                                       ingot_error *err) {
    if (device.backend == INGOT_BACKEND_CPU) return write_on_host(tensor, dtype, layout, out, err);
    ingot_buffer *host;
    INGOT_TRY(write_on_host(tensor, dtype, layout, &host, err));
    ingot_status status = ingot_buffer_allocate_with(backend, device, host->size, out, err);
    if (status == INGOT_OK) status = ingot_buffer_write(out, 0, host->data, host->size, err);
    ingot_buffer_release(host);
    if (status != INGOT_OK) ingot_buffer_release(*out);
    return status;
}

static bool is_on_a_device(const ingot_tensor *tensor) {
    return ingot_tensor_device(tensor).backend != INGOT_BACKEND_CPU;
}

/* Consecutive bytes go to, from or within a device as they are, with no whole copy on the host. */
static ingot_status copy_tensor(const ingot_tensor *tensor, ingot_dtype dtype, const ingot_layout *layout,
                                const ingot_backend_ops *backend, ingot_device device, ingot_tensor **out,
                                ingot_error *err) {
    const bool moves =
        !layout && dtype == tensor->dtype && (is_on_a_device(tensor) || device.backend != INGOT_BACKEND_CPU);
    uint64_t offset;
    const ingot_buffer *run = moves ? ingot_strided_run(tensor, 0, tensor->elements, &offset) : NULL;
    ingot_buffer *copy;
    INGOT_TRY(run ? ingot_buffer_copy_range_to(run, offset, ingot_tensor_bytes(tensor), device, &copy, err)
                  : write_through_host(tensor, dtype, layout, backend, device, &copy, err));
    return adopt(copy, dtype, tensor, layout, out, err);
}

static ingot_status check_device_decodes(const ingot_backend_ops *backend, ingot_device device, ingot_dtype from,
                                         ingot_dtype to, ingot_error *err) {
    INGOT_TRY(ingot_dtype_check(to, err));
    if (to == INGOT_DTYPE_F32 && backend->decodes && backend->decodes(from)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE,
                      "%s:%" PRIu32 " has no decoder from %s to %s; convert the tensor on the CPU",
                      ingot_backend_name(device.backend), device.index, ingot_dtype_name(from), ingot_dtype_name(to));
}

/* A device decodes consecutive blocks, so any others are gathered first. */
static ingot_status decode_on_device(const ingot_tensor *tensor, const ingot_backend_ops *backend, ingot_device device,
                                     ingot_tensor **out, ingot_error *err) {
    uint64_t offset = 0;
    const ingot_buffer *run = ingot_strided_run(tensor, 0, tensor->elements, &offset);
    ingot_buffer *gathered = NULL, *values;
    if (!run) INGOT_TRY(write_through_host(tensor, tensor->dtype, NULL, backend, device, &gathered, err));
    const ingot_status status =
        ingot_buffer_decode(run ? run : gathered, offset, tensor->dtype, tensor->elements, &values, err);
    ingot_buffer_release(gathered);
    return status == INGOT_OK ? adopt(values, INGOT_DTYPE_F32, tensor, NULL, out, err) : status;
}

ingot_status ingot_tensor_copy(const ingot_tensor *tensor, ingot_dtype dtype, ingot_device device, ingot_tensor **out,
                               ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    const ingot_backend_ops *backend;
    INGOT_TRY(ingot_backend_find(device, &backend, err));
    const bool stays_on_device = is_on_a_device(tensor) && ingot_same_device(device, ingot_tensor_device(tensor));
    if (!stays_on_device || dtype == tensor->dtype) return copy_tensor(tensor, dtype, NULL, backend, device, out, err);
    INGOT_TRY(check_device_decodes(backend, device, tensor->dtype, dtype, err));
    return decode_on_device(tensor, backend, device, out, err);
}

ingot_status ingot_tensor_relayout(const ingot_tensor *tensor, const ingot_layout *layout, ingot_tensor **out,
                                   ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    const ingot_storage *storage = ingot_first_storage(tensor);
    const ingot_backend_ops *backend = storage ? storage->buffer->source.backend : NULL;
    return copy_tensor(tensor, tensor->dtype, layout, backend, ingot_tensor_device(tensor), out, err);
}

ingot_status ingot_tensor_copy_of_slot(ingot_storage *bundled, size_t index, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(bundled && out, err);
    *out = NULL;
    ingot_tensor *view;
    INGOT_TRY(ingot_tensor_from_slot(bundled, index, &view, err));
    const ingot_status status = ingot_tensor_relayout(view, NULL, out, err);
    ingot_tensor_release(view);
    return status;
}
