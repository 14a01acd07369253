/* Block FP8, as DeepSeek publishes it. Blocks at the edges may be short.
 *   weight           F8_E4M3 [N, K]
 *   weight_scale_inv float, one for each block. Despite its name, it multiplies. */
#include "checkpoint/scheme.h"

static ingot_status check(const ingot_json *config, ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(config, "fmt", (const char *const[]){"e4m3", NULL}, NULL, err));
    return ingot_setting_block(config, "weight_block_size", (uint64_t[2]){0}, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    module->scheme = "fp8-block";
    uint64_t block[2];
    INGOT_TRY(ingot_setting_block(module->config, "weight_block_size", block, err));
    ingot_affine w = {.packing = INGOT_CODES_ARE_LEVELS, .bits = 8, .group_rows = block[0], .group_columns = block[1]};
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){"F8_E4M3", .rank = 2}, &w.codes, err));
    w.rows = w.codes->shape[0];
    w.columns = w.codes->shape[1];
    const ingot_form scales = {
        INGOT_FLOATS " F8_E8M0", 2, {ingot_ceil_div(w.rows, block[0]), ingot_ceil_div(w.columns, block[1])}};
    INGOT_TRY(ingot_module_take(module, ".weight_scale_inv", scales, &w.scales, err));
    return ingot_module_decode(module, &w, out, err);
}

const ingot_scheme ingot_fp8_block = {"fp8", {".weight_scale_inv"}, ".weight", check, build};
