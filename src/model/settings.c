#include "model/settings.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json_writer.h"
#include "base/path.h"

ingot_status ingot_settings_load(const char *folder, const char *name, ingot_json_document *out, ingot_error *err) {
    *out = (ingot_json_document){0};
    char *path = ingot_path_join(folder, name);
    if (!path) return ingot_fail_memory(err);
    ingot_status status = ingot_path_exists(path) ? ingot_json_load(path, out, err) : INGOT_OK;
    if (out->root && !ingot_json_is(out->root, INGOT_JSON_OBJECT)) {
        status = ingot_in_file(path, ingot_fail(err, INGOT_ERR_BAD_FILE, "it does not hold a JSON object"), err);
        ingot_json_free(out);
    }
    free(path);
    return status;
}

ingot_status ingot_settings_load_text(const char *folder, const char *name, char **out, size_t *length,
                                      ingot_error *err) {
    *out = NULL;
    char *path = ingot_path_join(folder, name);
    if (!path) return ingot_fail_memory(err);
    const ingot_status status =
        ingot_path_exists(path) ? ingot_file_load_text(path, INGOT_JSON_MAX_BYTES, out, length, err) : INGOT_OK;
    free(path);
    return status;
}

ingot_status ingot_in_folder(const char *folder, const char *name, ingot_status status, ingot_error *err) {
    if (status == INGOT_OK) return INGOT_OK;
    char *path = ingot_path_join(folder, name);
    ingot_error_locate(err, NULL, path ? path : name);
    free(path);
    return status;
}

bool ingot_flag_or(const ingot_json *object, const char *key, bool otherwise) {
    bool flag;
    return ingot_json_bool(ingot_json_get(object, key), &flag) ? flag : otherwise;
}

ingot_status ingot_optional_count(const ingot_json *object, const char *key, uint64_t *out, ingot_error *err) {
    const ingot_json *value = ingot_setting(object, key);
    if (!value) return INGOT_OK;
    double number;
    if (!ingot_json_double(value, &number) || !(number >= 1 && number <= UINT32_MAX) || number != floor(number)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be a whole number from 1 to 2^32 - 1, not %s", key,
                          ingot_excerpt_of(value).text);
    }
    *out = (uint64_t)number;
    return INGOT_OK;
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
