/* Which type `convert` gives each tensor. */
#include <stdlib.h>

#include "base/text.h"
#include "convert/plan/checkpoints.h"
#include "dtype/dtype.h"
#include "format/gguf/gguf.h"
#include "format/onnx/onnx.h"

typedef struct {
    const ingot_plan *plan;
    const ingot_type_rules *rules;
    bool *meets_usual_tensor; /* For each rule: it matches a tensor that its type would go to anyway. */
    bool has_type, is_lossless;
    ingot_dtype type; /* With a preset, its base. */
    ingot_mix mix;
    bool follows_llama, has_weight_names;
} chooser;

static bool is_weight(const chooser *c, const ingot_tensor_info *info) {
    if (c->follows_llama) return ingot_is_llama_weight(&c->plan->output.metadata, info);
    return info->rank >= 2 && (!c->has_weight_names || ingot_ends_with(info->name, "weight"));
}

static bool needs_f32(const chooser *c, const ingot_tensor_info *info) {
    return c->follows_llama && c->plan->container == &ingot_gguf &&
           !ingot_is_llama_weight(&c->plan->output.metadata, info);
}

/* Whether `dtype` goes to this tensor when the user has not singled it out. */
static bool usually_takes(const chooser *c, const ingot_tensor_info *info, ingot_dtype dtype) {
    if (!ingot_dtype_is_real(dtype)) return !ingot_dtype_is_complex(info->dtype);
    return ingot_dtype_is_real(info->dtype) &&
           (ingot_dtype_is_for_weights(dtype) ? is_weight(c, info) : !needs_f32(c, info));
}

static ingot_status read_type(chooser *c, const ingot_request *request, ingot_error *err) {
    const char *type = request->preset ? ingot_dtype_name(request->preset->base) : request->type;
    c->is_lossless = ingot_asks_for_lossless(type);
    c->has_type = type && !c->is_lossless;
    if (c->has_type) INGOT_TRY(ingot_types_parse(c->plan, type, &c->type, err));
    if (!c->has_type || ingot_dtype_is_real(c->type)) return INGOT_OK;
    return ingot_fail(
        err, INGOT_ERR_UNSUPPORTED_DTYPE,
        "--type takes a float or block type; %s is a plain cast with no scale, which only --tensor-type asks for",
        ingot_dtype_name(c->type));
}

static ingot_status survey(chooser *c, ingot_error *err) {
    const ingot_output *output = &c->plan->output;
    for (size_t i = 0; i < output->tensor_count; i++)
        c->has_weight_names |= ingot_ends_with(output->tensors[i].info.name, "weight");
    if (output->origin->container == &ingot_onnx) c->has_weight_names = false; /* Exporters say "onnx::MatMul_7". */
    for (size_t r = 0; r < c->rules->patterns.count; r++) {
        for (size_t i = 0; i < output->tensor_count && !c->meets_usual_tensor[r]; i++) {
            const ingot_tensor_info *info = &output->tensors[i].info;
            bool found;
            INGOT_TRY(ingot_pattern_search(c->rules->patterns.items[r].pattern, info->name, &found, err));
            c->meets_usual_tensor[r] = found && usually_takes(c, info, c->rules->dtypes[r]);
        }
    }
    return INGOT_OK;
}

/* A pattern such as "blk.0" means that layer's weights and not its norms. One that matches nothing else means them. */
static ingot_status follow_rules(const chooser *c, const ingot_tensor_info *info, ingot_type_choice *out,
                                 ingot_error *err) {
    for (size_t r = 0; r < c->rules->patterns.count && !out->rule; r++) {
        const ingot_rule *rule = &c->rules->patterns.items[r];
        bool found;
        INGOT_TRY(ingot_pattern_search(rule->pattern, info->name, &found, err));
        if (!found || (c->meets_usual_tensor[r] && !usually_takes(c, info, c->rules->dtypes[r]))) continue;
        *out = ingot_fit_wanted_type(c->plan, info, c->rules->dtypes[r]);
        out->rule = rule;
    }
    return INGOT_OK;
}

/* For a tensor that no option gives a type. */
static bool takes_f32(const chooser *c, const ingot_tensor_info *info) {
    if (c->plan->is_for_llama) return needs_f32(c, info) || info->dtype == INGOT_DTYPE_F64;
    return c->has_type && !ingot_dtype_is_for_weights(c->type) && ingot_dtype_is_real(info->dtype);
}

/* gpt-oss's experts are published as MXFP4, which llama.cpp has too. */
static bool is_mxfp4_for_llama(const chooser *c, const ingot_output_tensor *tensor) {
    return c->plan->is_for_llama && ingot_is_stored_as_mxfp4(tensor->origin) && ingot_is_expert_name(tensor->info.name);
}

static ingot_status choose_type(const chooser *c, const ingot_output_tensor *tensor, ingot_role_counts *before,
                                ingot_type_choice *out, ingot_error *err) {
    const ingot_tensor_info *info = &tensor->info;
    *out = (ingot_type_choice){0};
    INGOT_TRY(follow_rules(c, info, out, err));
    if (out->rule) return INGOT_OK;
    if ((c->is_lossless || (!c->has_type && is_mxfp4_for_llama(c, tensor))) && !needs_f32(c, info)) {
        INGOT_TRY(ingot_fit_own_type(c->plan, tensor, out, err));
        out->seeks_lossless = true;
        return INGOT_OK;
    }
    if (c->has_type && usually_takes(c, info, c->type)) {
        const ingot_dtype wanted = c->mix.preset ? ingot_mix_type(&c->mix, info, before) : c->type;
        const bool needs_floats =
            c->follows_llama && ingot_dtype_is_quantized(wanted) && ingot_takes_no_blocks(info->name);
        *out = ingot_fit_wanted_type(c->plan, info, needs_floats ? INGOT_DTYPE_F16 : wanted);
        ingot_mix_count(&c->mix, info->name, before);
        return INGOT_OK;
    }
    if (!takes_f32(c, info)) return ingot_fit_own_type(c->plan, tensor, out, err);
    *out = ingot_fit_wanted_type(c->plan, info, INGOT_DTYPE_F32);
    return INGOT_OK;
}

static int compare_tensors(const void *a, const void *b) {
    return ingot_compare_llama_names((*(const ingot_output_tensor *const *)a)->info.name,
                                     (*(const ingot_output_tensor *const *)b)->info.name);
}

/* A mix counts the weights that came before, in llama.cpp's order, whatever the file's. */
static ingot_status choose_each_type(const chooser *c, ingot_type_choice *choices, ingot_error *err) {
    const ingot_output *output = &c->plan->output;
    const size_t count = output->tensor_count;
    const ingot_output_tensor **order = calloc(count + 1, sizeof *order);
    if (!order) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) order[i] = &output->tensors[i];
    if (c->mix.preset) qsort(order, count, sizeof *order, compare_tensors);
    ingot_role_counts before = {0};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        status = choose_type(c, order[i], &before, &choices[order[i] - output->tensors], err);
        status = ingot_in_entry(order[i]->origin, status, err);
    }
    free(order);
    return status;
}

ingot_status ingot_convert_policy(const ingot_request *request, const ingot_plan *plan, const ingot_type_rules *rules,
                                  ingot_type_choice *choices, ingot_error *err) {
    chooser c = {.plan = plan, .rules = rules, .follows_llama = ingot_plan_follows_llama(plan)};
    if (request->preset) c.mix = ingot_plan_mix(plan, request->preset);
    INGOT_TRY(read_type(&c, request, err));
    c.meets_usual_tensor = calloc(rules->patterns.count + 1, sizeof *c.meets_usual_tensor);
    ingot_status status = c.meets_usual_tensor ? survey(&c, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = choose_each_type(&c, choices, err);
    free(c.meets_usual_tensor);
    return status;
}
