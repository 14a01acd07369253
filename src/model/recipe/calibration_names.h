/* Finding a calibration file's keys and tensors. */
#ifndef INGOT_MODEL_RECIPE_CALIBRATION_NAMES_H
#define INGOT_MODEL_RECIPE_CALIBRATION_NAMES_H

#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "model/recipe/importance.h"

#define KEY_PREFIX "ingot.calibration."

/* Longer than any name that llama.cpp loads. */
typedef struct {
    char text[256];
} joined_name;

static inline joined_name join(const char *first, const char *second) {
    joined_name name;
    if (snprintf(name.text, sizeof name.text, "%s%s", first, second) >= (int)sizeof name.text) name.text[0] = '\0';
    return name;
}

/* Empty if the key is absent or no text. */
static inline joined_name text_of(const ingot_metadata *metadata, const char *key) {
    joined_name name = {""};
    ingot_value value;
    if (ingot_metadata_get(metadata, key, &value) && value.type == INGOT_VALUE_STRING)
        memcpy(name.text, value.as.string.data, ingot_min(value.as.string.length, sizeof name.text - 1));
    return name;
}

static inline const ingot_entry *part_of(const ingot_importance *importance, const char *weight, const char *suffix) {
    return ingot_model_entry(importance->file, join(weight, suffix).text);
}

#endif
