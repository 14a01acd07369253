#include "checkpoint/known.h"

/* Who wrote the file, which modules are plain (which the tensors show), and how activations are to be treated. */
#define ALWAYS_KNOWN                                                                                           \
    "quant_method producer provider *_version _name_or_path _from_model_config modules_to_not_convert ignore " \
    "ignored_layers ignored_modules exclude_modules llm_int8_skip_modules packed_modules_mapping lm_head "     \
    "dequantize activation_* kv_cache_* kv_cache"

bool ingot_is_set(const ingot_json *value) {
    return value && (value->kind == INGOT_JSON_TRUE || (value->kind >= INGOT_JSON_NUMBER && value->length > 0));
}

ingot_status ingot_check_known_key(const ingot_json *key, const char *list, ingot_error *err) {
    if (!ingot_is_set(key + 1) || ingot_lists_word(list, key->text) || ingot_lists_word(ALWAYS_KNOWN, key->text))
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "the configuration's '%.60s' is %.100s, which is not supported and may change the values",
                      key->text, ingot_excerpt_of(key + 1).text);
}

ingot_status ingot_check_known(const ingot_json *settings, const char *list, ingot_error *err) {
    INGOT_JSON_EACH_KEY (key, settings) {
        INGOT_TRY(ingot_check_known_key(key, list, err));
    }
    return INGOT_OK;
}
