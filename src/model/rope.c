#include "model/rope.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/json_writer.h"
#include "base/settings.h"
#include "model/keys.h"

#define BASE_KEY "rope.freq_base"
#define KIND_KEY "rope.scaling.type"
#define FACTOR_KEY "rope.scaling.factor"
#define ORIGINAL_CONTEXT_KEY "rope.scaling.original_context_length"
#define HF_ORIGINAL_CONTEXT_KEY "original_max_position_embeddings"

static const double usual_base = 10000;

/* YaRN's finer settings. llama.cpp has keys for some, and does not always heed those. */
static const struct {
    const char *hf, *llama;
} yarn_details[] = {
    {"attention_factor", "rope.scaling.yarn_attn_factor"},
    {"beta_fast", "rope.scaling.yarn_beta_fast"},
    {"beta_slow", "rope.scaling.yarn_beta_slow"},
    {"mscale", NULL},
    {"mscale_all_dim", NULL},
};

/* Llama 3 slows the low frequencies by `factor`, keeps the high ones, and blends between them. */
typedef struct {
    double factor, low, high;
    uint64_t original_context;
} llama3_scaling;

static const llama3_scaling usual_llama3 = {.factor = 8, .low = 1, .high = 4, .original_context = 8192};

static float divisor_at(const llama3_scaling *scaling, double base, uint64_t index, uint64_t count) {
    const double wavelength = 2 * M_PI * pow(base, (double)index / (double)count);
    const double turns = (double)scaling->original_context / wavelength;
    if (turns >= scaling->high) return 1;
    if (turns <= scaling->low) return (float)scaling->factor;
    const double kept = (turns - scaling->low) / (scaling->high - scaling->low);
    return (float)(1 / (kept + (1 - kept) / scaling->factor));
}

/* ---- To llama.cpp */

static ingot_status add_vector(ingot_model *model, const char *name, const float *values, uint64_t count,
                               ingot_error *err) {
    ingot_buffer *buffer;
    ingot_tensor *tensor;
    INGOT_TRY(ingot_buffer_copy_of(values, count * sizeof *values, &buffer, err));
    const ingot_status status = ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, &count, 1, &tensor, err);
    ingot_buffer_release(buffer);
    INGOT_TRY(status);
    return ingot_model_adopt(model, name, strlen(name), tensor, NULL, err);
}

static ingot_status add_divisors(const ingot_json *rope, double base, uint64_t count, ingot_model *model,
                                 ingot_error *err) {
    llama3_scaling scaling = usual_llama3;
    INGOT_TRY(ingot_optional_number(rope, "factor", &scaling.factor, err));
    INGOT_TRY(ingot_optional_number(rope, "low_freq_factor", &scaling.low, err));
    INGOT_TRY(ingot_optional_number(rope, "high_freq_factor", &scaling.high, err));
    INGOT_TRY(ingot_optional_count(rope, HF_ORIGINAL_CONTEXT_KEY, &scaling.original_context, err));
    if (scaling.high < scaling.low)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "high_freq_factor is below low_freq_factor");
    float *divisors = calloc(count, sizeof *divisors);
    if (!divisors) return ingot_fail_memory(err);
    for (uint64_t i = 0; i < count; i++) divisors[i] = divisor_at(&scaling, base, i, count);
    const ingot_status status = add_vector(model, INGOT_ROPE_DIVISORS, divisors, count, err);
    free(divisors);
    return status;
}

static ingot_status set_scaling(const ingot_json *rope, const char *kind, ingot_metadata *metadata, ingot_error *err) {
    double factor = 0;
    INGOT_TRY(ingot_optional_number(rope, "factor", &factor, err));
    if (factor == 0) return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s rope scaling needs a factor", kind);
    INGOT_TRY(ingot_metadata_set_string(metadata, ingot_architecture_key(metadata, KIND_KEY).text, kind, err));
    return ingot_architecture_set_float(metadata, FACTOR_KEY, factor, err);
}

static ingot_status set_yarn(const ingot_json *rope, uint64_t original_context, ingot_model *model, ingot_error *err) {
    INGOT_TRY(set_scaling(rope, "yarn", &model->metadata, err));
    INGOT_TRY(ingot_optional_count(rope, HF_ORIGINAL_CONTEXT_KEY, &original_context, err));
    INGOT_TRY(ingot_architecture_set_count(&model->metadata, ORIGINAL_CONTEXT_KEY, original_context, err));
    for (size_t i = 0; i < INGOT_COUNT_OF(yarn_details); i++) {
        if (!ingot_setting(rope, yarn_details[i].hf)) continue;
        ingot_warn(&model->notes, NULL, "llama.cpp may ignore the rope's %s, and its logits would then differ",
                   yarn_details[i].hf);
        if (!yarn_details[i].llama) continue;
        double value = 0;
        INGOT_TRY(ingot_optional_number(rope, yarn_details[i].hf, &value, err));
        INGOT_TRY(ingot_architecture_set_float(&model->metadata, yarn_details[i].llama, value, err));
    }
    if (!ingot_flag_or(rope, "truncate", true))
        ingot_warn(&model->notes, NULL, "llama.cpp ignores the rope's truncate, so its logits will differ a little");
    return INGOT_OK;
}

/* The rope's own object has the last word. */
static ingot_status read_number(const ingot_json *config, const ingot_json *rope, const char *key, double *out,
                                ingot_error *err) {
    INGOT_TRY(ingot_optional_number(config, key, out, err));
    return ingot_optional_number(rope, key, out, err);
}

ingot_status ingot_rope_to_llama(const ingot_json *config, ingot_rope_setting setting, ingot_model *model,
                                 ingot_error *err) {
    const ingot_json *rope = ingot_setting(config, ingot_setting_key(config, "rope_parameters", "rope_scaling"));
    if (rope && !ingot_json_is(rope, INGOT_JSON_OBJECT))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the rope's settings are %s, not an object",
                          ingot_excerpt_of(rope).text);
    double base = usual_base, share = 1;
    INGOT_TRY(read_number(config, rope, "rope_theta", &base, err));
    INGOT_TRY(read_number(config, rope, "partial_rotary_factor", &share, err));
    if (share != 1) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported partial_rotary_factor: it must be 1");
    INGOT_TRY(ingot_architecture_set_float(&model->metadata, BASE_KEY, base, err));

    const ingot_json *kind = ingot_setting(rope, ingot_setting_key(rope, "rope_type", "type"));
    if (!kind || ingot_json_equals(kind, "default")) return INGOT_OK;
    if (ingot_json_equals(kind, "linear")) return set_scaling(rope, "linear", &model->metadata, err);
    if (ingot_json_equals(kind, "yarn")) return set_yarn(rope, setting.context, model, err);
    if (ingot_json_equals(kind, "llama3") && setting.loads_divisors)
        return add_divisors(rope, base, setting.head_width / 2, model, err);
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "unsupported rope scaling %s: this architecture converts with linear%s and yarn, or with the "
                      "scaling taken out of the file",
                      ingot_excerpt_of(kind).text, setting.loads_divisors ? ", llama3" : "");
}

/* ---- The way back */

static void write_float(ingot_bytes *out, const char *key, double value) {
    ingot_bytes_printf(out, ", \"%s\": ", key);
    ingot_json_write_float(out, value, true);
}

static void start_scaling(ingot_bytes *out, const char *kind, double factor) {
    ingot_bytes_printf(out, ",\n  \"rope_scaling\": {\"rope_type\": \"%s\"", kind);
    write_float(out, "factor", factor);
}

static void write_original_context(ingot_bytes *out, uint64_t context) {
    ingot_bytes_printf(out, ", \"" HF_ORIGINAL_CONTEXT_KEY "\": %" PRIu64, context);
}

static bool gives_divisors(const llama3_scaling *scaling, double base, const float *divisors, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        if (!(fabsf(divisor_at(scaling, base, i, count) - divisors[i]) <= 1e-5F * divisors[i])) return false;
    }
    return true;
}

/* Published models differ only in the factor and the original context. */
static bool find_llama3(double base, const float *divisors, uint64_t count, llama3_scaling *out) {
    *out = usual_llama3;
    out->factor = divisors[count - 1];
    if (gives_divisors(out, base, divisors, count)) return true;
    for (out->original_context = 1; out->original_context <= UINT32_MAX; out->original_context *= 2) {
        if (gives_divisors(out, base, divisors, count)) return true;
    }
    return false;
}

/* With both of its lists alike, LongRoPE divides each frequency by any number. */
static void write_any_divisors(const float *divisors, uint64_t count, uint64_t context, ingot_bytes *out) {
    static const char *const lists[] = {"short_factor", "long_factor"};
    start_scaling(out, "longrope", 1);
    write_float(out, "attention_factor", 1);
    write_original_context(out, context);
    for (size_t k = 0; k < INGOT_COUNT_OF(lists); k++) {
        ingot_bytes_printf(out, ", \"%s\": [", lists[k]);
        for (uint64_t i = 0; i < count; i++) {
            ingot_json_write_float(out, divisors[i], true);
            ingot_bytes_text(out, i + 1 < count ? ", " : "]");
        }
    }
}

static ingot_status write_divisors(const ingot_entry *entry, double base, ingot_rope_setting setting, ingot_bytes *out,
                                   ingot_error *err) {
    const uint64_t count = setting.head_width / 2;
    if (entry->info.unknown_type || ingot_info_elements(&entry->info) != count)
        return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "it must hold %" PRIu64 " numbers", count);
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    float *divisors = calloc(count, sizeof *divisors);
    if (!divisors) return ingot_fail_memory(err);
    const ingot_status status = ingot_tensor_read(tensor, 0, count, INGOT_DTYPE_F32, divisors, err);
    llama3_scaling scaling;
    if (find_llama3(base, divisors, count, &scaling)) {
        start_scaling(out, "llama3", scaling.factor);
        write_float(out, "low_freq_factor", scaling.low);
        write_float(out, "high_freq_factor", scaling.high);
        write_original_context(out, scaling.original_context);
    } else {
        write_any_divisors(divisors, count, setting.context, out);
    }
    ingot_bytes_text(out, "}");
    free(divisors);
    return status;
}

static void write_yarn(const ingot_metadata *metadata, double factor, uint64_t context, ingot_bytes *out) {
    start_scaling(out, "yarn", factor);
    write_original_context(out, ingot_architecture_count(metadata, ORIGINAL_CONTEXT_KEY, context));
    for (size_t i = 0; i < INGOT_COUNT_OF(yarn_details) && yarn_details[i].llama; i++) {
        const double value = ingot_architecture_float(metadata, yarn_details[i].llama, 0);
        if (value > 0) write_float(out, yarn_details[i].hf, value);
    }
}

ingot_status ingot_rope_to_config(const ingot_model *model, ingot_rope_setting setting, ingot_bytes *out,
                                  ingot_error *err) {
    const ingot_metadata *metadata = &model->metadata;
    if (ingot_architecture_count(metadata, INGOT_ROPE_WIDTH_KEY, setting.head_width) != setting.head_width)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "transformers cannot apply rope to only part of this model's heads");
    const double base = ingot_architecture_float(metadata, BASE_KEY, usual_base);
    const double factor =
        ingot_architecture_float(metadata, FACTOR_KEY, ingot_architecture_float(metadata, "rope.scale_linear", 0));
    ingot_bytes_text(out, ",\n  \"rope_theta\": ");
    ingot_json_write_float(out, base, true);

    ingot_value kind = {INGOT_VALUE_STRING, .as.string = {"linear", strlen("linear")}};
    ingot_metadata_get(metadata, ingot_architecture_key(metadata, KIND_KEY).text, &kind);
    const ingot_entry *divisors = setting.loads_divisors ? ingot_model_entry(model, INGOT_ROPE_DIVISORS) : NULL;
    if (factor == 0 || ingot_value_equals_text(&kind, "none"))
        return divisors ? ingot_in_tensor(INGOT_ROPE_DIVISORS, write_divisors(divisors, base, setting, out, err), err)
                        : INGOT_OK;
    const bool is_yarn = ingot_value_equals_text(&kind, "yarn");
    if (divisors || !(is_yarn || ingot_value_equals_text(&kind, "linear")))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its rope scaling has no counterpart in transformers");
    if (is_yarn) {
        write_yarn(metadata, factor, setting.context, out);
    } else {
        start_scaling(out, "linear", factor);
    }
    ingot_bytes_text(out, "}");
    return INGOT_OK;
}
