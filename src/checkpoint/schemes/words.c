#include "checkpoint/schemes/words.h"

#include "base/text.h"

/* The first pattern that matches decides. One that starts with "-:" is about modules that are plain. */
ingot_status ingot_add_dynamic_targets(const ingot_json *config, const char *known, ingot_setup *out,
                                       ingot_error *err) {
    const ingot_json *dynamic = ingot_setting(config, "dynamic");
    INGOT_JSON_EACH_KEY (key, dynamic) {
        if (ingot_starts_with(key->text, "-:")) continue;
        INGOT_TRY(ingot_check_known(key + 1, known, err));
        const char *pattern = key->text + (ingot_starts_with(key->text, "+:") ? 2 : 0);
        INGOT_TRY(ingot_targets_add_pattern(&out->targets, pattern, false, key + 1, err));
    }
    return INGOT_OK;
}

static ingot_status check_integers(const ingot_json *settings, ingot_error *err) {
    INGOT_TRY(ingot_setting_choice(settings, "pack_dtype", (const char *const[]){"int32", NULL}, NULL, err));
    return ingot_setting_choice(settings, "data_type", (const char *const[]){"int", "int_sym", "int_asym", NULL}, NULL,
                                err);
}

ingot_status ingot_prepare_words(const ingot_json *config, const char *widths, ingot_setup *out, ingot_error *err) {
    const ingot_json *meta = ingot_setting(config, "meta");
    if (ingot_is_set(ingot_setting(meta, "rotation"))) return ingot_setting_refuse(meta, "rotation", err);
    INGOT_TRY(check_integers(config, err));
    INGOT_TRY(ingot_setting_bits(config, ingot_setting_key(config, "bits", "w_bit"), widths, &out->bits, err));
    const char *group_key = ingot_setting_key(config, "group_size", "q_group_size");
    INGOT_TRY(ingot_setting_group_size(config, group_key, &out->group_size, err));
    return ingot_add_dynamic_targets(config, INGOT_CALIBRATION_KEYS "bits group_size data_type pack_dtype", out, err);
}

ingot_status ingot_module_word_settings(const ingot_stored_module *module, const char *widths, ingot_affine *w,
                                        ingot_error *err) {
    const ingot_json *own = module->own;
    w->bits = module->setup->bits;
    w->group_columns = module->setup->group_size;
    INGOT_TRY(check_integers(own, err));
    if (ingot_setting(own, "bits")) INGOT_TRY(ingot_setting_bits(own, "bits", widths, &w->bits, err));
    if (!ingot_setting(own, "group_size")) return INGOT_OK;
    return ingot_setting_group_size(own, "group_size", &w->group_columns, err);
}

ingot_status ingot_module_take_group_index(ingot_stored_module *module, ingot_affine *w, ingot_error *err) {
    const bool is_shuffled = ingot_flag_or(ingot_module_settings(module, "desc_act"), "desc_act", false) &&
                             !ingot_flag_or(ingot_module_settings(module, "static_groups"), "static_groups", false) &&
                             w->group_columns < w->columns;
    if (!is_shuffled && !ingot_module_find(module, ".g_idx")) return INGOT_OK;
    const ingot_status status =
        ingot_module_take(module, ".g_idx", (ingot_form){"I32 I64", 1, {w->columns}}, &w->group_index, err);
    return is_shuffled ? ingot_in(NULL, "with 'desc_act'", status, err) : status;
}
