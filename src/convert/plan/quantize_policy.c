/* Which type llama-quantize gives each tensor. */
#include <inttypes.h>
#include <string.h>

#include "convert/plan/policy.h"

typedef struct {
    bool is_given;
    ingot_dtype dtype;
} named_type;

typedef struct {
    const ingot_request *request;
    const ingot_plan *plan;
    const ingot_type_rules *rules;
    named_type embedding, output;
    ingot_mix mix;
} chooser;

static ingot_status read_named_type(const chooser *c, const char *text, named_type *out, ingot_error *err) {
    out->is_given = text != NULL;
    return text ? ingot_types_parse(c->plan, text, &out->dtype, err) : INGOT_OK;
}

static bool is_converted(const chooser *c, const ingot_tensor_info *info) {
    if (c->request->leave_output_tensor && ingot_role_of(info->name) == INGOT_ROLE_OUTPUT) return false;
    return c->request->preset && ingot_is_llama_weight(&c->plan->output.metadata, info) &&
           ingot_dtype_is_real(info->dtype);
}

static named_type type_named_for(const chooser *c, const char *name) {
    const ingot_role role = ingot_role_of(name);
    if (role == INGOT_ROLE_EMBEDDING && c->embedding.is_given) return c->embedding;
    if (role == INGOT_ROLE_OUTPUT) return c->output;
    return (named_type){0};
}

static ingot_status follow_rules(const chooser *c, const ingot_tensor_info *info, ingot_type_choice *out,
                                 ingot_error *err) {
    for (size_t i = 0; i < c->rules->patterns.count && !out->rule; i++) {
        bool found;
        INGOT_TRY(ingot_pattern_search(c->rules->patterns.items[i].pattern, info->name, &found, err));
        if (!found) continue;
        *out = ingot_fit_wanted_type(c->plan, info, c->rules->dtypes[i]);
        out->rule = &c->rules->patterns.items[i];
    }
    return INGOT_OK;
}

static ingot_dtype usual_type(const chooser *c, const ingot_tensor_info *info, ingot_role_counts *before) {
    const ingot_dtype base = c->request->preset->base;
    if (c->request->pure || !ingot_dtype_is_quantized(base)) return base;
    const bool is_named = c->output.is_given && ingot_mix_is_output(&c->mix, info->name);
    const ingot_dtype dtype = is_named ? c->output.dtype : ingot_mix_type(&c->mix, info, before);
    ingot_mix_count(&c->mix, info->name, before);
    return dtype;
}

/* llama-quantize stops at a width that has no fallback. A model that it could not load at all, such as a diffusion
 * model with its small convolution kernels, gets F16 there. */
static ingot_status check_fallback(const chooser *c, const ingot_tensor_info *info, ingot_type_choice choice,
                                   bool may_fall_back, ingot_error *err) {
    enum { NARROW_BLOCK = 32 };
    ingot_dtype narrow;
    const bool has_fallback =
        ingot_dtype_block_elements(choice.wanted) <= NARROW_BLOCK || ingot_narrow_block_type(choice.wanted, &narrow);
    if (choice.dtype == choice.wanted || (may_fall_back && has_fallback) ||
        !ingot_describes_architecture(&c->plan->output.metadata))
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                      "its row length %" PRIu64 " is not a multiple of the %s block size %zu; choose another type for "
                      "it, or use 'ingot convert', which falls back",
                      ingot_info_columns(info), ingot_dtype_name(choice.wanted),
                      ingot_dtype_block_elements(choice.wanted));
}

static ingot_status choose_type(const chooser *c, const ingot_output_tensor *tensor, ingot_role_counts *before,
                                ingot_type_choice *out, ingot_error *err) {
    const ingot_tensor_info *info = &tensor->info;
    if (c->plan->is_for_llama && !ingot_is_llama_weight(&c->plan->output.metadata, info)) {
        *out = ingot_fit_wanted_type(c->plan, info, INGOT_DTYPE_F32);
        return INGOT_OK;
    }
    if (!is_converted(c, info)) return ingot_fit_own_type(c->plan, tensor, out, err);
    const named_type named = type_named_for(c, info->name);
    /* Of the embeddings, that for each layer is large enough to be given a type of its own. */
    const bool takes_rules = !named.is_given || strcmp(info->name, "per_layer_token_embd.weight") == 0;
    *out = (ingot_type_choice){0};
    if (takes_rules && ingot_dtype_is_quantized(c->request->preset->base)) INGOT_TRY(follow_rules(c, info, out, err));
    if (!out->rule)
        *out = ingot_fit_wanted_type(c->plan, info, named.is_given ? named.dtype : usual_type(c, info, before));
    return check_fallback(c, info, *out, out->rule || !named.is_given, err);
}

ingot_status ingot_quantize_policy(const ingot_request *request, const ingot_plan *plan, const ingot_type_rules *rules,
                                   ingot_type_choice *choices, ingot_error *err) {
    chooser c = {request, plan, rules, .mix = ingot_plan_mix(plan, request->preset)};
    INGOT_TRY(read_named_type(&c, request->token_embedding_type, &c.embedding, err));
    INGOT_TRY(read_named_type(&c, request->output_tensor_type, &c.output, err));
    ingot_role_counts before = {0};
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        INGOT_TRY(ingot_in_entry(tensor->origin, choose_type(&c, tensor, &before, &choices[i], err), err));
    }
    return INGOT_OK;
}
