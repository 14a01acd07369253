#include "storage/backend/vulkan/device.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"

static bool is_out_of_device_memory(VkResult result) {
    return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_TOO_MANY_OBJECTS;
}

ingot_status ingot_vulkan_check(const ingot_vulkan_device *device, VkResult result, const char *action,
                                ingot_error *err) {
    if (result == VK_SUCCESS) return INGOT_OK;
    const uint32_t index = device->facts->device.index;
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY) return ingot_fail_memory(err);
    if (is_out_of_device_memory(result))
        return ingot_fail(err, INGOT_ERR_NO_DEVICE_MEMORY, "vulkan:%" PRIu32 " has no memory left to %s", index,
                          action);
    return ingot_fail(err, INGOT_ERR_DEVICE, "vulkan:%" PRIu32 " cannot %s: VkResult %d%s", index, action, (int)result,
                      result == VK_ERROR_DEVICE_LOST ? " (the device is lost)" : "");
}

/* Vulkan lists better types first, and promises one that has the `needed` flags of either use here. */
static uint32_t choose_memory_type(const VkPhysicalDeviceMemoryProperties *memory, uint32_t allowed,
                                   VkMemoryPropertyFlags needed, VkMemoryPropertyFlags wanted) {
    uint32_t adequate = 0;
    for (uint32_t type = 0; type < memory->memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = memory->memoryTypes[type].propertyFlags;
        if (!(allowed >> type & 1) || (flags & needed) != needed) continue;
        if ((flags & wanted) == wanted) return type;
        adequate |= 1U << type;
    }
    return adequate ? (uint32_t)__builtin_ctz(adequate) : 0;
}

/* Asking for more than the device's limits is not an error that drivers must report, so those are checked first. */
static VkResult allocate_memory(ingot_vulkan_buffer *buffer, VkMemoryPropertyFlags needed,
                                VkMemoryPropertyFlags wanted) {
    ingot_vulkan_device *device = buffer->device;
    const VkPhysicalDeviceMemoryProperties *memory = &device->facts->memory;
    VkMemoryRequirements requirements;
    ingot_vk.vkGetBufferMemoryRequirements(device->handle, buffer->buffer, &requirements);
    const uint32_t type = choose_memory_type(memory, requirements.memoryTypeBits, needed, wanted);
    if (requirements.size > memory->memoryHeaps[memory->memoryTypes[type].heapIndex].size)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    const VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = requirements.size, .memoryTypeIndex = type};
    VkDeviceMemory made;
    const VkResult result = ingot_vk.vkAllocateMemory(device->handle, &info, NULL, &made);
    if (result != VK_SUCCESS) return result;
    buffer->memory = made;
    return ingot_vk.vkBindBufferMemory(device->handle, buffer->buffer, buffer->memory, 0);
}

static VkResult create_buffer(ingot_vulkan_buffer *buffer, uint64_t size) {
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = ingot_round_up(ingot_max(size, 1), INGOT_VULKAN_GRAIN),
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer made;
    const VkResult result = ingot_vk.vkCreateBuffer(buffer->device->handle, &info, NULL, &made);
    if (result == VK_SUCCESS) buffer->buffer = made;
    return result;
}

static ingot_status new_buffer(ingot_vulkan_device *device, uint64_t size, VkMemoryPropertyFlags needed,
                               VkMemoryPropertyFlags wanted, ingot_vulkan_buffer **out, ingot_error *err) {
    const ingot_vulkan_facts *facts = device->facts;
    INGOT_TRY(ingot_vulkan_check_process(facts, err));
    if (size > facts->largest_allocation) {
        return ingot_fail(err, INGOT_ERR_NO_DEVICE_MEMORY,
                          "vulkan:%" PRIu32 " has no room for a buffer of %" PRIu64 " bytes: its largest is %" PRIu64,
                          facts->device.index, size, facts->largest_allocation);
    }
    ingot_vulkan_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return ingot_fail_memory(err);
    *buffer = (ingot_vulkan_buffer){.device = device};
    const bool too_many = atomic_fetch_add(&device->allocations, 1) >= facts->most_allocations;
    VkResult result = too_many ? VK_ERROR_TOO_MANY_OBJECTS : create_buffer(buffer, size);
    if (result == VK_SUCCESS) result = allocate_memory(buffer, needed, wanted);
    if (result == VK_SUCCESS) {
        *out = buffer;
        return INGOT_OK;
    }
    ingot_vulkan_buffer_free(buffer);
    return is_out_of_device_memory(result) ? ingot_driver_fail_memory(facts->device, size, err)
                                           : ingot_vulkan_check(device, result, "allocate a buffer", err);
}

ingot_status ingot_vulkan_buffer_new(ingot_vulkan_device *device, uint64_t size, ingot_vulkan_buffer **out,
                                     ingot_error *err) {
    return new_buffer(device, size, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0, out, err);
}

void ingot_vulkan_buffer_free(ingot_vulkan_buffer *buffer) {
    if (buffer && ingot_vulkan_check_process(buffer->device->facts, NULL) == INGOT_OK) {
        ingot_vk.vkDestroyBuffer(buffer->device->handle, buffer->buffer, NULL);
        ingot_vk.vkFreeMemory(buffer->device->handle, buffer->memory, NULL);
        atomic_fetch_sub(&buffer->device->allocations, 1);
    }
    free(buffer);
}

static VkResult create_device(ingot_vulkan_device *device) {
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = device->facts->queue_family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    const VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    return ingot_vk.vkCreateDevice(device->facts->physical, &info, NULL, &device->handle);
}

static VkResult create_commands(ingot_vulkan_device *device) {
    ingot_vk.vkGetDeviceQueue(device->handle, device->facts->queue_family, 0, &device->queue);
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = device->facts->queue_family};
    VkCommandPool made;
    const VkResult result = ingot_vk.vkCreateCommandPool(device->handle, &pool, NULL, &made);
    if (result != VK_SUCCESS) return result;
    device->pool = made;
    const VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = made, .commandBufferCount = 1};
    return ingot_vk.vkAllocateCommandBuffers(device->handle, &info, &device->commands);
}

static ingot_status equip(ingot_vulkan_device *device, ingot_error *err) {
    INGOT_TRY(ingot_vulkan_check(device, create_commands(device), "make a command buffer", err));
    INGOT_TRY(new_buffer(device, INGOT_VULKAN_STAGING_BYTES,
                         VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                         VK_MEMORY_PROPERTY_HOST_CACHED_BIT, &device->staging, err));
    const VkResult result =
        ingot_vk.vkMapMemory(device->handle, device->staging->memory, 0, VK_WHOLE_SIZE, 0, &device->staging_bytes);
    return ingot_vulkan_check(device, result, "map its staging buffer", err);
}

/* On failure the device has no handle, and a later call may try again. */
static ingot_status start(ingot_vulkan_device *device, const ingot_vulkan_facts *facts, ingot_error *err) {
    *device = (ingot_vulkan_device){.facts = facts, .lock = INGOT_OS_MUTEX_INIT};
    ingot_status status = ingot_vulkan_check(device, create_device(device), "start", err);
    if (status == INGOT_OK) {
        status = equip(device, err);
        if (status == INGOT_OK) return INGOT_OK;
        ingot_vulkan_buffer_free(device->staging);
        ingot_vk.vkDestroyCommandPool(device->handle, device->pool, NULL);
        ingot_vk.vkDestroyDevice(device->handle, NULL);
    }
    device->handle = VK_NULL_HANDLE;
    return status;
}

ingot_status ingot_vulkan_open(uint32_t index, ingot_vulkan_device **out, ingot_error *err) {
    static ingot_vulkan_device devices[INGOT_VULKAN_MOST_DEVICES];
    static ingot_os_mutex opening = INGOT_OS_MUTEX_INIT;
    const ingot_vulkan_facts *facts = ingot_vulkan_facts_of(index);
    INGOT_TRY(ingot_vulkan_check_process(facts, err));
    *out = &devices[index];
    ingot_os_lock(&opening);
    const ingot_status status = (*out)->handle ? INGOT_OK : start(*out, facts, err);
    ingot_os_unlock(&opening);
    return status;
}

ingot_status ingot_vulkan_lock(ingot_vulkan_device *device, ingot_error *err) {
    INGOT_TRY(ingot_vulkan_check_process(device->facts, err));
    ingot_os_lock(&device->lock);
    return INGOT_OK;
}

void ingot_vulkan_unlock(ingot_vulkan_device *device) { ingot_os_unlock(&device->lock); }

static const VkPipelineStageFlags working_stages =
    VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

static void show_writes_to(VkCommandBuffer commands, VkPipelineStageFlags stages, VkAccessFlags access) {
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_SHADER_WRITE_BIT,
                                     .dstAccessMask = access};
    ingot_vk.vkCmdPipelineBarrier(commands, working_stages, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

ingot_status ingot_vulkan_begin(ingot_vulkan_device *device, ingot_error *err) {
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    INGOT_TRY(ingot_vulkan_check(device, ingot_vk.vkBeginCommandBuffer(device->commands, &info), "take commands", err));
    show_writes_to(device->commands, working_stages, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
    return INGOT_OK;
}

ingot_status ingot_vulkan_finish(ingot_vulkan_device *device, ingot_error *err) {
    show_writes_to(device->commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    const VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &device->commands};
    VkResult result = ingot_vk.vkEndCommandBuffer(device->commands);
    if (result == VK_SUCCESS) result = ingot_vk.vkQueueSubmit(device->queue, 1, &info, VK_NULL_HANDLE);
    if (result == VK_SUCCESS) result = ingot_vk.vkQueueWaitIdle(device->queue);
    return ingot_vulkan_check(device, result, "run commands", err);
}
