#include "tensor/address.h"

#include <inttypes.h>

#include "base/error.h"
#include "storage/storage.h"
#include "tensor/strided.h"

static bool has_device_address(const ingot_buffer *buffer) {
    return buffer->source.backend && buffer->source.backend->device_address;
}

/* Whether the tensor is strides over a buffer that has or can get an address, with its elements aligned. */
static bool pins_in_place(const ingot_tensor *tensor) {
    const ingot_storage *storage = ingot_strided_storage(tensor);
    if (!storage || (uint64_t)ingot_tensor_start(tensor) % ingot_dtype_block_elements(tensor->dtype) != 0) return false;
    const ingot_buffer *buffer = storage->buffer;
    if (!buffer->data && !ingot_buffer_file_facts(buffer) && !has_device_address(buffer)) return false;
    if (!ingot_dtype_is_plain(tensor->dtype)) return true;
    const size_t alignment = ingot_dtype_block_bytes(tensor->dtype) / (ingot_dtype_is_complex(tensor->dtype) ? 2 : 1);
    /* A mapping keeps the file's offset within a page, and a device's allocation is aligned for any type. */
    return (buffer->data ? (uintptr_t)buffer->data : buffer->offset) % alignment == 0;
}

bool ingot_tensor_maps_in_place(const ingot_tensor *tensor) {
    return ingot_tensor_device(tensor).backend == INGOT_BACKEND_CPU && pins_in_place(tensor);
}

ingot_status ingot_tensor_pin(const ingot_tensor *tensor, ingot_tensor **out, bool *copied, ingot_error *err) {
    const ingot_storage *storage = ingot_first_storage(tensor);
    const bool on_device = storage && has_device_address(storage->buffer);
    if (storage && !on_device) INGOT_TRY(ingot_buffer_check_on_host(storage->buffer, err));
    *copied = !storage || !pins_in_place(tensor);
    if (*copied) return ingot_tensor_relayout(tensor, NULL, out, err);
    ingot_buffer *held;
    INGOT_TRY((on_device ? ingot_buffer_clone : ingot_buffer_map)(storage->buffer, &held, err));
    ingot_frame frame;
    ingot_frame_of((ingot_tensor *)tensor, &frame);
    INGOT_TRY(ingot_storage_adopt(held, tensor->dtype, &frame.storage, err));
    const ingot_status status = ingot_strided_new(&frame, out, err);
    ingot_storage_release(frame.storage);
    return status;
}

void *ingot_pinned_address(const ingot_tensor *pinned) {
    const ingot_buffer *buffer = ingot_strided_storage(pinned)->buffer;
    const uint64_t start = ingot_dtype_bytes_of(pinned->dtype, (uint64_t)ingot_tensor_start(pinned));
    if (buffer->data) return buffer->data + start;
    const uint64_t address = buffer->source.backend->device_address(buffer->source.context) + buffer->offset + start;
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the host never follows it. */
}

ingot_status ingot_tensor_map(const ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    const ingot_storage *storage = ingot_first_storage(tensor);
    if (storage) INGOT_TRY(ingot_buffer_check_on_host(storage->buffer, err));
    bool copied;
    return ingot_tensor_pin(tensor, out, &copied, err);
}

ingot_status ingot_tensor_data(const ingot_tensor *tensor, const void **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    const ingot_storage *storage = ingot_strided_storage(tensor);
    if (!storage) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "the tensor is not just strides over a storage; map it first, or get its tiles with "
                          "ingot_tensor_storage_data()");
    }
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

ingot_status ingot_tensor_storage_data(const ingot_tensor *tensor, const void **data, uint64_t *size,
                                       ingot_error *err) {
    INGOT_REQUIRE(tensor && data && size, err);
    const ingot_storage *storage = ingot_tensor_storage(tensor);
    if (!storage) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "the tensor has no one storage; copy it first");
    *size = storage->buffer->size;
    return ingot_buffer_data(storage->buffer, data, err);
}
