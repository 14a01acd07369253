#include "model/card/sampling.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/json_writer.h"
#include "base/settings.h"

static const struct {
    const char *name, *key;
    ingot_value_type type;
    bool needs_sampling; /* transformers applies it only with do_sample. */
} settings_table[] = {
    {"top_k", "general.sampling.top_k", INGOT_VALUE_I32, true},
    {"top_p", "general.sampling.top_p", INGOT_VALUE_F32, true},
    {"min_p", "general.sampling.min_p", INGOT_VALUE_F32, true},
    {"temperature", "general.sampling.temp", INGOT_VALUE_F32, true},
    {"repetition_penalty", "general.sampling.penalty_repeat", INGOT_VALUE_F32, false},
};

static bool read_number(const ingot_json *given, ingot_value *out) {
    double number;
    if (!ingot_json_double(given, &number)) return false;
    if (out->type == INGOT_VALUE_F32) {
        out->as.f = number;
        return number >= 0 && number <= FLT_MAX;
    }
    if (!(fabs(number) <= INT32_MAX) || number != floor(number)) return false;
    out->as.i = (int64_t)number;
    return true;
}

ingot_status ingot_sampling_to_llama(const ingot_json *settings, ingot_model *model, ingot_error *err) {
    for (size_t i = 0; i < INGOT_COUNT_OF(settings_table); i++) {
        const ingot_json *given = ingot_setting(settings, settings_table[i].name);
        ingot_value value = {.type = settings_table[i].type};
        if (read_number(given, &value)) {
            INGOT_TRY(ingot_metadata_set(&model->metadata, settings_table[i].key, &value, err));
        } else if (given) {
            ingot_warn(&model->notes, NULL, INGOT_GENERATION_FILE "'s %s is left out, as it is %.100s",
                       settings_table[i].name, ingot_excerpt_of(given).text);
        }
    }
    return INGOT_OK;
}

void ingot_sampling_to_hf(const ingot_metadata *metadata, ingot_bytes *out) {
    bool samples = false, is_greedy = false;
    for (size_t i = 0; i < INGOT_COUNT_OF(settings_table); i++) {
        ingot_value value;
        if (!ingot_metadata_get(metadata, settings_table[i].key, &value) || value.type != settings_table[i].type)
            continue;
        const bool is_float = value.type == INGOT_VALUE_F32;
        if (is_float && !isfinite(value.as.f)) continue;
        /* llama.cpp takes this to mean the likeliest token, and transformers refuses it. */
        if (strcmp(settings_table[i].name, "temperature") == 0 && value.as.f <= 0) {
            is_greedy = true;
            continue;
        }
        ingot_bytes_printf(out, "  \"%s\": ", settings_table[i].name);
        if (is_float) {
            ingot_json_write_float(out, value.as.f, true);
        } else {
            ingot_bytes_printf(out, "%d", value.as.i > 0 ? (int)value.as.i : 0); /* Both take 0 for no limit. */
        }
        ingot_bytes_text(out, ",\n");
        samples |= settings_table[i].needs_sampling;
    }
    if (samples && !is_greedy) ingot_bytes_text(out, "  \"do_sample\": true,\n");
}
