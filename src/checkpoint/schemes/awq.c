/* AWQ's GEMM layout, for N outputs, K inputs and G groups. A word holds 4 bits for each of eight outputs.
 *   qweight I32 [K, N / 8]
 *   qzeros  I32 [G, N / 8]   may be absent if it is symmetric, and are then 8
 *   scales  float [G, N] */
#include "checkpoint/schemes/words.h"

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    static const char *const layouts[] = {"gemm", NULL};
    INGOT_TRY(ingot_setting_choice(config, "version", layouts, NULL, err));
    INGOT_TRY(ingot_setting_choice(config, "format", layouts, NULL, err));
    INGOT_TRY(ingot_setting_choice(config, "checkpoint_format", layouts, NULL, err));
    /* The original authors' packing has the same names, and says only this. */
    if (ingot_setting_says(ingot_setting(config, "backend"), "llm-awq"))
        return ingot_setting_refuse(config, "backend", err);
    INGOT_TRY(ingot_setting_flag(config, "zero_point", &(bool){true}, err));
    INGOT_TRY(ingot_check_known(config, INGOT_CALIBRATION_KEYS INGOT_WORD_KEYS "version zero_point", err));
    return ingot_prepare_words(config, "4", out, err);
}

static ingot_status take_words(ingot_stored_module *module, const char *suffix, uint64_t rows, uint64_t columns,
                               ingot_affine *out, ingot_error *err) {
    *out = (ingot_affine){.packing = INGOT_CODES_EVEN_ODD_ROWS, .bits = 4};
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){"I32", 2, {rows, columns}}, &out->codes, err));
    out->rows = 8 * out->codes->shape[1];
    out->columns = out->codes->shape[0];
    return ingot_module_transpose(module, &out->codes, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    ingot_affine w, zeros;
    INGOT_TRY(take_words(module, ".qweight", 0, 0, &w, err));
    INGOT_TRY(ingot_module_word_settings(module, "4", &w, err));
    const uint64_t groups = ingot_ceil_div(w.columns, w.group_columns);
    INGOT_TRY(ingot_module_take(module, ".scales", (ingot_form){INGOT_FLOATS, 2, {groups, w.rows}}, &w.scales, err));
    INGOT_TRY(ingot_module_transpose(module, &w.scales, err));
    if (ingot_module_find(module, ".qzeros") || ingot_flag_or(module->config, "zero_point", true)) {
        INGOT_TRY(take_words(module, ".qzeros", groups, w.rows / 8, &zeros, err));
        INGOT_TRY(ingot_module_decode(module, &zeros, &w.zero_points, err));
    } else {
        w.zero_point = 8;
    }
    if (ingot_module_find(module, ".g_idx")) INGOT_TRY(ingot_module_take_group_index(module, &w, err));
    return ingot_module_decode(module, &w, out, err);
}

const ingot_scheme ingot_awq = {"awq", "awq", {".qweight", ".qzeros", ".scales"}, prepare, build, false};
