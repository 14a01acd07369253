/* Writing NF4, with scales that are not nested. schemes/bitsandbytes.c has the layout. */
#include <inttypes.h>
#include <stdio.h>

#include "checkpoint/write/config.h"
#include "checkpoint/write/writer.h"
#include "tensor/affine/rounding.h"
#include "tensor/affine/steps.h"
#include "tensor/computed.h"
#include "tensor/kinds.h"

enum { BLOCK = 64 };

static ingot_status reshape_in_place(ingot_tensor **tensor, const uint64_t *shape, size_t rank, ingot_error *err) {
    ingot_tensor *shaped;
    return ingot_tensor_replace(tensor, &shaped, ingot_tensor_reshape(*tensor, shape, rank, &shaped, err));
}

static ingot_status round_blocks(const ingot_linear_module *module, ingot_tensor *matrix, ingot_tensor **codes,
                                 ingot_tensor **scales, ingot_error *err) {
    const ingot_rounding rounding = {
        matrix, 1, BLOCK, INGOT_DTYPE_U4, 1, INGOT_DTYPE_F32, NULL, module->importance, module->feedback};
    INGOT_TRY(ingot_rounded_codes_new(&rounding, INGOT_DTYPE_U8, codes, err));
    INGOT_TRY(ingot_rounded_scales_new(&rounding, scales, err));
    INGOT_TRY(reshape_in_place(codes, (const uint64_t[]){(*codes)->elements, 1}, 2, err));
    return reshape_in_place(scales, (const uint64_t[]){(*scales)->elements}, 1, err);
}

static ingot_status make_state(const ingot_linear_module *module, ingot_tensor **out, ingot_error *err) {
    char text[200];
    const int length =
        snprintf(text, sizeof text,
                 "{\"quant_type\": \"nf4\", \"blocksize\": %d, \"dtype\": \"%s\", "
                 "\"shape\": [%" PRIu64 ", %" PRIu64 "]}",
                 BLOCK, ingot_torch_name(module->float_dtype), module->matrix->shape[0], module->matrix->shape[1]);
    return ingot_tensor_of_values(text, INGOT_DTYPE_U8, &(uint64_t){(uint64_t)length}, 1, out, err);
}

static ingot_status encode(const ingot_linear_module *module, ingot_components out, ingot_error *err) {
    out[0].suffix = ".weight";
    out[1].suffix = ".weight.absmax";
    out[2].suffix = ".weight.quant_map";
    out[3].suffix = ".weight.quant_state.bitsandbytes__nf4";
    INGOT_TRY(ingot_tensor_of_values(ingot_nf4_levels, INGOT_DTYPE_F32, &(uint64_t){16}, 1, &out[2].tensor, err));
    INGOT_TRY(make_state(module, &out[3].tensor, err));
    ingot_tensor *matrix = ingot_tensor_retain(module->matrix);
    ingot_status status = INGOT_OK;
    if (matrix->shape[1] % BLOCK != 0)
        status = reshape_in_place(&matrix, (const uint64_t[]){1, matrix->elements}, 2, err);
    if (status == INGOT_OK) status = round_blocks(module, matrix, &out[0].tensor, &out[1].tensor, err);
    ingot_tensor_release(matrix);
    return status;
}

static void describe(const ingot_scheme_use *use, ingot_bytes *json) {
    ingot_bytes_printf(json,
                       "{\"quant_method\":\"bitsandbytes\",\"load_in_4bit\":true,\"load_in_8bit\":false,"
                       "\"bnb_4bit_quant_type\":\"nf4\",\"bnb_4bit_use_double_quant\":false,"
                       "\"bnb_4bit_quant_storage\":\"uint8\",\"bnb_4bit_compute_dtype\":\"%s\","
                       "\"llm_int8_skip_modules\":",
                       ingot_torch_name(use->float_dtype));
}

const ingot_scheme_writer ingot_nf4_writer = {"nf4",
                                              "bitsandbytes' NF4, with a scale for 64 values",
                                              {1},
                                              .weighted_columns = BLOCK,
                                              .lacks_experts = true,
                                              .encode = encode,
                                              .describe = describe};
