#include "base/settings.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/text.h"

const ingot_json *ingot_setting(const ingot_json *config, const char *key) {
    const ingot_json *value = ingot_json_get(config, key);
    return ingot_json_is(value, INGOT_JSON_NULL) ? NULL : value;
}

const char *ingot_setting_key(const ingot_json *config, const char *key, const char *older) {
    return !ingot_setting(config, key) && ingot_setting(config, older) ? older : key;
}

bool ingot_setting_says(const ingot_json *value, const char *text) {
    const char *said = ingot_json_string(value);
    return said && ingot_equals_any_case(said, text);
}

static ingot_status fail_setting(const ingot_json *config, const char *key, ingot_status status, const char *fault,
                                 ingot_error *err) {
    const ingot_json *value = ingot_setting(config, key);
    if (!value) return ingot_fail(err, INGOT_ERR_BAD_FILE, "the configuration lacks '%s'", key);
    return ingot_fail(err, status, "the configuration's '%s' is %.100s, which %s", key, ingot_excerpt_of(value).text,
                      fault);
}

ingot_status ingot_setting_refuse(const ingot_json *config, const char *key, ingot_error *err) {
    return fail_setting(config, key, INGOT_ERR_UNSUPPORTED, "is not supported", err);
}

ingot_status ingot_setting_choice(const ingot_json *config, const char *key, const char *const *choices, size_t *out,
                                  ingot_error *err) {
    const ingot_json *value = ingot_setting(config, key);
    if (!value) return INGOT_OK;
    for (size_t i = 0; choices[i]; i++) {
        if (!ingot_setting_says(value, choices[i])) continue;
        if (out) *out = i;
        return INGOT_OK;
    }
    return ingot_setting_refuse(config, key, err);
}

ingot_status ingot_setting_flag(const ingot_json *config, const char *key, bool *out, ingot_error *err) {
    const ingot_json *value = ingot_setting(config, key);
    if (!value || ingot_json_bool(value, out)) return INGOT_OK;
    return fail_setting(config, key, INGOT_ERR_BAD_FILE, "is not true or false", err);
}

static bool whole_number(const ingot_json *value, uint64_t largest, uint64_t *out) {
    double number;
    if (!ingot_json_double(value, &number)) return false;
    if (!(number >= 1 && number <= (double)largest) || number != floor(number)) return false;
    *out = (uint64_t)number;
    return true;
}

bool ingot_json_count(const ingot_json *value, uint64_t *out) {
    return whole_number(value, INGOT_LARGEST_SETTING, out);
}

ingot_status ingot_setting_count(const ingot_json *config, const char *key, uint64_t *out, ingot_error *err) {
    if (ingot_json_count(ingot_setting(config, key), out)) return INGOT_OK;
    return fail_setting(config, key, INGOT_ERR_BAD_FILE, "is not a positive 32-bit integer", err);
}

ingot_status ingot_setting_bits(const ingot_json *config, const char *key, const char *widths, unsigned *out,
                                ingot_error *err) {
    uint64_t bits = 0;
    INGOT_TRY(ingot_setting_count(config, key, &bits, err));
    *out = (unsigned)bits;
    return bits <= 8 && strchr(widths, '0' + (int)bits) ? INGOT_OK : ingot_setting_refuse(config, key, err);
}

ingot_status ingot_setting_group_size(const ingot_json *config, const char *key, uint64_t *out, ingot_error *err) {
    double number;
    *out = INGOT_LARGEST_SETTING;
    if (ingot_json_double(ingot_setting(config, key), &number) && number == -1) return INGOT_OK;
    return ingot_setting_count(config, key, out, err);
}

static bool parse_block(const char *text, uint64_t out[2]) {
    for (size_t k = 0; k < 2; k++) {
        char *end;
        out[k] = strtoull(text, &end, 10);
        if (out[k] == 0 || out[k] > INGOT_LARGEST_SETTING || *end != (k == 0 ? 'x' : '\0')) return false;
        text = end + 1;
    }
    return true;
}

ingot_status ingot_setting_block(const ingot_json *config, const char *key, uint64_t out[2], ingot_error *err) {
    const ingot_json *value = ingot_setting(config, key), *first = ingot_json_first(value, INGOT_JSON_ARRAY);
    if (ingot_json_string(value) && parse_block(value->text, out)) return INGOT_OK;
    if (first && value->length == 2 && ingot_json_count(first, &out[0]) && ingot_json_count(first + 1, &out[1]))
        return INGOT_OK;
    return fail_setting(config, key, INGOT_ERR_BAD_FILE, "is not two positive integers", err);
}

bool ingot_flag_or(const ingot_json *object, const char *key, bool otherwise) {
    bool flag;
    return ingot_json_bool(ingot_json_get(object, key), &flag) ? flag : otherwise;
}

ingot_status ingot_optional_count(const ingot_json *object, const char *key, uint64_t *out, ingot_error *err) {
    const ingot_json *value = ingot_setting(object, key);
    if (!value || whole_number(value, UINT32_MAX, out)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be a whole number from 1 to 2^32 - 1, not %s", key,
                      ingot_excerpt_of(value).text);
}

ingot_status ingot_optional_number(const ingot_json *object, const char *key, double *out, ingot_error *err) {
    const ingot_json *value = ingot_setting(object, key);
    if (!value || (ingot_json_double(value, out) && *out > 0 && *out <= FLT_MAX)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be a positive number, not %s", key,
                      ingot_excerpt_of(value).text);
}

ingot_json_excerpt ingot_excerpt_of(const ingot_json *value) {
    ingot_json_excerpt excerpt;
    ingot_bytes text = {0};
    if (value) ingot_json_write_value(&text, value);
    snprintf(excerpt.text, sizeof excerpt.text, "%s", text.data ? (char *)text.data : "null");
    ingot_bytes_free(&text);
    return excerpt;
}
