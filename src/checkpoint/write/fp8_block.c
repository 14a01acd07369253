/* Writing block FP8. schemes/fp8.c has the layout. */
#include "checkpoint/write/writer.h"
#include "tensor/affine/rounding.h"

enum { BLOCK = 128 };

static ingot_status encode(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    const ingot_rounding rounding = {
        module->matrix, BLOCK, BLOCK, INGOT_DTYPE_F8_E4M3, INGOT_LARGEST_E4M3, INGOT_DTYPE_F32, .global_scale = NULL};
    out[0].suffix = ".weight";
    out[1].suffix = ".weight_scale_inv";
    INGOT_TRY(ingot_rounded_codes_new(&rounding, INGOT_DTYPE_F8_E4M3, &out[0].tensor, err));
    return ingot_rounded_scales_new(&rounding, &out[1].tensor, err);
}

static void describe(const ingot_scheme_use *use, ingot_bytes *json) {
    (void)use;
    ingot_bytes_printf(json,
                       "{\"quant_method\":\"fp8\",\"fmt\":\"e4m3\",\"activation_scheme\":\"dynamic\","
                       "\"weight_block_size\":[%d,%d],\"modules_to_not_convert\":",
                       BLOCK, BLOCK);
}

static bool ends_in_short_block(uint64_t extent) { return extent > BLOCK && extent % BLOCK != 0; }

static const char *caution(const ingot_linear_module *module) {
    if (!ends_in_short_block(module->matrix->shape[0]) && !ends_in_short_block(module->matrix->shape[1])) return NULL;
    return "some layers are not whole 128 x 128 blocks, which transformers may decode wrongly when it has no GPU";
}

const ingot_scheme_writer ingot_fp8_block_writer = {"fp8-block",
                                                    "FP8 as DeepSeek has it, with a scale for 128 x 128 values",
                                                    {1},
                                                    .block_rows = BLOCK,
                                                    .encode = encode,
                                                    .describe = describe,
                                                    .caution = caution};
