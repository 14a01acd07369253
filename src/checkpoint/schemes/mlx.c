/* MLX's affine quantization, with b bits and groups of g. Experts add a leading axis to each component.
 *   weight U32 [N, K * b / 32]   each row is a bit string of K codes
 *   scales, biases float [N, K / g] */
#include <inttypes.h>
#include <string.h>

#include "checkpoint/scheme.h"

#define OWN_KEYS "bits group_size mode"

/* Leaves alone what the settings lack. */
static ingot_status read_settings(const ingot_json *settings, unsigned *bits, uint64_t *group_size, ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(settings, "mode", (const char *const[]){"affine", NULL}, NULL, err));
    if (!*bits || ingot_setting(settings, "bits")) INGOT_TRY(ingot_setting_bits(settings, "bits", "234568", bits, err));
    if (*group_size && !ingot_setting(settings, "group_size")) return INGOT_OK;
    return ingot_setting_count(settings, "group_size", group_size, err);
}

/* A key with a module's name says whether it is quantized, or holds settings that replace the common ones. */
static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    INGOT_TRY(read_settings(config, &out->bits, &out->group_size, err));
    INGOT_JSON_EACH_KEY (key, config) {
        const bool is_module = ingot_json_is(key + 1, INGOT_JSON_OBJECT) || ingot_json_is(key + 1, INGOT_JSON_FALSE) ||
                               (ingot_json_is(key + 1, INGOT_JSON_TRUE) && strchr(key->text, '.'));
        INGOT_TRY(is_module ? ingot_check_known(key + 1, OWN_KEYS, err)
                            : ingot_check_known_key(key, OWN_KEYS " output", err));
        if (is_module) INGOT_TRY(ingot_targets_add_name(&out->targets, key->text, key + 1, err));
    }
    return INGOT_OK;
}

static ingot_status take_groups(ingot_stored_module *module, const char *suffix, const uint64_t *shape, size_t rank,
                                ingot_tensor **out, ingot_error *err) {
    INGOT_TRY(ingot_module_take(module, suffix, (ingot_form){INGOT_FLOATS, .rank = INGOT_ANY_RANK}, out, err));
    INGOT_TRY(ingot_check_component(suffix, *out, shape, rank, err));
    return ingot_module_reshape(module, out, ingot_shape_product(shape, rank - 1), shape[rank - 1], err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    module->scheme = "mlx-affine";
    if (ingot_json_is(module->own, INGOT_JSON_FALSE))
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "it has quantized components, but the configuration says it is plain");
    ingot_affine w = {
        .packing = INGOT_CODES_ALONG_ROW, .bits = module->setup->bits, .group_columns = module->setup->group_size};
    INGOT_TRY(read_settings(module->own, &w.bits, &w.group_columns, err));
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

const ingot_scheme ingot_mlx = {"mlx", "mlx", {".scales", ".biases"}, prepare, build, false};
