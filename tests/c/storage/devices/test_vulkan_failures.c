/* The Vulkan backend over a real driver, some of whose calls are made to fail. */
#include "shared.h"
#include "storage/backend/vulkan/device.h"

static const ingot_device first_device = {INGOT_BACKEND_VULKAN, 0};

static ingot_vulkan_functions real;
static int calls_before_failure, live_memories;

static VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *hooks,
                                VkDeviceMemory *out) {
    if (calls_before_failure-- == 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    live_memories++;
    return real.vkAllocateMemory(device, info, hooks, out);
}

static void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *hooks) {
    live_memories -= memory != VK_NULL_HANDLE;
    real.vkFreeMemory(device, memory, hooks);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
    return calls_before_failure-- == 0 ? VK_ERROR_DEVICE_LOST : real.vkQueueSubmit(queue, count, info, fence);
}

static void each_failure_is_named_and_leaks_nothing(void **state) {
    (void)state;
    if (ingot_backend_device_count(INGOT_BACKEND_VULKAN) == 0) skip();
    real = ingot_vk;
    ingot_vk.vkAllocateMemory = allocate_memory;
    ingot_vk.vkFreeMemory = free_memory;
    ingot_vk.vkQueueSubmit = submit;
    size_t out_of_memory = 0, lost = 0;
    for (int calls = 0;; calls++) {
        ingot_error err;
        calls_before_failure = calls;
        const ingot_status status = round_trip(first_device, &err);
        assert_int_equal(live_memories, calls > 0); /* The first failure is of the staging buffer, which is kept. */
        if (status == INGOT_OK) break;
        assert_non_null(strstr(err.message, "vulkan:0"));
        out_of_memory += status == INGOT_ERR_NO_DEVICE_MEMORY;
        lost += status == INGOT_ERR_DEVICE;
        assert_int_equal(out_of_memory + lost, calls + 1);
    }
    assert_true(out_of_memory >= 3 && lost >= 4);
    ingot_vulkan_device *device;
    assert_ok(ingot_vulkan_open(0, &device, &err));
    assert_int_equal(device->allocations, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_failure_is_named_and_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
