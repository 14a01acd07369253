/* From a config.json's rope object to llama.cpp's keys and tensors. */
#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/words.h"
#include "model/keys.h"
#include "model/rope_scaling.h"
#include "tensor/computed.h"

typedef struct {
    ingot_config *config;
    ingot_model *model;
    uint64_t count;  /* Of frequencies. */
    float *divisors; /* Room for one of each. */
} rope_job;

static const ingot_json *member_of(const rope_job *job, const char *key) {
    ingot_name path;
    snprintf(path.text, sizeof path.text, "rope.%s", key);
    return ingot_config_member(job->config, path.text, 0, NULL);
}

static bool is_positive(const ingot_json *value, double *out) {
    return ingot_json_double(value, out) && *out > 0 && *out <= FLT_MAX;
}

/* Leaves `*out` alone if the member is absent. */
static ingot_status read_number(const rope_job *job, const char *key, double *out, ingot_error *err) {
    const ingot_json *value = member_of(job, key);
    if (!value || is_positive(value, out)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be a positive number, not %s", key,
                      ingot_excerpt_of(value).text);
}

static ingot_status set_float(const rope_job *job, const char *key, double value, ingot_error *err) {
    return ingot_architecture_set_float(&job->model->metadata, key, value, err);
}

static ingot_status add_divisors(const rope_job *job, const char *name, ingot_error *err) {
    ingot_tensor *tensor;
    INGOT_TRY(ingot_tensor_of_values(job->divisors, INGOT_DTYPE_F32, &job->count, 1, &tensor, err));
    return ingot_model_adopt(job->model, name, strlen(name), tensor, NULL, err);
}

static uint64_t original_context(const rope_job *job) {
    return (uint64_t)ingot_config_value(job->config, "original_context");
}

static double context_ratio(const rope_job *job) {
    return ingot_config_value(job->config, "context / original_context");
}

static ingot_status set_scaling(const rope_job *job, const char *kind, double *factor, ingot_error *err) {
    ingot_metadata *metadata = &job->model->metadata;
    INGOT_TRY(read_number(job, "factor", factor, err));
    if (*factor == 0) return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s rope scaling needs a factor", kind);
    INGOT_TRY(ingot_metadata_set_string(metadata, ingot_architecture_key(metadata, KIND_KEY).text, kind, err));
    return set_float(job, FACTOR_KEY, *factor, err);
}

static ingot_status set_linear(const rope_job *job, ingot_error *err) {
    return set_scaling(job, "linear", &(double){0}, err);
}

/* llama.cpp reads these only for a family that says so. */
static ingot_status set_beta(const rope_job *job, const char *name, const char *key, double usual, ingot_error *err) {
    double beta = usual;
    if (!member_of(job, name)) return INGOT_OK;
    INGOT_TRY(read_number(job, name, &beta, err));
    if (beta != usual && !(job->config->family->rope & INGOT_ROPE_BETAS))
        ingot_warn(&job->model->notes, NULL, "llama.cpp ignores the rope's %s, so its logits will differ", name);
    return set_float(job, key, beta, err);
}

static ingot_status set_yarn_gain(const rope_job *job, double factor, ingot_error *err) {
    double mscale = 0, all_dim = 0;
    ingot_json_double(member_of(job, "mscale"), &mscale);
    ingot_json_double(member_of(job, "mscale_all_dim"), &all_dim);
    double gain =
        mscale > 0 && all_dim > 0 ? yarn_gain(factor, mscale) / yarn_gain(factor, all_dim) : yarn_gain(factor, 1);
    INGOT_TRY(read_number(job, "attention_factor", &gain, err));
    if (member_of(job, "attention_factor")) INGOT_TRY(set_float(job, YARN_ATTENTION_KEY, gain, err));
    const double correction = gain / llama_yarn_gain(job->config, factor);
    if (fabs(correction - 1) < 1e-6) return INGOT_OK;
    if (!ingot_config_rule(job->config, "latent_rank")) return set_float(job, ATTENTION_FACTOR_KEY, correction, err);
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "unsupported attention_factor: llama.cpp would scale the whole of a latent head by it");
}

static ingot_status set_yarn(const rope_job *job, ingot_error *err) {
    ingot_metadata *metadata = &job->model->metadata;
    double factor = context_ratio(job) > 1 ? context_ratio(job) : 0;
    INGOT_TRY(set_scaling(job, "yarn", &factor, err));
    INGOT_TRY(ingot_architecture_set_count(metadata, ORIGINAL_CONTEXT_KEY, original_context(job), err));
    INGOT_TRY(set_yarn_gain(job, factor, err));
    INGOT_TRY(set_beta(job, "beta_fast", BETA_FAST_KEY, 32, err));
    INGOT_TRY(set_beta(job, "beta_slow", BETA_SLOW_KEY, 1, err));
    if (!ingot_json_is(member_of(job, "truncate"), INGOT_JSON_FALSE)) return INGOT_OK;
    ingot_warn(&job->model->notes, NULL, "llama.cpp ignores the rope's truncate, so its logits will differ a little");
    return ingot_metadata_set_flag(metadata, ingot_architecture_key(metadata, TRUNCATE_KEY).text, false, err);
}

static ingot_status set_llama3(const rope_job *job, ingot_error *err) {
    llama3_scaling scaling = USUAL_LLAMA3;
    INGOT_TRY(read_number(job, "factor", &scaling.factor, err));
    INGOT_TRY(read_number(job, "low_freq_factor", &scaling.low, err));
    INGOT_TRY(read_number(job, "high_freq_factor", &scaling.high, err));
    scaling.original_context = original_context(job);
    if (scaling.high < scaling.low)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "high_freq_factor is below low_freq_factor");
    const double base = ingot_config_value(job->config, "theta");
    for (uint64_t i = 0; i < job->count; i++) job->divisors[i] = llama3_divisor(&scaling, base, i, job->count);
    return add_divisors(job, INGOT_ROPE_DIVISORS, err);
}

static ingot_status add_listed_divisors(const rope_job *job, const char *key, const char *name, ingot_error *err) {
    const ingot_json *list = member_of(job, key);
    uint64_t count = 0;
    INGOT_JSON_EACH_ITEM (item, list) {
        double divisor;
        if (list->length != job->count || !is_positive(item, &divisor)) break;
        job->divisors[count++] = (float)divisor;
    }
    if (count == job->count) return add_divisors(job, name, err);
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be a list of %" PRIu64 " positive numbers", key, job->count);
}

static ingot_status set_long(const rope_job *job, ingot_error *err) {
    double factor = context_ratio(job);
    INGOT_TRY(read_number(job, "factor", &factor, err));
    double gain = factor > 1 ? sqrt(1 + log(factor) / log((double)original_context(job))) : 1;
    INGOT_TRY(read_number(job, "attention_factor", &gain, err));
    INGOT_TRY(set_float(job, ATTENTION_FACTOR_KEY, gain, err));
    INGOT_TRY(add_listed_divisors(job, "long_factor", INGOT_ROPE_LONG_DIVISORS, err));
    return add_listed_divisors(job, "short_factor", INGOT_ROPE_SHORT_DIVISORS, err);
}

/* Only the highest frequencies turn, but they are spaced as if all did. */
static ingot_status add_proportional(const rope_job *job, double share, double factor, ingot_error *err) {
    const double turning = floor(share * (double)job->count);
    for (uint64_t i = 0; i < job->count; i++) job->divisors[i] = (double)i < turning ? (float)factor : UNROTATED;
    return add_divisors(job, INGOT_ROPE_DIVISORS, err);
}

static ingot_status set_proportional(const rope_job *job, ingot_error *err) {
    double factor = 1;
    INGOT_TRY(read_number(job, "factor", &factor, err));
    return add_proportional(job, ingot_config_value(job->config, "rotary_share"), factor, err);
}

static ingot_status set_plain(const rope_job *job, ingot_error *err) {
    return job->config->family->rope & INGOT_ROPE_PROPORTIONAL ? add_proportional(job, 1, 1, err) : INGOT_OK;
}

/* Of two with one name, the first that the family has counts. Phi-3's longrope was once called su, and yarn. */
static const struct {
    const char *names;
    unsigned kind;
    ingot_status (*set)(const rope_job *job, ingot_error *err);
} kinds[] = {
    {"default mrope", INGOT_ROPE_PLAIN, set_plain},
    {"linear", INGOT_ROPE_LINEAR, set_linear},
    {"yarn", INGOT_ROPE_YARN, set_yarn},
    {"llama3", INGOT_ROPE_LLAMA3, set_llama3},
    {"longrope su yarn", INGOT_ROPE_LONG, set_long},
    {"proportional", INGOT_ROPE_PROPORTIONAL, set_proportional},
};

static ingot_status set_kind(const rope_job *job, ingot_error *err) {
    const ingot_json *kind = ingot_config_member(job->config, "rope.rope_type|rope.type", 0, NULL);
    const char *name = kind ? ingot_json_string(kind) : "default";
    char known[100] = "";
    for (size_t i = 0; i < INGOT_COUNT_OF(kinds); i++) {
        if (!(job->config->family->rope & kinds[i].kind)) continue;
        if (name && ingot_lists_word(kinds[i].names, name)) return kinds[i].set(job, err);
        INGOT_APPEND(known, "%s%.*s", *known ? ", " : "", (int)strcspn(kinds[i].names, " "), kinds[i].names);
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "unsupported rope scaling %s: llama.cpp runs this architecture only with these kinds: %s",
                      ingot_excerpt_of(kind).text, known);
}

static ingot_status set_sections(const rope_job *job, ingot_error *err) {
    enum { SECTIONS = 4 };
    const ingot_json *list = member_of(job, "mrope_section");
    const char *usual = job->config->family->default_sections;
    uint64_t sizes[INGOT_MAX_RANK] = {0};
    size_t count = 0;
    if (!list && usual) INGOT_TRY(ingot_formula_sizes(&job->config->scope, usual, 0, sizes, &count, err));
    INGOT_JSON_EACH_ITEM (item, list) {
        if (count < SECTIONS && ingot_json_u64(item, &sizes[count]) && sizes[count] <= INT32_MAX) count++;
    }
    if (count == 0 || (list && count != list->length))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the rope needs an mrope_section of up to four whole numbers");
    ingot_value items[SECTIONS];
    for (size_t i = 0; i < SECTIONS; i++) items[i] = (ingot_value){INGOT_VALUE_I32, .as.i = (int64_t)sizes[i]};
    ingot_metadata *metadata = &job->model->metadata;
    return ingot_metadata_set_array(metadata, ingot_architecture_key(metadata, "rope.dimension_sections").text,
                                    INGOT_VALUE_I32, items, SECTIONS, err);
}

/* llama.cpp gives the sliding layers either plain rope with a base of their own, or the full layers' rope. */
static ingot_status check_sliding_rope(const rope_job *job, ingot_error *err) {
    const ingot_json *sliding = NULL, *full = NULL;
    for (size_t i = 0; i < job->config->root_count; i++) {
        const char *name = job->config->roots[i].name;
        if (strcmp(name, "sliding_rope") == 0) sliding = job->config->roots[i].object;
        if (strcmp(name, "rope") == 0 && !full) full = job->config->roots[i].object;
    }
    const ingot_json *kind = ingot_setting(sliding, ingot_setting_key(sliding, "rope_type", "type"));
    if (ingot_config_rule(job->config, INGOT_SLIDING_THETA)
            ? !kind || ingot_json_equals(kind, "default")
            : !sliding || strcmp(ingot_excerpt_of(sliding).text, ingot_excerpt_of(full).text) == 0)
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "llama.cpp cannot give the sliding_attention layers the rope %s",
                      ingot_excerpt_of(sliding).text);
}

static void report_lost_theta(const rope_job *job) {
    double given;
    const ingot_json *parameters = ingot_setting(job->config->text, "rope_parameters");
    if (!ingot_json_double(ingot_setting(parameters, "rope_theta"), &given)) return;
    if (given == ingot_config_value(job->config, "theta")) return;
    ingot_warn(&job->model->notes, NULL,
               "rope_scaling takes the place of rope_parameters, as in transformers, so the rope_theta there is not "
               "used; to keep it, copy it into rope_scaling");
}

ingot_status ingot_rope_to_llama(ingot_config *config, ingot_model *model, ingot_error *err) {
    rope_job job = {config, model, (uint64_t)ingot_config_value(config, "rotary") / 2, NULL};
    INGOT_TRY(check_sliding_rope(&job, err));
    if (config->family->rope & INGOT_ROPE_SECTIONS) INGOT_TRY(set_sections(&job, err));
    report_lost_theta(&job);
    job.divisors = calloc(job.count + 1, sizeof *job.divisors);
    const ingot_status status = job.divisors ? set_kind(&job, err) : ingot_fail_memory(err);
    free(job.divisors);
    return status;
}
