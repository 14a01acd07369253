#include "model/recipe/sensitivity.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "model/names.h"
#include "model/recipe/weights.h"

const ingot_rated_type ingot_rated_types[] = {
    {INGOT_DTYPE_IQ1_S, 0.479},   {INGOT_DTYPE_IQ1_M, 0.442}, {INGOT_DTYPE_IQ2_XXS, 0.337},
    {INGOT_DTYPE_IQ2_XS, 0.292},  {INGOT_DTYPE_IQ2_S, 0.243}, {INGOT_DTYPE_Q2_K, 0.265},
    {INGOT_DTYPE_IQ3_XXS, 0.180}, {INGOT_DTYPE_IQ3_S, 0.133}, {INGOT_DTYPE_Q3_K, 0.145},
    {INGOT_DTYPE_IQ4_XS, 0.0748}, {INGOT_DTYPE_Q4_K, 0.0703}, {INGOT_DTYPE_IQ4_NL, 0.0743},
    {INGOT_DTYPE_Q4_1, 0.0694},   {INGOT_DTYPE_Q5_K, 0.0348}, {INGOT_DTYPE_Q5_0, 0.0403},
    {INGOT_DTYPE_Q5_1, 0.0333},   {INGOT_DTYPE_Q6_K, 0.0167}, {INGOT_DTYPE_Q8_0, 0.00537},
    {INGOT_DTYPE_F32, 0},
};

/* For each value. An embedding that is only looked up matters little. */
static double weight_of_role(const char *name, bool is_tied) {
    switch (ingot_role_of(name)) {
    case INGOT_ROLE_EMBEDDING: return is_tied && strcmp(name, "token_embd.weight") == 0 ? 2 : 0.1;
    case INGOT_ROLE_OUTPUT: return 2;
    case INGOT_ROLE_QUERY: return 0.5;
    case INGOT_ROLE_KEY: return 2;
    case INGOT_ROLE_VALUE: return strstr(name, "qkv") ? 1.8 : 3;
    case INGOT_ROLE_ATTENTION_OUTPUT: return 1;
    case INGOT_ROLE_GATE: return 0.8;
    case INGOT_ROLE_UP:
    case INGOT_ROLE_DOWN: return 1.2;
    case INGOT_ROLE_OTHER: break;
    }
    return 2;
}

void ingot_guess_sensitivities(const ingot_model *model, double *out) {
    const ingot_metadata *keys = &model->metadata;
    const bool is_tied = !ingot_model_entry(model, "output.weight");
    const uint64_t layers = ingot_architecture_count(keys, INGOT_BLOCK_COUNT_KEY, 0);
    const uint64_t experts = ingot_architecture_count(keys, INGOT_EXPERT_COUNT_KEY, 0);
    const uint64_t used = ingot_architecture_count(keys, "expert_used_count", 0);
    for (size_t i = 0; i < model->count; i++) {
        const ingot_tensor_info *info = &model->entries[i].info;
        uint64_t layer;
        const double depth = !ingot_layer_of(info->name, &layer) ? 1 : layer + 1 == layers ? 3 : layer < 2 ? 2 : 1;
        const bool is_routed = ingot_is_expert_name(info->name) && used > 0 && used < experts;
        out[i] = (double)ingot_info_elements(info) * weight_of_role(info->name, is_tied) * depth *
                 (is_routed ? (double)used / (double)experts : 1);
    }
}

/* `*out` is below 0 if the file has none. */
static ingot_status read_sensitivity(const ingot_model *calibration, const char *name, double *out, ingot_error *err) {
    ingot_name key;
    ingot_value value;
    snprintf(key.text, sizeof key.text, "ingot.calibration.sensitivity.%s", name);
    *out = -1;
    if (!ingot_metadata_get(&calibration->metadata, key.text, &value)) return INGOT_OK;
    if (value.type == INGOT_VALUE_F32) *out = value.as.f;
    if (*out >= 0 && isfinite(*out)) return INGOT_OK;
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_BAD_FILE, "its sensitivity is negative or not a finite f32; calibrate again");
    return ingot_in_file(calibration->inputs->path, ingot_in_tensor(name, status, err), err);
}

ingot_status ingot_read_sensitivities(const ingot_model *model, const ingot_model *calibration, double *sensitivities,
                                      size_t *count, ingot_error *err) {
    double guessed = 0, measured = 0, own;
    *count = 0;
    for (size_t i = 0; i < model->count; i++) {
        INGOT_TRY(read_sensitivity(calibration, model->entries[i].info.name, &own, err));
        if (own < 0) continue;
        guessed += sensitivities[i];
        measured += own;
    }
    /* A probe that measured nothing has only missed it, so a little of the guess is kept. */
    const double kept = 0.01;
    for (size_t i = 0; i < model->count && measured > 0 && guessed > 0; i++) {
        INGOT_TRY(read_sensitivity(calibration, model->entries[i].info.name, &own, err));
        const double guess = sensitivities[i] * measured / guessed;
        sensitivities[i] = own < 0 ? guess : own + kept * guess;
        *count += own >= 0;
    }
    return INGOT_OK;
}
