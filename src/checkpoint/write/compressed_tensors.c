/* Writing three formats of compressed-tensors, for weights alone. schemes/compressed_tensors.c has the layouts. */
#include <inttypes.h>

#include "checkpoint/write/writer.h"
#include "tensor/affine/rounding.h"
#include "tensor/computed.h"

#define LARGEST_E2M1 6.0F

/* `weights` has the members of "weights" that depend on the format. */
static void describe(const char *format, const char *weights, const ingot_scheme_use *use, ingot_bytes *json) {
    ingot_bytes_printf(
        json,
        "{\"quant_method\":\"compressed-tensors\",\"format\":\"%s\",\"quantization_status\":\"compressed\","
        "\"config_groups\":{\"group_0\":{\"format\":\"%s\",\"targets\":[\"Linear\"],"
        "\"weights\":{%s,\"symmetric\":true,\"dynamic\":false",
        format, format, weights);
    if (use->group > 1) ingot_bytes_printf(json, ",\"group_size\":%" PRIu64, use->group);
    ingot_bytes_text(json, "},\"input_activations\":null,\"output_activations\":null}},\"ignore\":");
}

static ingot_status round_module(const ingot_rounding *rounding, const char *suffix, ingot_dtype dtype,
                                 ingot_components out, ingot_error *err) {
    out[0].suffix = suffix;
    out[1].suffix = ".weight_scale";
    INGOT_TRY(ingot_rounded_codes_new(rounding, dtype, &out[0].tensor, err));
    return ingot_rounded_scales_new(rounding, &out[1].tensor, err);
}

static ingot_status encode_fp8(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    const ingot_rounding rounding = {
        module->matrix,      1, module->matrix->shape[1], INGOT_DTYPE_F8_E4M3, INGOT_LARGEST_E4M3, module->float_dtype,
        .global_scale = NULL};
    return round_module(&rounding, ".weight", INGOT_DTYPE_F8_E4M3, out, err);
}

static void describe_fp8(const ingot_scheme_use *use, ingot_bytes *json) {
    describe("float-quantized", "\"num_bits\":8,\"type\":\"float\",\"strategy\":\"channel\"", use, json);
}

static ingot_status encode_int4(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    const ingot_rounding rounding = {module->matrix,      1,    module->group,      INGOT_DTYPE_I4,  7.5F,
                                     module->float_dtype, NULL, module->importance, module->feedback};
    INGOT_TRY(round_module(&rounding, ".weight_packed", INGOT_DTYPE_I32, out, err));
    out[2].suffix = ".weight_shape";
    return ingot_tensor_of_values(module->matrix->shape, INGOT_DTYPE_I64, &(uint64_t){2}, 1, &out[2].tensor, err);
}

static void describe_int4(const ingot_scheme_use *use, ingot_bytes *json) {
    describe("pack-quantized", "\"num_bits\":4,\"type\":\"int\",\"strategy\":\"group\"", use, json);
}

static ingot_status encode_nvfp4(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    const ingot_rounding rounding = {module->matrix,       1,
                                     module->group,        INGOT_DTYPE_F4_E2M1,
                                     LARGEST_E2M1,         INGOT_DTYPE_F8_E4M3,
                                     module->global_scale, module->importance,
                                     module->feedback};
    out[2].suffix = ".weight_global_scale";
    out[2].tensor = ingot_tensor_retain(module->global_scale);
    return round_module(&rounding, ".weight_packed", INGOT_DTYPE_U8, out, err);
}

static void describe_nvfp4(const ingot_scheme_use *use, ingot_bytes *json) {
    describe("nvfp4-pack-quantized",
             "\"num_bits\":4,\"type\":\"float\",\"strategy\":\"tensor_group\","
             "\"scale_dtype\":\"torch.float8_e4m3fn\"",
             use, json);
}

const ingot_scheme_writer ingot_fp8_writer = {"fp8",
                                              "compressed-tensors' FP8, with a scale for each row",
                                              {1},
                                              .lists_patterns = true,
                                              .encode = encode_fp8,
                                              .describe = describe_fp8};
const ingot_scheme_writer ingot_int4_writer = {
    "int4",
    "compressed-tensors' symmetric 4-bit integers, with a scale for 128 values",
    {128, 64, 32},
    .weighted_columns = 32,
    .lists_patterns = true,
    .encode = encode_int4,
    .describe = describe_int4};
const ingot_scheme_writer ingot_nvfp4_writer = {
    "nvfp4",
    "compressed-tensors' NVFP4, with a scale for 16 values and a global one",
    {16},
    .global_top = (LARGEST_E2M1 * INGOT_LARGEST_E4M3),
    .weighted_columns = 16,
    .lists_patterns = true,
    .encode = encode_nvfp4,
    .describe = describe_nvfp4};
