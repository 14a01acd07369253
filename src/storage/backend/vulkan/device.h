/* An open Vulkan device: its memory, and running commands on it. It stays open until the process ends. */
#ifndef INGOT_STORAGE_VULKAN_DEVICE_H
#define INGOT_STORAGE_VULKAN_DEVICE_H

#include <stdatomic.h>

#include "os/thread.h"
#include "storage/backend/vulkan/loader.h"

enum {
    INGOT_VULKAN_STAGING_BYTES = 8 << 20,
    INGOT_VULKAN_GRAIN = 16, /* A buffer is whole grains, at least one, since shaders read words and write vectors. */
};

typedef struct ingot_vulkan_device ingot_vulkan_device;

typedef struct {
    ingot_vulkan_device *device;
    VkBuffer buffer;
    VkDeviceMemory memory;
} ingot_vulkan_buffer;

struct ingot_vulkan_device {
    const ingot_vulkan_facts *facts;
    VkDevice handle;
    atomic_uint allocations; /* Live ones, the staging buffer among them. */
    ingot_os_mutex lock;     /* Guards all that follows, and the device's decoder. */
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    ingot_vulkan_buffer *staging; /* Every transfer with the host goes through it. */
    void *staging_bytes;
};

ingot_status ingot_vulkan_open(uint32_t index, ingot_vulkan_device **out, ingot_error *err);

/* The status for a Vulkan result. `action` completes "cannot ...". */
ingot_status ingot_vulkan_check(const ingot_vulkan_device *device, VkResult result, const char *action,
                                ingot_error *err);

/* In the device's own memory, with no particular contents. */
ingot_status ingot_vulkan_buffer_new(ingot_vulkan_device *device, uint64_t size, ingot_vulkan_buffer **out,
                                     ingot_error *err);
void ingot_vulkan_buffer_free(ingot_vulkan_buffer *buffer); /* Takes NULL. */

ingot_status ingot_vulkan_lock(ingot_vulkan_device *device, ingot_error *err);
void ingot_vulkan_unlock(ingot_vulkan_device *device);

/* With the lock held: begin, record into `device->commands`, then finish, which runs them and waits. They see all
 * earlier writes, and the host sees theirs. */
ingot_status ingot_vulkan_begin(ingot_vulkan_device *device, ingot_error *err);
ingot_status ingot_vulkan_finish(ingot_vulkan_device *device, ingot_error *err);

#endif
