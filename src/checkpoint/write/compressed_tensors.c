/* Writing three formats of compressed-tensors, for weights alone. schemes/compressed_tensors.c has the layouts. */
#include <inttypes.h>

#include "checkpoint/write/writer.h"
#include "tensor/affine/rounding.h"

#define LARGEST_E2M1 6.0F

/* `weights` has the members of "weights" that depend on the format. */
static void describe(const char *format, const char *weights, const ingot_linear_module *modules, size_t count,
                     ingot_bytes *json) {
    const ingot_linear_module *quantized = modules;
    while (quantized->group == 0) quantized++;
    ingot_bytes_printf(
        json,
        "{\"quant_method\":\"compressed-tensors\",\"format\":\"%s\",\"quantization_status\":\"compressed\","
        "\"config_groups\":{\"group_0\":{\"format\":\"%s\",\"targets\":[\"Linear\"],"
        "\"weights\":{%s,\"symmetric\":true,\"dynamic\":false",
        format, format, weights);
    if (quantized->group > 1) ingot_bytes_printf(json, ",\"group_size\":%" PRIu64, quantized->group);
    ingot_bytes_text(json, "},\"input_activations\":null,\"output_activations\":null}},\"ignore\":");
    ingot_write_plain_modules(modules, count, json);
    ingot_bytes_text(json, "}");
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
        module->matrix,      1,   module->matrix->shape[1], INGOT_DTYPE_F8_E4M3, INGOT_LARGEST_E4M3,
        module->float_dtype, NULL};
    return round_module(&rounding, ".weight", INGOT_DTYPE_F8_E4M3, out, err);
}

static void describe_fp8(const ingot_linear_module *modules, size_t count, ingot_bytes *json) {
    describe("float-quantized", "\"num_bits\":8,\"type\":\"float\",\"strategy\":\"channel\"", modules, count, json);
}

static ingot_status encode_int4(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    const ingot_rounding rounding = {module->matrix, 1, module->group, INGOT_DTYPE_I4, 7.5F, module->float_dtype, NULL};
    INGOT_TRY(round_module(&rounding, ".weight_packed", INGOT_DTYPE_I32, out, err));
    out[2].suffix = ".weight_shape";
    return ingot_constant_vector(module->matrix->shape, INGOT_DTYPE_I64, 2, &out[2].tensor, err);
}

static void describe_int4(const ingot_linear_module *modules, size_t count, ingot_bytes *json) {
    describe("pack-quantized", "\"num_bits\":4,\"type\":\"int\",\"strategy\":\"group\"", modules, count, json);
}

static ingot_status encode_nvfp4(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    const ingot_rounding rounding = {
        module->matrix, 1, module->group, INGOT_DTYPE_F4_E2M1, LARGEST_E2M1, INGOT_DTYPE_F8_E4M3, module->global_scale};
    out[2].suffix = ".weight_global_scale";
    out[2].tensor = ingot_tensor_retain(module->global_scale);
    return round_module(&rounding, ".weight_packed", INGOT_DTYPE_U8, out, err);
}

static void describe_nvfp4(const ingot_linear_module *modules, size_t count, ingot_bytes *json) {
    describe("nvfp4-pack-quantized",
             "\"num_bits\":4,\"type\":\"float\",\"strategy\":\"tensor_group\","
             "\"scale_dtype\":\"torch.float8_e4m3fn\"",
             modules, count, json);
}

const ingot_scheme_writer ingot_fp8_writer = {"fp8", {1}, 0, encode_fp8, describe_fp8, NULL};
const ingot_scheme_writer ingot_int4_writer = {"int4", {128, 64, 32}, 0, encode_int4, describe_int4, NULL};
const ingot_scheme_writer ingot_nvfp4_writer = {"nvfp4",      {16},           LARGEST_E2M1 *INGOT_LARGEST_E4M3,
                                                encode_nvfp4, describe_nvfp4, NULL};
