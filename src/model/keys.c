#include "model/keys.h"

#include <stdio.h>

#include "base/checked.h"

ingot_key ingot_architecture_key(const ingot_metadata *metadata, const char *suffix) {
    enum { LONGEST_NAME = 64 };
    ingot_key key = {""};
    ingot_value name;
    if (ingot_metadata_get(metadata, INGOT_ARCHITECTURE_KEY, &name) && name.type == INGOT_VALUE_STRING) {
        snprintf(key.text, sizeof key.text, "%.*s.%s", (int)ingot_min(name.as.string.length, LONGEST_NAME),
                 name.as.string.data, suffix);
    }
    return key;
}

bool ingot_architecture_is(const ingot_metadata *metadata, const char *words) {
    return ingot_metadata_says(metadata, INGOT_ARCHITECTURE_KEY, words);
}

uint64_t ingot_architecture_count(const ingot_metadata *metadata, const char *suffix, uint64_t otherwise) {
    ingot_value value, first;
    if (!ingot_metadata_get(metadata, ingot_architecture_key(metadata, suffix).text, &value)) return otherwise;
    if (value.type == INGOT_VALUE_ARRAY && ingot_value_next(&value, &first)) value = first;
    uint64_t count;
    return ingot_value_as_count(&value, &count) ? count : otherwise;
}

double ingot_architecture_float(const ingot_metadata *metadata, const char *suffix, double otherwise) {
    ingot_value value;
    const bool found = ingot_metadata_get(metadata, ingot_architecture_key(metadata, suffix).text, &value);
    return found && (value.type == INGOT_VALUE_F32 || value.type == INGOT_VALUE_F64) ? value.as.f : otherwise;
}

ingot_status ingot_architecture_set_count(ingot_metadata *metadata, const char *suffix, uint64_t count,
                                          ingot_error *err) {
    return ingot_metadata_set_count(metadata, ingot_architecture_key(metadata, suffix).text, INGOT_VALUE_U32, count,
                                    err);
}

ingot_status ingot_architecture_set_float(ingot_metadata *metadata, const char *suffix, double value,
                                          ingot_error *err) {
    return ingot_metadata_set(metadata, ingot_architecture_key(metadata, suffix).text,
                              &(ingot_value){INGOT_VALUE_F32, .as.f = value}, err);
}

bool ingot_describes_architecture(const ingot_metadata *metadata) {
    uint64_t layers;
    return ingot_metadata_get_count(metadata, ingot_architecture_key(metadata, INGOT_BLOCK_COUNT_KEY).text, &layers);
}
