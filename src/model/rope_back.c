/* From llama.cpp's keys and tensors to a config.json's rope object. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "model/keys.h"
#include "model/rope_scaling.h"

typedef struct {
    ingot_config *config;
    const ingot_metadata *metadata;
    ingot_bytes *out;
    uint64_t count; /* Of frequencies. */
} rope_writer;

static void write_float(const rope_writer *w, const char *key, double value) {
    ingot_bytes_printf(w->out, ", \"%s\": ", key);
    ingot_json_write_float(w->out, value, true);
}

static void write_kind(const rope_writer *w, const char *kind, double factor) {
    ingot_bytes_printf(w->out, "\"rope_type\": \"%s\"", kind);
    if (factor > 0) write_float(w, "factor", factor);
}

/* Unless the family writes it as a setting. */
static void write_original_context(const rope_writer *w, uint64_t context) {
    if (ingot_config_rule(w->config, "original_context")->gguf) return;
    ingot_bytes_printf(w->out, ", \"original_max_position_embeddings\": %" PRIu64, context);
}

static uint64_t context_of(const rope_writer *w) { return (uint64_t)ingot_config_value(w->config, "context"); }

static void write_list(const rope_writer *w, const char *key, const float *divisors) {
    ingot_bytes_printf(w->out, ", \"%s\": [", key);
    for (uint64_t i = 0; i < w->count; i++) {
        if (i > 0) ingot_bytes_text(w->out, ", ");
        ingot_json_write_float(w->out, divisors[i], true);
    }
    ingot_bytes_text(w->out, "]");
}

static void write_long(const rope_writer *w, const float *short_divisors, const float *long_divisors) {
    write_kind(w, "longrope", 1);
    write_float(w, "attention_factor", ingot_architecture_float(w->metadata, ATTENTION_FACTOR_KEY, 1));
    write_original_context(w, context_of(w));
    write_list(w, "short_factor", short_divisors);
    write_list(w, "long_factor", long_divisors);
}

static bool gives_divisors(const rope_writer *w, const llama3_scaling *scaling, const float *divisors) {
    const double base = ingot_config_value(w->config, "theta");
    for (uint64_t i = 0; i < w->count; i++) {
        if (!(fabsf(llama3_divisor(scaling, base, i, w->count) - divisors[i]) <= 1e-5F * divisors[i])) return false;
    }
    return true;
}

/* Published models differ only in the factor and the original context. */
static bool find_llama3(const rope_writer *w, const float *divisors, llama3_scaling *out) {
    *out = USUAL_LLAMA3;
    out->factor = divisors[w->count - 1];
    if (gives_divisors(w, out, divisors)) return true;
    for (out->original_context = 1; out->original_context <= UINT32_MAX; out->original_context *= 2) {
        if (gives_divisors(w, out, divisors)) return true;
    }
    return false;
}

static bool write_proportional(const rope_writer *w, const float *divisors) {
    uint64_t turning = 0;
    while (turning < w->count && divisors[turning] == divisors[0]) turning++;
    for (uint64_t i = turning; i < w->count; i++) {
        if (divisors[i] < UNROTATED) return false;
    }
    write_kind(w, "proportional", divisors[0] == 1 ? 0 : divisors[0]);
    const double share = (double)turning / (double)w->count;
    const bool survives_rounding = (double)(float)share == share;
    write_float(w, "partial_rotary_factor", survives_rounding ? share : share + 0.5 / (double)w->count);
    return true;
}

/* With both of its lists alike, longrope divides each frequency by any number. */
static void write_divisors(const rope_writer *w, const float *divisors) {
    llama3_scaling scaling;
    if ((w->config->family->rope & INGOT_ROPE_PROPORTIONAL) && write_proportional(w, divisors)) return;
    if (!find_llama3(w, divisors, &scaling)) {
        write_long(w, divisors, divisors);
        return;
    }
    write_kind(w, "llama3", scaling.factor);
    write_float(w, "low_freq_factor", scaling.low);
    write_float(w, "high_freq_factor", scaling.high);
    write_original_context(w, scaling.original_context);
}

/* The caller frees `*out`, whatever the result. */
static ingot_status read_divisors(const rope_writer *w, const char *name, float **out, ingot_error *err) {
    const ingot_entry *entry = ingot_model_entry(w->config->model, name);
    if (!entry || w->count == 0 || ingot_info_elements(&entry->info) != w->count) {
        return ingot_in_tensor(
            name, ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "it must hold %" PRIu64 " numbers", w->count), err);
    }
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    *out = calloc(w->count, sizeof **out);
    return *out ? ingot_tensor_read(tensor, 0, w->count, INGOT_DTYPE_F32, *out, err) : ingot_fail_memory(err);
}

static ingot_status write_from_tensors(const rope_writer *w, bool is_long, ingot_error *err) {
    float *divisors = NULL, *short_divisors = NULL;
    ingot_status status = read_divisors(w, is_long ? INGOT_ROPE_LONG_DIVISORS : INGOT_ROPE_DIVISORS, &divisors, err);
    if (status == INGOT_OK && is_long) status = read_divisors(w, INGOT_ROPE_SHORT_DIVISORS, &short_divisors, err);
    if (status == INGOT_OK && is_long) write_long(w, short_divisors, divisors);
    if (status == INGOT_OK && !is_long) write_divisors(w, divisors);
    free(short_divisors);
    free(divisors);
    return status;
}

static void write_if_given(const rope_writer *w, const char *name, const char *key) {
    const double value = ingot_architecture_float(w->metadata, key, 0);
    if (value > 0) write_float(w, name, value);
}

static void write_yarn(const rope_writer *w, double factor) {
    write_kind(w, "yarn", factor);
    write_original_context(w, ingot_architecture_count(w->metadata, ORIGINAL_CONTEXT_KEY, context_of(w)));
    const double correction = ingot_architecture_float(w->metadata, ATTENTION_FACTOR_KEY, 0);
    const double gain =
        ingot_architecture_float(w->metadata, YARN_ATTENTION_KEY, correction * llama_yarn_gain(w->config, factor));
    if (gain > 0) write_float(w, "attention_factor", gain);
    write_if_given(w, "beta_fast", BETA_FAST_KEY);
    write_if_given(w, "beta_slow", BETA_SLOW_KEY);
    if (!ingot_metadata_flag_or(w->metadata, ingot_architecture_key(w->metadata, TRUNCATE_KEY).text, true))
        ingot_bytes_text(w->out, ", \"truncate\": false");
}

bool ingot_is_rope_tensor(const ingot_family *family, const char *name) {
    if (strcmp(name, INGOT_ROPE_DIVISORS) == 0) return family->rope & (INGOT_ROPE_LLAMA3 | INGOT_ROPE_PROPORTIONAL);
    return (family->rope & INGOT_ROPE_LONG) &&
           (strcmp(name, INGOT_ROPE_LONG_DIVISORS) == 0 || strcmp(name, INGOT_ROPE_SHORT_DIVISORS) == 0);
}

static bool has_rope_tensor(const ingot_config *config, const char *name) {
    return ingot_is_rope_tensor(config->family, name) && ingot_model_entry(config->model, name);
}

ingot_status ingot_rope_to_config(ingot_config *config, ingot_bytes *out, bool *is_plain, ingot_error *err) {
    const ingot_metadata *metadata = &config->model->metadata;
    const rope_writer w = {config, metadata, out, (uint64_t)ingot_config_value(config, "rotary") / 2};
    const double factor =
        ingot_architecture_float(metadata, FACTOR_KEY, ingot_architecture_float(metadata, "rope.scale_linear", 0));
    ingot_value kind = {INGOT_VALUE_STRING, .as.string = {"linear", strlen("linear")}};
    ingot_metadata_get(metadata, ingot_architecture_key(metadata, KIND_KEY).text, &kind);
    const bool is_long = has_rope_tensor(config, INGOT_ROPE_LONG_DIVISORS);
    const bool has_tensors = is_long || has_rope_tensor(config, INGOT_ROPE_DIVISORS);
    const bool is_scaled = factor != 0 && !ingot_value_equals_text(&kind, "none");
    *is_plain = !has_tensors && !is_scaled;
    if (*is_plain) {
        write_kind(&w, "default", 0);
    } else if (!is_scaled) {
        return write_from_tensors(&w, is_long, err);
    } else if (!has_tensors && ingot_value_equals_text(&kind, "yarn")) {
        write_yarn(&w, factor);
    } else if (!has_tensors && ingot_value_equals_text(&kind, "linear")) {
        write_kind(&w, "linear", factor);
    } else {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its rope scaling has no counterpart in transformers");
    }
    return INGOT_OK;
}
