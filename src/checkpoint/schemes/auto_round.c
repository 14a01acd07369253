/* AutoRound's integers, which it packs as either version of GPTQ or as AWQ. */
#include "checkpoint/schemes/words.h"

enum { AS_AWQ = INGOT_GPTQ_V2 + 1 };

/* Older releases give the packing as their `backend`, followed by a kernel. */
static ingot_status read_packing(const ingot_json *config, size_t *out, ingot_error *err) {
    static const char *const packings[] = {
        [INGOT_GPTQ_V1] = "auto auto_round:auto_gptq* auto_round:gptq auto_round:gptq:* gptq gptq:* auto_gptq",
        [INGOT_GPTQ_V2] = "auto_round auto_round:gptqmodel* auto_round:exllamav2 auto_round:triton*",
        [AS_AWQ] = "auto_round:auto_awq auto_round:awq* auto_awq awq"};
    const char *key = ingot_setting_key(config, "packing_format", "backend");
    const char *said = ingot_setting(config, key) ? ingot_json_string(ingot_setting(config, key)) : "auto";
    for (*out = 0; said && *out < INGOT_COUNT_OF(packings); ++*out) {
        if (ingot_lists_word(packings[*out], said)) return INGOT_OK;
    }
    return ingot_setting_refuse(config, key, err);
}

/* A key is a module's name, or else a pattern. Modules of 16 bits are plain. */
static ingot_status add_targets(const ingot_json *extra, bool as_patterns, ingot_setup *out, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, extra) {
        uint64_t bits;
        if (ingot_json_count(ingot_setting(key + 1, "bits"), &bits) && bits >= 16) continue;
        INGOT_TRY(ingot_check_known(key + 1, INGOT_CALIBRATION_KEYS "bits group_size data_type", err));
        INGOT_TRY(as_patterns ? ingot_targets_add_pattern(&out->targets, key->text, true, key + 1, err)
                              : ingot_targets_add_name(&out->targets, key->text, key + 1, err));
    }
    return INGOT_OK;
}

static ingot_status prepare(const ingot_json *config, ingot_setup *out, ingot_error *err) {
    INGOT_TRY(read_packing(config, &out->variant, err));
    INGOT_TRY(ingot_check_known(
        config, INGOT_CALIBRATION_KEYS "bits group_size data_type packing_format extra_config dynamic", err));
    const ingot_json *extra = ingot_setting(config, "extra_config");
    INGOT_TRY(add_targets(extra, false, out, err));
    INGOT_TRY(add_targets(extra, true, out, err));
    return ingot_prepare_words(config, INGOT_GPTQ_WIDTHS, out, err);
}

static ingot_status build(ingot_stored_module *module, ingot_tensor **out, ingot_error *err) {
    return (module->setup->variant == AS_AWQ ? ingot_awq : ingot_gptq).build(module, out, err);
}

const ingot_scheme ingot_auto_round = {
    "auto-round", "auto-round intel/auto-round", {".qweight", ".qzeros", ".scales", ".g_idx"}, prepare, build, false};
