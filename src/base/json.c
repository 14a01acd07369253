/* Looking into parsed JSON. */
#include "base/json.h"

#include <string.h>

#include "base/number_text.h"

bool ingot_json_equals(const ingot_json *value, const char *text) {
    return ingot_json_is(value, INGOT_JSON_STRING) && value->length == strlen(text) &&
           memcmp(value->text, text, value->length) == 0;
}

const ingot_json *ingot_json_get(const ingot_json *object, const char *key) {
    const size_t length = strlen(key);
    INGOT_JSON_EACH_KEY (candidate, object) {
        if (candidate->length == length && memcmp(candidate->text, key, length) == 0) return candidate + 1;
    }
    return NULL;
}

const char *ingot_json_string(const ingot_json *value) {
    return ingot_json_is(value, INGOT_JSON_STRING) && strlen(value->text) == value->length ? value->text : NULL;
}

bool ingot_json_u64(const ingot_json *value, uint64_t *out) {
    return ingot_json_is(value, INGOT_JSON_NUMBER) && ingot_parse_u64(value->text, value->length, out);
}

bool ingot_json_i64(const ingot_json *value, int64_t *out) {
    return ingot_json_is(value, INGOT_JSON_NUMBER) && ingot_parse_i64(value->text, value->length, out);
}

bool ingot_json_double(const ingot_json *value, double *out) {
    return ingot_json_is(value, INGOT_JSON_NUMBER) && ingot_parse_double(value->text, out);
}

bool ingot_json_bool(const ingot_json *value, bool *out) {
    if (!ingot_json_is(value, INGOT_JSON_TRUE) && !ingot_json_is(value, INGOT_JSON_FALSE)) return false;
    *out = value->kind == INGOT_JSON_TRUE;
    return true;
}
