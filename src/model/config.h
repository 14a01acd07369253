/* A model's sizes, which transformers keeps in config.json and llama.cpp in metadata. */
#ifndef INGOT_MODEL_CONFIG_H
#define INGOT_MODEL_CONFIG_H

#include "base/json.h"
#include "format/model.h"
#include "model/architectures.h"

#define INGOT_CONFIG_FILE "config.json"

typedef struct {
    const ingot_architecture *architecture;
    uint64_t sizes[INGOT_SIZE_COUNT];
    double epsilon;
    bool is_tied; /* The embedding may stand in for the output's weight. */
} ingot_config;

/* These fill in the rest of a config that has its architecture, and refuse what the other side cannot express. */
ingot_status ingot_config_from_json(const ingot_json *json, ingot_config *config, ingot_notes *notes, ingot_error *err);
ingot_status ingot_config_from_llama(const ingot_model *model, ingot_config *config, ingot_error *err);

/* Gives `model` llama.cpp's keys. `json` is what the config came from. */
ingot_status ingot_config_to_llama(const ingot_config *config, const ingot_json *json, ingot_model *model,
                                   ingot_error *err);
/* Writes a config.json. `model` is what the config came from, and `dtype` the type to load it in. */
ingot_status ingot_config_to_json(const ingot_config *config, const ingot_model *model, ingot_dtype dtype,
                                  ingot_bytes *out, ingot_error *err);

#endif
