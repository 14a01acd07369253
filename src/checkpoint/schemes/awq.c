/* AWQ's GEMM layout, for N outputs, K inputs and G groups. A word holds 4 bits for each of eight outputs.
 *   qweight I32 [K, N / 8]
 *   qzeros  I32 [G, N / 8]
 *   scales  float [G, N] */
#include "checkpoint/scheme.h"

static ingot_status read_group_size(const ingot_json *config, uint64_t *out, ingot_error *err) {
    static const char *const layouts[] = {"gemm", NULL};
    INGOT_TRY(ingot_setting_choice(config, "version", layouts, NULL, err));
    INGOT_TRY(ingot_setting_choice(config, "format", layouts, NULL, err));
    INGOT_TRY(ingot_setting_choice(config, "checkpoint_format", layouts, NULL, err));
    /* The original authors' packing has the same names, and says only this. */
    if (ingot_setting_says(ingot_setting(config, "backend"), "llm-awq"))
        return ingot_setting_refuse(config, "backend", err);
    bool has_zero_points = true;
    INGOT_TRY(ingot_setting_flag(config, "zero_point", &has_zero_points, err));
    if (!has_zero_points) return ingot_setting_refuse(config, "zero_point", err);
    INGOT_TRY(ingot_setting_bits(config, ingot_setting_key(config, "bits", "w_bit"), "4", &(unsigned){0}, err));
    return ingot_setting_group_size(config, ingot_setting_key(config, "group_size", "q_group_size"), out, err);
}

static ingot_status check(const ingot_json *config, ingot_error *err) {
    return read_group_size(config, &(uint64_t){0}, err);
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
    INGOT_TRY(read_group_size(module->config, &w.group_columns, err));
    const uint64_t groups = ingot_ceil_div(w.columns, w.group_columns);
    INGOT_TRY(ingot_module_take(module, ".scales", (ingot_form){INGOT_FLOATS, 2, {groups, w.rows}}, &w.scales, err));
    INGOT_TRY(ingot_module_transpose(module, &w.scales, err));
    INGOT_TRY(take_words(module, ".qzeros", groups, w.rows / 8, &zeros, err));
    INGOT_TRY(ingot_module_decode(module, &zeros, &w.zero_points, err));
    return ingot_module_decode(module, &w, out, err);
}

const ingot_scheme ingot_awq = {"awq", {".qweight", ".qzeros", ".scales"}, ".weight", check, build};
