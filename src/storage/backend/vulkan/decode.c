#include "storage/backend/vulkan/decode.h"

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"

/* decode.comp as SPIR-V, which the build embeds. */
extern const unsigned char ingot_vulkan_shader[];
extern const size_t ingot_vulkan_shader_size;

/* Buffers are bound a window at a time. These sizes are within the limits that Vulkan promises of every device: 128 MiB
 * in a binding, 65535 groups in a dispatch, and offsets aligned to 256 bytes. */
enum { WINDOW_VALUES = 1 << 24, GROUP_VALUES = 128 * 4, BINDING_ALIGNMENT = 256, BINDINGS = 2 };

static const ingot_dtype dtypes[] = {INGOT_DTYPE_F16,  INGOT_DTYPE_BF16, INGOT_DTYPE_Q8_0,
                                     INGOT_DTYPE_Q4_0, INGOT_DTYPE_Q4_K, INGOT_DTYPE_Q6_K};

/* Each part is made when first needed, and kept. So a failure loses nothing, and the next call goes on from there. */
typedef struct {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    VkPipeline pipelines[INGOT_COUNT_OF(dtypes)];
} decoder;

/* The shader's push constants. */
typedef struct {
    uint32_t first_byte, count;
} window;

static size_t place_of(ingot_dtype dtype) {
    size_t place = 0;
    while (place < INGOT_COUNT_OF(dtypes) && dtypes[place] != dtype) place++;
    return place;
}

bool ingot_vulkan_decodes(ingot_dtype dtype) { return place_of(dtype) < INGOT_COUNT_OF(dtypes); }

/* Makes `handle` with a vkCreate function unless it exists, and returns on failure. */
#define CREATE_ONCE(handle, create, device, info)                           \
    do {                                                                    \
        if (handle) break;                                                  \
        __typeof__(handle) made;                                            \
        const VkResult result = ingot_vk.create(device, info, NULL, &made); \
        if (result != VK_SUCCESS) return result;                            \
        (handle) = made;                                                    \
    } while (0)

static VkResult create_layouts(VkDevice device, decoder *parts) {
    const VkDescriptorSetLayoutBinding bindings[BINDINGS] = {
        {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
    const VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = BINDINGS, .pBindings = bindings};
    CREATE_ONCE(parts->set_layout, vkCreateDescriptorSetLayout, device, &set);
    const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(window)};
    const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1,
                                               .pSetLayouts = &parts->set_layout,
                                               .pushConstantRangeCount = 1,
                                               .pPushConstantRanges = &constants};
    CREATE_ONCE(parts->layout, vkCreatePipelineLayout, device, &layout);
    return VK_SUCCESS;
}

static VkResult create_set(VkDevice device, decoder *parts) {
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, BINDINGS};
    const VkDescriptorPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
    CREATE_ONCE(parts->pool, vkCreateDescriptorPool, device, &pool);
    const VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             .descriptorPool = parts->pool,
                                             .descriptorSetCount = 1,
                                             .pSetLayouts = &parts->set_layout};
    return parts->set ? VK_SUCCESS : ingot_vk.vkAllocateDescriptorSets(device, &set, &parts->set);
}

static VkResult create_pipeline(VkDevice device, decoder *parts, ingot_dtype dtype) {
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = ingot_vulkan_shader_size,
                                           .pCode = (const void *)ingot_vulkan_shader};
    VkShaderModule module = VK_NULL_HANDLE;
    CREATE_ONCE(module, vkCreateShaderModule, device, &code);
    const uint32_t constants[] = {dtype, (uint32_t)ingot_dtype_block_bytes(dtype),
                                  (uint32_t)ingot_dtype_block_elements(dtype)};
    const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}};
    const VkSpecializationInfo specialization = {INGOT_COUNT_OF(entries), entries, sizeof constants, constants};
    const VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                              .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                        .module = module,
                                                        .pName = "main",
                                                        .pSpecializationInfo = &specialization},
                                              .layout = parts->layout};
    const VkResult result =
        ingot_vk.vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &parts->pipelines[place_of(dtype)]);
    ingot_vk.vkDestroyShaderModule(device, module, NULL);
    return result;
}

static VkResult prepare(VkDevice device, decoder *parts, ingot_dtype dtype) {
    if (parts->pipelines[place_of(dtype)]) return VK_SUCCESS;
    VkResult result = create_layouts(device, parts);
    if (result == VK_SUCCESS) result = create_set(device, parts);
    return result == VK_SUCCESS ? create_pipeline(device, parts, dtype) : result;
}

static ingot_status dispatch(ingot_vulkan_device *device, const decoder *parts, ingot_dtype dtype,
                             const VkDescriptorBufferInfo *ranges, window constants, ingot_error *err) {
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = parts->set,
                                        .descriptorCount = BINDINGS, /* Runs on into the second binding. */
                                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                        .pBufferInfo = ranges};
    ingot_vk.vkUpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
    INGOT_TRY(ingot_vulkan_begin(device, err));
    VkCommandBuffer commands = device->commands;
    const VkPipelineBindPoint compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    ingot_vk.vkCmdBindPipeline(commands, compute, parts->pipelines[place_of(dtype)]);
    ingot_vk.vkCmdBindDescriptorSets(commands, compute, parts->layout, 0, 1, &parts->set, 0, NULL);
    ingot_vk.vkCmdPushConstants(commands, parts->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants, &constants);
    ingot_vk.vkCmdDispatch(commands, (uint32_t)ingot_ceil_div(constants.count, GROUP_VALUES), 1, 1);
    return ingot_vulkan_finish(device, err);
}

ingot_status ingot_vulkan_decode(const ingot_vulkan_buffer *from, uint64_t offset, ingot_dtype dtype, uint64_t count,
                                 const ingot_vulkan_buffer *to, ingot_error *err) {
    static decoder decoders[INGOT_VULKAN_MOST_DEVICES];
    ingot_vulkan_device *device = from->device;
    decoder *parts = &decoders[device->facts->device.index];
    INGOT_TRY(ingot_vulkan_check(device, prepare(device->handle, parts, dtype), "load a decoder", err));
    for (uint64_t done = 0; done < count; done += WINDOW_VALUES) {
        const uint64_t start = offset + ingot_dtype_bytes_of(dtype, done);
        const window part = {(uint32_t)(start % BINDING_ALIGNMENT), (uint32_t)ingot_min(count - done, WINDOW_VALUES)};
        const uint64_t bytes = part.first_byte + ingot_dtype_bytes_of(dtype, part.count);
        const VkDescriptorBufferInfo ranges[BINDINGS] = {
            {from->buffer, start - part.first_byte, ingot_round_up(bytes, INGOT_VULKAN_GRAIN)},
            {to->buffer, done * sizeof(float), ingot_round_up(part.count * sizeof(float), INGOT_VULKAN_GRAIN)}};
        INGOT_TRY(dispatch(device, parts, dtype, ranges, part, err));
    }
    return INGOT_OK;
}
