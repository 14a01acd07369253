/* MXFP4, as gpt-oss has it. The tensor X [..., N, K] is stored as these, which may also be X.blocks and X.scales:
 *   X_blocks U8 [..., N, K / 32, 16]   E2M1 codes, the low nibble first
 *   X_scales U8 [..., N, K / 32]       E8M0 */
#include <string.h>

#include "checkpoint/scheme.h"

enum { GROUP = 32, GROUP_BYTES = GROUP / 2 };

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    (void)out;
    return ingot_check_known(config, "", err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    module->weight_suffix = "";
    const bool has_dots = ingot_module_find(module, ".blocks") || ingot_module_find(module, ".scales");
    const char *blocks = has_dots ? ".blocks" : "_blocks", *scales = has_dots ? ".scales" : "_scales";
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW, .group_columns = GROUP};
    ingot_affine_use_fp4(&w);
    INGOT_TRY(ingot_module_take(module, blocks, (ingot_form){"U8", .rank = INGOT_ANY_RANK}, &w.codes, err));
    INGOT_TRY(ingot_module_take(module, scales, (ingot_form){"U8 F8_E8M0", .rank = INGOT_ANY_RANK}, &w.scales, err));
    const size_t rank = w.codes->rank - 1;
    if (w.codes->rank < 3 || w.codes->shape[rank] != GROUP_BYTES) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT,
                          "component 'blocks' has shape %s, but should have [..., rows, groups, %d]",
                          ingot_format_shape(w.codes->shape, w.codes->rank).text, GROUP_BYTES);
    }
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, w.codes->shape, rank * sizeof *shape);
    INGOT_TRY(ingot_check_component(scales, w.scales, shape, rank, err));
    w.rows = ingot_shape_product(shape, rank - 1);
    w.columns = shape[rank - 1] *= GROUP;
    INGOT_TRY(ingot_module_reshape(module, &w.codes, w.rows, w.columns / 2, err));
    INGOT_TRY(ingot_module_relabel(module, &w.scales, INGOT_DTYPE_F8_E8M0, w.rows, w.columns / GROUP, err));
    return ingot_module_decode_as(module, &w, shape, rank, out, err);
}

const ingot_scheme ingot_mxfp4 = {"mxfp4", "mxfp4", {"_blocks", "_scales", ".blocks", ".scales"},
                                  prepare, build,   false};
