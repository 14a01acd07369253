/* MLX's affine quantization, with b bits and groups of g. Experts add a leading axis to each component.
 *   weight U32 [N, K * b / 32]   each row is a bit string of K codes
 *   scales, biases float [N, K / g] */
#include <inttypes.h>
#include <string.h>

#include "checkpoint/scheme.h"

static ingot_status check(const ingot_json *config, ingot_error *err) {
    return ingot_setting_choice(config, "mode", (const char *const[]){"affine", NULL}, NULL, err);
}

/* A key with the module's name holds settings that replace the common ones. */
static ingot_status read_settings(const ingot_stored_module *module, ingot_affine *w, ingot_error *err) {
    const ingot_json *common = module->config, *own = ingot_setting(common, module->name);
    if (ingot_json_is(own, INGOT_JSON_FALSE))
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "it has quantized components, but the configuration says it is plain");
    INGOT_TRY(check(own, err));
    INGOT_TRY(ingot_setting_bits(ingot_setting(own, "bits") ? own : common, "bits", "234568", &w->bits, err));
    return ingot_setting_count(ingot_setting(own, "group_size") ? own : common, "group_size", &w->group_columns, err);
}

static ingot_status take_groups(ingot_stored_module *module, const char *suffix, const uint64_t *shape, size_t rank,
                                ingot_tensor **out, ingot_error *err) {
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){INGOT_FLOATS, .rank = INGOT_ANY_RANK}, out, err));
    INGOT_TRY(ingot_check_component(suffix, *out, shape, rank, err));
    return ingot_module_reshape(module, out, ingot_shape_product(shape, rank - 1), shape[rank - 1], err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    module->scheme = "mlx-affine";
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW};
    INGOT_TRY(read_settings(module, &w, err));
    INGOT_TRY(ingot_module_take(module, ".weight", (ingot_form){"U32", .rank = INGOT_ANY_RANK}, &w.codes, err));
    const size_t rank = w.codes->rank;
    const ingot_box words = ingot_tensor_box(w.codes);
    if (rank < 2 || words.columns * 32 % (w.bits * w.group_columns) != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT,
                          "component 'weight' has shape %s, which is not rows of %u-bit groups of %" PRIu64,
                          ingot_format_shape(w.codes->shape, rank).text, w.bits, w.group_columns);
    }
    w.rows = words.rows;
    w.columns = words.columns * 32 / w.bits;
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, w.codes->shape, rank * sizeof *shape);
    shape[rank - 1] = w.columns / w.group_columns;
    INGOT_TRY(take_groups(module, ".scales", shape, rank, &w.scales, err));
    INGOT_TRY(take_groups(module, ".biases", shape, rank, &w.biases, err));
    INGOT_TRY(ingot_module_reshape(module, &w.codes, words.rows, words.columns, err));
    shape[rank - 1] = w.columns;
    return ingot_module_decode_as(module, &w, shape, rank, out, err);
}

const ingot_scheme ingot_mlx = {"mlx", {".scales", ".biases"}, ".weight", check, build};
