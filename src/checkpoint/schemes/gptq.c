/* GPTQ, for N outputs, K inputs, G groups and b bits:
 *   qweight I32 [K * b / 32, N]   each column is a bit string of K codes
 *   qzeros  I32 [G, N * b / 32]   each row is a bit string of N zero points, which version 1 stores lowered by one
 *   scales  float [G, N]
 *   g_idx   I32 [K]               each input's group; optional */
#include <inttypes.h>

#include "checkpoint/schemes/words.h"

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    static const char *const formats[] = {[INGOT_GPTQ_V1] = "gptq", [INGOT_GPTQ_V2] = "gptq_v2", NULL};
    INGOT_TRY(ingot_setting_choice(config, "format", formats, &out->variant, err));
    INGOT_TRY(ingot_setting_choice(config, "checkpoint_format", formats, &out->variant, err));
    INGOT_TRY(ingot_check_known(config, INGOT_CALIBRATION_KEYS INGOT_WORD_KEYS, err));
    return ingot_prepare_words(config, INGOT_GPTQ_WIDTHS, out, err);
}

/* Version 1 subtracted from whole words, so a zero point of 0 borrowed from its neighbour. Only adding to whole words
 * undoes that. With 3 bits each field wrapped round on its own. */
static void raise_by_one(ingot_affine *zeros) {
    if (zeros->bits == 3) {
        zeros->has_codebook = true;
        for (unsigned code = 0; code < 8; code++) zeros->codebook[code] = (float)((code + 1) % 8);
    } else {
        zeros->added_to_words = UINT32_MAX / ((1U << zeros->bits) - 1);
    }
}

static ingot_status take_zero_points(ingot_stored_module *module, uint64_t groups, ingot_affine *w, ingot_error *err) {
    ingot_affine zeros = {.rows = groups, .columns = w->rows, .packing = INGOT_CODES_ALONG_ROW, .bits = w->bits};
    const ingot_form form = {"I32", 2, {groups, ingot_ceil_div(w->rows * w->bits, 32)}};
    INGOT_TRY(ingot_module_take(module, ".qzeros", form, &zeros.codes, err));
    if (module->setup->variant == INGOT_GPTQ_V1) raise_by_one(&zeros);
    INGOT_TRY(ingot_module_decode(module, &zeros, &w->zero_points, err));
    return ingot_module_transpose(module, &w->zero_points, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW};
    INGOT_TRY(ingot_module_word_settings(module, INGOT_GPTQ_WIDTHS, &w, err));
    INGOT_TRY(ingot_module_take(module, ".qweight", (ingot_form){"I32", .rank = 2}, &w.codes, err));
    const uint64_t words = w.codes->shape[0];
    if (words * 32 % w.bits != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT,
                          "component 'qweight' has %" PRIu64 " rows, which is no shape for %u bits", words, w.bits);
    }
    w.rows = w.codes->shape[1];
    w.columns = words * 32 / w.bits;
    const uint64_t groups = ingot_ceil_div(w.columns, w.group_columns);
    INGOT_TRY(ingot_module_take(module, ".scales", (ingot_form){INGOT_FLOATS, 2, {groups, w.rows}}, &w.scales, err));
    INGOT_TRY(take_zero_points(module, groups, &w, err));
    INGOT_TRY(ingot_module_take_group_index(module, &w, err));
    INGOT_TRY(ingot_module_transpose(module, &w.codes, err));
    INGOT_TRY(ingot_module_transpose(module, &w.scales, err));
    return ingot_module_decode(module, &w, out, err);
}

const ingot_scheme ingot_gptq = {"gptq", "gptq", {".qweight", ".qzeros", ".scales", ".g_idx"}, prepare, build, false};
