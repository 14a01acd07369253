/* Reading the JSON files of a Hugging Face folder. As in transformers, null is the same as absent. */
#ifndef INGOT_MODEL_SETTINGS_H
#define INGOT_MODEL_SETTINGS_H

#include "base/error.h"
#include "checkpoint/settings.h"

/* Loads a file that holds an object. One that is absent leaves `*out` empty. Errors name the file. */
ingot_status ingot_settings_load(const char *folder, const char *name, ingot_json_document *out, ingot_error *err);
/* The same for text, which the caller frees. */
ingot_status ingot_settings_load_text(const char *folder, const char *name, char **out, size_t *length,
                                      ingot_error *err);

/* Passes `status` through, and adds the path of a folder's file to a failure. */
ingot_status ingot_in_folder(const char *folder, const char *name, ingot_status status, ingot_error *err);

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
