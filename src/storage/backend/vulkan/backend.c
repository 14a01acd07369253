/* The Vulkan backend. An allocation is an ingot_vulkan_buffer. */
#include "storage/backend/backend.h"

#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "storage/backend/vulkan/decode.h"

static const char *describe(uint32_t index) { return ingot_vulkan_facts_of(index)->description; }

static void release(void *memory) { ingot_vulkan_buffer_free(memory); }

/* Makes a buffer and takes the lock, so that the caller can fill it and then call hand_over(). */
static ingot_status start_buffer(ingot_vulkan_device *device, uint64_t size, ingot_vulkan_buffer **out,
                                 ingot_error *err) {
    INGOT_TRY(ingot_vulkan_lock(device, err));
    const ingot_status status = ingot_vulkan_buffer_new(device, size, out, err);
    if (status != INGOT_OK) ingot_vulkan_unlock(device);
    return status;
}

static ingot_status hand_over(ingot_vulkan_buffer *buffer, ingot_status filled, void **out) {
    ingot_vulkan_unlock(buffer->device);
    if (filled == INGOT_OK) {
        *out = buffer;
    } else {
        ingot_vulkan_buffer_free(buffer);
    }
    return filled;
}

static ingot_status clear(const ingot_vulkan_buffer *buffer, ingot_error *err) {
    INGOT_TRY(ingot_vulkan_begin(buffer->device, err));
    ingot_vk.vkCmdFillBuffer(buffer->device->commands, buffer->buffer, 0, VK_WHOLE_SIZE, 0);
    return ingot_vulkan_finish(buffer->device, err);
}

static ingot_status copy(const ingot_vulkan_buffer *from, const ingot_vulkan_buffer *to, VkBufferCopy range,
                         ingot_error *err) {
    INGOT_TRY(ingot_vulkan_begin(from->device, err));
    ingot_vk.vkCmdCopyBuffer(from->device->commands, from->buffer, to->buffer, 1, &range);
    return ingot_vulkan_finish(from->device, err);
}

static ingot_status allocate(uint32_t index, uint64_t size, void **memory, ingot_error *err) {
    ingot_vulkan_device *device;
    ingot_vulkan_buffer *buffer;
    INGOT_TRY(ingot_vulkan_open(index, &device, err));
    INGOT_TRY(start_buffer(device, size, &buffer, err));
    return hand_over(buffer, clear(buffer, err), memory);
}

static ingot_status upload(void *memory, uint64_t offset, const void *src, size_t length, ingot_error *err) {
    const ingot_vulkan_buffer *buffer = memory;
    ingot_vulkan_device *device = buffer->device;
    INGOT_TRY(ingot_vulkan_lock(device, err));
    ingot_status status = INGOT_OK;
    for (size_t done = 0; done < length && status == INGOT_OK; done += INGOT_VULKAN_STAGING_BYTES) {
        const VkBufferCopy range = {0, offset + done, ingot_min(length - done, INGOT_VULKAN_STAGING_BYTES)};
        memcpy(device->staging_bytes, (const uint8_t *)src + done, range.size);
        status = copy(device->staging, buffer, range, err);
    }
    ingot_vulkan_unlock(device);
    return status;
}

static ingot_status download(void *memory, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    const ingot_vulkan_buffer *buffer = memory;
    ingot_vulkan_device *device = buffer->device;
    INGOT_TRY(ingot_vulkan_lock(device, err));
    ingot_status status = INGOT_OK;
    for (size_t done = 0; done < length && status == INGOT_OK; done += INGOT_VULKAN_STAGING_BYTES) {
        const VkBufferCopy range = {offset + done, 0, ingot_min(length - done, INGOT_VULKAN_STAGING_BYTES)};
        status = copy(buffer, device->staging, range, err);
        if (status == INGOT_OK) memcpy((uint8_t *)dst + done, device->staging_bytes, range.size);
    }
    ingot_vulkan_unlock(device);
    return status;
}

static ingot_status copy_range(void *memory, uint64_t offset, uint64_t length, void **out, ingot_error *err) {
    const ingot_vulkan_buffer *from = memory;
    ingot_vulkan_buffer *to;
    INGOT_TRY(start_buffer(from->device, length, &to, err));
    return hand_over(to, copy(from, to, (VkBufferCopy){offset, 0, length}, err), out);
}

static ingot_status decode(void *memory, uint64_t offset, ingot_dtype dtype, uint64_t count, void **out,
                           ingot_error *err) {
    const ingot_vulkan_buffer *from = memory;
    ingot_vulkan_buffer *to;
    INGOT_TRY(start_buffer(from->device, count * sizeof(float), &to, err));
    return hand_over(to, ingot_vulkan_decode(from, offset, dtype, count, to, err), out);
}

const ingot_backend_ops ingot_backend_vulkan = {
    .device_count = ingot_vulkan_device_count,
    .failure = ingot_vulkan_failure,
    .describe = describe,
    .allocate = allocate,
    .upload = upload,
    .download = download,
    .copy_range = copy_range,
    .release = release,
    .decodes = ingot_vulkan_decodes,
    .decode = decode,
};
