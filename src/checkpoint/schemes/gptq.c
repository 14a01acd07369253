/* GPTQ, for N outputs, K inputs, G groups and b bits:
 *   qweight I32 [K * b / 32, N]   each column is a bit string of K codes
 *   qzeros  I32 [G, N * b / 32]   each row is a bit string of N zero points, which version 1 stores lowered by one
 *   scales  float [G, N]
 *   g_idx   I32 [K]               each input's group; optional */
#include <inttypes.h>

#include "base/text.h"
#include "checkpoint/scheme.h"

static const char *const widths = "2348";

typedef struct {
    unsigned bits;
    uint64_t group_size;
    size_t version; /* From 0. */
} settings;

static ingot_status read_settings(const ingot_json *config, settings *out, ingot_error *err) {
    static const char *const formats[] = {"gptq", "gptq_v2", NULL};
    *out = (settings){0};
    INGOT_TRY(ingot_setting_choice(config, "format", formats, &out->version, err));
    INGOT_TRY(ingot_setting_choice(config, "checkpoint_format", formats, &out->version, err));
    INGOT_TRY(ingot_setting_choice(config, "pack_dtype", (const char *const[]){"int32", NULL}, NULL, err));
    INGOT_TRY(ingot_setting_bits(config, ingot_setting_key(config, "bits", "w_bit"), widths, &out->bits, err));
    return ingot_setting_group_size(config, ingot_setting_key(config, "group_size", "q_group_size"), &out->group_size,
                                    err);
}

static ingot_status check(const ingot_json *config, ingot_error *err) {
    bool is_marlin = false;
    INGOT_TRY(ingot_setting_flag(config, "is_marlin_format", &is_marlin, err));
    if (is_marlin) return ingot_setting_refuse(config, "is_marlin_format", err);
    return read_settings(config, &(settings){0}, err);
}

/* The first pattern of `dynamic` that matches decides. One that starts with "-:" is about modules that are plain. */
static ingot_status override_settings(const ingot_stored_module *module, settings *s, ingot_error *err) {
    const ingot_json *dynamic = ingot_setting(module->config, "dynamic");
    INGOT_JSON_EACH_KEY (key, dynamic) {
        if (ingot_starts_with(key->text, "-:")) continue;
        bool matches;
        INGOT_TRY(ingot_setting_matches(key->text + (ingot_starts_with(key->text, "+:") ? 2 : 0), module->name,
                                        &matches, err));
        if (!matches) continue;
        const ingot_json *own = key + 1;
        if (ingot_setting(own, "bits")) INGOT_TRY(ingot_setting_bits(own, "bits", widths, &s->bits, err));
        return ingot_setting(own, "group_size") ? ingot_setting_group_size(own, "group_size", &s->group_size, err)
                                                : INGOT_OK;
    }
    return INGOT_OK;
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

static ingot_status take_zero_points(ingot_stored_module *module, const settings *s, uint64_t groups, uint64_t outputs,
                                     ingot_tensor **out, ingot_error *err) {
    ingot_affine zeros = {.rows = groups, .columns = outputs, .packing = INGOT_CODES_ALONG_ROW, .bits = s->bits};
    const ingot_form form = {"I32", 2, {groups, ingot_ceil_div(outputs * s->bits, 32)}};
    INGOT_TRY(ingot_module_take(module, ".qzeros", form, &zeros.codes, err));
    if (s->version == 0) raise_by_one(&zeros);
    INGOT_TRY(ingot_module_decode(module, &zeros, out, err));
    return ingot_module_transpose(module, out, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    settings s;
    INGOT_TRY(read_settings(module->config, &s, err));
    INGOT_TRY(override_settings(module, &s, err));
    ingot_affine w = {.packing = INGOT_CODES_ALONG_ROW, .bits = s.bits, .group_columns = s.group_size};
    INGOT_TRY(ingot_module_take(module, ".qweight", (ingot_form){"I32", .rank = 2}, &w.codes, err));
    const uint64_t words = w.codes->shape[0];
    if (words * 32 % s.bits != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT,
                          "component 'qweight' has %" PRIu64 " rows, which is no shape for %u bits", words, s.bits);
    }
    w.rows = w.codes->shape[1];
    w.columns = words * 32 / s.bits;
    const uint64_t groups = ingot_ceil_div(w.columns, s.group_size);
    INGOT_TRY(ingot_module_take(module, ".scales", (ingot_form){INGOT_FLOATS, 2, {groups, w.rows}}, &w.scales, err));
    INGOT_TRY(take_zero_points(module, &s, groups, w.rows, &w.zero_points, err));
    if (ingot_module_find(module, ".g_idx"))
        INGOT_TRY(ingot_module_take(module, ".g_idx", (ingot_form){"I32 I64", 1, {w.columns}}, &w.group_index, err));
    INGOT_TRY(ingot_module_transpose(module, &w.codes, err));
    INGOT_TRY(ingot_module_transpose(module, &w.scales, err));
    return ingot_module_decode(module, &w, out, err);
}

const ingot_scheme ingot_gptq = {"gptq", {".qweight", ".qzeros", ".scales", ".g_idx"}, ".weight", check, build};
