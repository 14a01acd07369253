/* Reading settings from JSON. As in transformers, a member that is null counts as absent. Errors name the key. */
#ifndef INGOT_BASE_SETTINGS_H
#define INGOT_BASE_SETTINGS_H

#include "base/error.h"
#include "base/json.h"

/* No extent or group of a real module comes near this, and two of them multiply without overflow. */
#define INGOT_LARGEST_SETTING ((uint64_t)INT32_MAX)

/* The member, or NULL. */
const ingot_json *ingot_setting(const ingot_json *config, const char *key);
/* `key`, unless it is absent and its `older` spelling is there. */
const char *ingot_setting_key(const ingot_json *config, const char *key, const char *older);

/* Whether the value is this text, in any letter case. */
bool ingot_setting_says(const ingot_json *value, const char *text);

/* These two leave `*out` as it was if the key is absent. `choices` ends with NULL, and `out` may be NULL. */
ingot_status ingot_setting_choice(const ingot_json *config, const char *key, const char *const *choices, size_t *out,
                                  ingot_error *err);
ingot_status ingot_setting_flag(const ingot_json *config, const char *key, bool *out, ingot_error *err);

/* The rest need the key. */
ingot_status ingot_setting_count(const ingot_json *config, const char *key, uint64_t *out, ingot_error *err);
/* One of the digits of `widths`, such as "48". */
ingot_status ingot_setting_bits(const ingot_json *config, const char *key, const char *widths, unsigned *out,
                                ingot_error *err);
/* A count, or -1 for the whole row, which gives INGOT_LARGEST_SETTING. */
ingot_status ingot_setting_group_size(const ingot_json *config, const char *key, uint64_t *out, ingot_error *err);
/* Two counts, as a list or as text such as "128x128". */
ingot_status ingot_setting_block(const ingot_json *config, const char *key, uint64_t out[2], ingot_error *err);

/* False unless the value is a whole number from 1 to INGOT_LARGEST_SETTING. */
bool ingot_json_count(const ingot_json *value, uint64_t *out);

/* Fails with INGOT_ERR_UNSUPPORTED, quoting the key and its value. */
ingot_status ingot_setting_refuse(const ingot_json *config, const char *key, ingot_error *err);

bool ingot_flag_or(const ingot_json *object, const char *key, bool otherwise);

/* These leave `*out` alone if the key is absent. A count is from 1 and fits 32 bits; a number is a positive float. */
ingot_status ingot_optional_count(const ingot_json *object, const char *key, uint64_t *out, ingot_error *err);
ingot_status ingot_optional_number(const ingot_json *object, const char *key, double *out, ingot_error *err);

/* A value as JSON, cut short if need be, for messages. */
typedef struct {
    char text[500];
} ingot_json_excerpt;

ingot_json_excerpt ingot_excerpt_of(const ingot_json *value);

#endif
