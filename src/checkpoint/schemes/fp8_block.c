/* Block FP8, as DeepSeek publishes it. Blocks at the edges may be short.
 *   weight           F8_E4M3 [N, K]
 *   weight_scale_inv float, one for each block. Despite its name, it multiplies. */
#include "checkpoint/scheme.h"

static ingot_status check(const ingot_json *config, ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(config, "fmt", (const char *const[]){"e4m3", NULL}, NULL, err));
    return ingot_setting_block(config, "weight_block_size", (uint64_t[2]){0}, err);
}

static ingot_status build(ingot_stored_layer *layer, ingot_tensor **out, ingot_error *err) {
    layer->scheme = "fp8-block";
    uint64_t block[2];
    INGOT_TRY(ingot_setting_block(layer->config, "weight_block_size", block, err));
    ingot_packed w = {.packing = INGOT_PACKED_NOT, .bits = 8, .group_rows = block[0], .group_columns = block[1]};
    INGOT_TRY(ingot_layer_take(layer, ".weight", (ingot_form){"F8_E4M3", .rank = 2}, &w.codes, err));
    w.rows = w.codes->shape[0];
    w.columns = w.codes->shape[1];
    const ingot_form scales = {
        INGOT_FLOATS " F8_E8M0", 2, {ingot_ceil_div(w.rows, block[0]), ingot_ceil_div(w.columns, block[1])}};
    INGOT_TRY(ingot_layer_take(layer, ".weight_scale_inv", scales, &w.scales, err));
    return ingot_layer_decode(layer, &w, out, err);
}

const ingot_scheme ingot_fp8_block = {"fp8", {".weight_scale_inv"}, ".weight", check, build};
