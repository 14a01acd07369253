/* BitNet's ternary weights, as transformers packs them:
 *   weight       U8 [N / 4, K]      2-bit codes of four rows that are N / 4 apart; the value is the code less one
 *   weight_scale float, one value   divides for the class bitlinear, and multiplies for autobitlinear */
#include "checkpoint/scheme.h"

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    INGOT_TRY(ingot_check_known(config, "linear_class quantization_mode rms_norm_eps", err));
    INGOT_TRY(ingot_setting_choice(config, "quantization_mode", (const char *const[]){"offline", NULL}, NULL, err));
    return ingot_setting_choice(config, "linear_class", (const char *const[]){"bitlinear", "autobitlinear", NULL},
                                &out->variant, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    const bool multiplies = module->setup->variant;
    /* Only autobitlinear also loads its codes unpacked, as floats. */
    if (ingot_module_has_plain_weight(module))
        return multiplies ? ingot_module_scale_floats(module, ".weight_scale", out, err) : INGOT_OK;
    ingot_affine w = {.packing = INGOT_CODES_FAR_ROWS,
                      .bits = 2,
                      .zero_point = 1,
                      .factor_use = multiplies ? INGOT_TIMES_FACTOR : INGOT_OVER_FACTOR};
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){"U8", .rank = 2}, &w.codes, err));
    INGOT_TRY(ingot_module_take_number(module, ".weight_scale", &w.factor, err));
    w.group_rows = w.rows = 4 * w.codes->shape[0];
    w.columns = w.codes->shape[1];
    return ingot_module_decode(module, &w, out, err);
}

const ingot_scheme ingot_bitnet = {"bitnet", "bitnet", {".weight_scale"}, prepare, build, false};
