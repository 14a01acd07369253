/* Running decode.comp. */
#ifndef INGOT_STORAGE_VULKAN_DECODE_H
#define INGOT_STORAGE_VULKAN_DECODE_H

#include <ingot/dtype.h>

#include "storage/backend/vulkan/device.h"

bool ingot_vulkan_decodes(ingot_dtype dtype);

/* Fills `to` with `count` F32 values, from the blocks at `offset` in `from`. The caller holds the device's lock. */
ingot_status ingot_vulkan_decode(const ingot_vulkan_buffer *from, uint64_t offset, ingot_dtype dtype, uint64_t count,
                                 const ingot_vulkan_buffer *to, ingot_error *err);

#endif
