/* The Vulkan loader, and the devices that it finds. */
#ifndef INGOT_STORAGE_VULKAN_LOADER_H
#define INGOT_STORAGE_VULKAN_LOADER_H

#include <vulkan/vulkan_core.h>

#include "storage/backend/driver.h"

/* clang-format off */
#define INGOT_VULKAN_FUNCTIONS(X) \
    X(vkCreateInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties) \
    X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceMemoryProperties) \
    X(vkGetPhysicalDeviceQueueFamilyProperties) \
    X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceQueue) X(vkQueueSubmit) X(vkQueueWaitIdle) \
    X(vkCreateBuffer) X(vkDestroyBuffer) X(vkGetBufferMemoryRequirements) X(vkBindBufferMemory) \
    X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) \
    X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer) \
    X(vkEndCommandBuffer) X(vkCmdPipelineBarrier) X(vkCmdFillBuffer) X(vkCmdCopyBuffer) \
    X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkCreateDescriptorSetLayout) X(vkCreatePipelineLayout) \
    X(vkCreateDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) X(vkCreateComputePipelines) \
    X(vkCmdBindPipeline) X(vkCmdBindDescriptorSets) X(vkCmdPushConstants) X(vkCmdDispatch)
/* clang-format on */

typedef struct {
    INGOT_VULKAN_FUNCTIONS(INGOT_OS_MEMBER)
} ingot_vulkan_functions;

enum { INGOT_VULKAN_MOST_DEVICES = 32 };

/* What is known of a device without opening it. */
typedef struct {
    ingot_device device;
    VkPhysicalDevice physical;
    uint32_t queue_family; /* One that computes, and so also transfers. */
    uint32_t most_allocations;
    uint64_t largest_allocation;
    VkPhysicalDeviceMemoryProperties memory;
    char description[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
} ingot_vulkan_facts;

/* The first call opens the loader. The rest of this header is for use after a call has returned more than 0. */
uint32_t ingot_vulkan_device_count(void);
const char *ingot_vulkan_failure(void); /* For use at any time. */

extern ingot_vulkan_functions ingot_vk;

const ingot_vulkan_facts *ingot_vulkan_facts_of(uint32_t index);

/* ingot_driver_check_process() for the loader. */
ingot_status ingot_vulkan_check_process(const ingot_vulkan_facts *facts, ingot_error *err);

#endif
