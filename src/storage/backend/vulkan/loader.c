#include "storage/backend/vulkan/loader.h"

#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "os/thread.h"

ingot_vulkan_functions ingot_vk;

static uint64_t opener;
static VkInstance instance;
static ingot_vulkan_facts devices[INGOT_VULKAN_MOST_DEVICES];
static uint32_t device_count;
static char failure[64];

static bool find_compute_family(VkPhysicalDevice physical, uint32_t *out) {
    VkQueueFamilyProperties families[16];
    uint32_t count = INGOT_COUNT_OF(families);
    ingot_vk.vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (*out = 0; *out < count; ++*out) {
        if (families[*out].queueFlags & VK_QUEUE_COMPUTE_BIT) return true;
    }
    return false;
}

static void add_if_usable(VkPhysicalDevice physical, VkPhysicalDeviceType type) {
    VkPhysicalDeviceProperties properties;
    ingot_vk.vkGetPhysicalDeviceProperties(physical, &properties);
    ingot_vulkan_facts facts = {.device = {INGOT_BACKEND_VULKAN, device_count},
                                .physical = physical,
                                .most_allocations = properties.limits.maxMemoryAllocationCount};
    if (properties.deviceType != type || properties.apiVersion < VK_API_VERSION_1_1) return;
    if (!find_compute_family(physical, &facts.queue_family)) return;
    VkPhysicalDeviceMaintenance3Properties limits = {.sType =
                                                         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceProperties2 query = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &limits};
    ingot_vk.vkGetPhysicalDeviceProperties2(physical, &query);
    facts.largest_allocation = ingot_min(limits.maxMemoryAllocationSize, INT64_MAX); /* Leaves room to round up. */
    ingot_vk.vkGetPhysicalDeviceMemoryProperties(physical, &facts.memory);
    memcpy(facts.description, properties.deviceName, sizeof facts.description);
    devices[device_count++] = facts;
}

/* `absent` is what the loader answers when there is no driver or no device, which is no failure. */
static bool succeeds(VkResult result, VkResult absent) {
    if (result < VK_SUCCESS && result != absent)
        snprintf(failure, sizeof failure, "the Vulkan driver failed (VkResult %d)", (int)result);
    return result >= VK_SUCCESS;
}

static void find_devices(void) {
#define SYMBOL(function) INGOT_OS_SYMBOL(ingot_vk, function)
    static const ingot_os_symbol symbols[] = {INGOT_VULKAN_FUNCTIONS(SYMBOL)};
    static const VkPhysicalDeviceType fastest_first[] = {
        VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER, VK_PHYSICAL_DEVICE_TYPE_CPU};
    const VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "ingot", .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    opener = ingot_driver_open(INGOT_OS_VULKAN_LIBRARY, symbols, INGOT_COUNT_OF(symbols));
    if (!opener || !succeeds(ingot_vk.vkCreateInstance(&info, NULL, &instance), VK_ERROR_INCOMPATIBLE_DRIVER)) return;
    VkPhysicalDevice found[INGOT_VULKAN_MOST_DEVICES];
    uint32_t count = INGOT_COUNT_OF(found);
    if (!succeeds(ingot_vk.vkEnumeratePhysicalDevices(instance, &count, found), VK_ERROR_INITIALIZATION_FAILED)) return;
    for (size_t rank = 0; rank < INGOT_COUNT_OF(fastest_first); rank++) {
        for (uint32_t i = 0; i < count; i++) add_if_usable(found[i], fastest_first[rank]);
    }
}

uint32_t ingot_vulkan_device_count(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, find_devices);
    return device_count;
}

const char *ingot_vulkan_failure(void) {
    ingot_vulkan_device_count();
    return *failure ? failure : NULL;
}

const ingot_vulkan_facts *ingot_vulkan_facts_of(uint32_t index) { return &devices[index]; }

ingot_status ingot_vulkan_check_process(const ingot_vulkan_facts *facts, ingot_error *err) {
    return ingot_driver_check_process(opener, facts->device, err);
}
