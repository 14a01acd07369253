#include "convert/plan/override_keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number_text.h"
#include "base/text.h"

/* NULL unless `text` starts with `type`. */
static const char *after_type(const char *text, const char *type) {
    return ingot_starts_with(text, type) ? text + strlen(type) : NULL;
}

static bool parse_value(const char *typed, ingot_value *out) {
    const char *text;
    if ((text = after_type(typed, "int:"))) {
        /* A negative number wraps round, which is how llama.cpp spells "no token". */
        int64_t number;
        if (!ingot_parse_i64(text, strlen(text), &number) || number < INT32_MIN || number > UINT32_MAX) return false;
        *out = (ingot_value){INGOT_VALUE_U32, .as.u = (uint32_t)number};
        return true;
    }
    if ((text = after_type(typed, "float:"))) {
        out->type = INGOT_VALUE_F32;
        return ingot_parse_double(text, &out->as.f);
    }
    if ((text = after_type(typed, "bool:"))) {
        *out = (ingot_value){INGOT_VALUE_BOOL, .as.b = strcmp(text, "true") == 0};
        return out->as.b || strcmp(text, "false") == 0;
    }
    if ((text = after_type(typed, "str:"))) *out = (ingot_value){INGOT_VALUE_STRING, .as.string = {text, strlen(text)}};
    return text != NULL;
}

static ingot_status override_key(ingot_metadata *metadata, const char *override, ingot_error *err) {
    const char *equals = strchr(override, '=');
    ingot_value value;
    if (!equals || equals == override || !parse_value(equals + 1, &value)) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "--override-kv '%.200s' is not KEY=TYPE:VALUE with a value of type int (32 bits), float, "
                          "bool or str",
                          override);
    }
    if (ingot_utf8_prefix(override, strlen(override)) < strlen(override))
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "--override-kv '%.200s' is not UTF-8", override);
    char *key = ingot_copy_text(override, (size_t)(equals - override));
    const ingot_status status = key ? ingot_metadata_set(metadata, key, &value, err) : ingot_fail_memory(err);
    free(key);
    return status;
}

ingot_status ingot_override_keys(ingot_metadata *metadata, const char *const *overrides, ingot_error *err) {
    for (; overrides && *overrides; overrides++) INGOT_TRY(override_key(metadata, *overrides, err));
    return INGOT_OK;
}
