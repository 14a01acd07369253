/* PEFT's adapter_config.json. */
#ifndef INGOT_MODEL_LORA_PEFT_SETTINGS_H
#define INGOT_MODEL_LORA_PEFT_SETTINGS_H

#include "base/pattern.h"
#include "base/settings.h"
#include "format/model.h"

#define INGOT_PEFT_SETTINGS_FILE "adapter_config.json"

/* The settings beside an adapter's tensors. `*out` is empty if there are none. */
ingot_status ingot_peft_load(const ingot_model *adapter, ingot_json_document *out, ingot_error *err);

/* An object of overrides, such as rank_pattern. Keys that are plain names are looked up, since there may be one for
 * every module; the others are regular expressions. */
typedef struct {
    const ingot_json *object;
    ingot_name_index names; /* To the key's distance from `object`. */
    struct ingot_peft_expression *expressions;
    size_t expression_count;
} ingot_peft_overrides;

typedef struct {
    const ingot_json *root;
    uint64_t rank;
    double alpha;
    bool is_rank_stabilized, has_dora;
    ingot_peft_overrides ranks, alphas;
} ingot_peft_settings;

/* Refuses a setting that is not known to leave a merge right. `*out` must be freed whatever the result. */
ingot_status ingot_peft_settings_read(const ingot_json *root, ingot_peft_settings *out, ingot_error *err);
void ingot_peft_settings_free(ingot_peft_settings *settings);

/* What the sum of a module or parameter is multiplied by. Fails if the settings give it another rank. */
ingot_status ingot_peft_scale(const ingot_peft_settings *settings, const char *name, uint64_t rank, double *out,
                              ingot_error *err);

/* Whether `end` is all of `name`, or all that follows one of its dots. `end` may be NULL. */
bool ingot_peft_name_ends_with(const char *name, const char *end);

#endif
