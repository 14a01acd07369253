/* Which type llama-quantize gives each tensor. */
#include <inttypes.h>
#include <stdlib.h>

#include "convert/plan/fit.h"
#include "convert/plan/quantize.h"
#include "convert/plan/rules.h"
#include "convert/plan/types.h"

typedef struct {
    bool is_given;
    ingot_dtype dtype;
} named_type;

typedef struct {
    ingot_plan *plan;
    const ingot_quantize_options *options;
    named_type embedding, output;
    ingot_rules rules;
    ingot_dtype *rule_types;
    ingot_mix mix;
    bool mixes; /* Otherwise every weight takes the base type. */
} chooser;

static ingot_status read_named_type(const chooser *c, const char *text, named_type *out, ingot_error *err) {
    out->is_given = text != NULL;
    return text ? ingot_types_parse(c->plan, text, &out->dtype, err) : INGOT_OK;
}

static ingot_status read_options(chooser *c, ingot_error *err) {
    INGOT_TRY(read_named_type(c, c->options->token_embedding_type, &c->embedding, err));
    INGOT_TRY(read_named_type(c, c->options->output_tensor_type, &c->output, err));
    INGOT_TRY(ingot_rules_compile(c->options->tensor_types, "TYPE", &c->rules, err));
    c->rule_types = calloc(c->rules.count + 1, sizeof *c->rule_types);
    if (!c->rule_types) return ingot_fail_memory(err);
    for (size_t i = 0; i < c->rules.count; i++)
        INGOT_TRY(ingot_types_parse(c->plan, c->rules.items[i].value, &c->rule_types[i], err));
    return INGOT_OK;
}

static bool is_converted(const chooser *c, const ingot_tensor_info *info) {
    if (c->options->leave_output_tensor && ingot_role_of(info->name) == INGOT_ROLE_OUTPUT) return false;
    return c->plan->preset && ingot_is_llama_weight(info) && ingot_dtype_is_real(info->dtype);
}

static named_type type_named_for(const chooser *c, const char *name) {
    const ingot_role role = ingot_role_of(name);
    if (role == INGOT_ROLE_EMBEDDING && c->embedding.is_given) return c->embedding;
    if (role == INGOT_ROLE_OUTPUT) return c->output;
    return (named_type){0};
}

static ingot_status choose_in_mix(chooser *c, const ingot_tensor_info *info, ingot_dtype *out, ingot_error *err) {
    for (size_t i = 0; i < c->rules.count; i++) {
        bool found;
        INGOT_TRY(ingot_rule_test(&c->rules.items[i], info->name, &found, err));
        *out = c->rule_types[i];
        if (found) return INGOT_OK;
    }
    const bool is_named = c->output.is_given && ingot_mix_is_output(&c->mix, info->name);
    *out = is_named ? c->output.dtype : ingot_mix_next(&c->mix, info);
    return INGOT_OK;
}

/* llama-quantize stops at a width that has no fallback. A model that it could not load at all, such as a diffusion
 * model with its small convolution kernels, gets F16 there. */
static ingot_status fit(const chooser *c, ingot_output_tensor *tensor, ingot_dtype wanted, bool may_fall_back,
                        ingot_error *err) {
    const uint64_t columns = ingot_info_columns(&tensor->info);
    const size_t block = ingot_dtype_block_elements(wanted);
    ingot_dtype narrow;
    if (columns % block == 0 || (may_fall_back && ingot_narrow_block_type(wanted, &narrow)) ||
        !ingot_describes_architecture(&c->plan->output.metadata))
        return ingot_fit_wanted_type(c->plan, tensor, wanted, false, err);
    return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                      "its row length %" PRIu64 " is not a multiple of the %s block size %zu; choose another type for "
                      "it, or use 'ingot convert', which falls back",
                      columns, ingot_dtype_name(wanted), block);
}

static ingot_status choose_type(chooser *c, ingot_output_tensor *tensor, ingot_error *err) {
    if (c->plan->is_for_llama && !ingot_is_llama_weight(&tensor->info))
        return ingot_fit_wanted_type(c->plan, tensor, INGOT_DTYPE_F32, false, err);
    if (!is_converted(c, &tensor->info)) return ingot_fit_own_type(c->plan, tensor, err);
    const named_type named = type_named_for(c, tensor->info.name);
    const bool is_mixed = c->mixes && !named.is_given;
    ingot_dtype wanted = named.is_given ? named.dtype : c->plan->preset->base;
    if (is_mixed) INGOT_TRY(choose_in_mix(c, &tensor->info, &wanted, err));
    INGOT_TRY(fit(c, tensor, wanted, is_mixed, err));
    const ingot_dtype own = tensor->source->info.dtype;
    if (c->options->allow_requantize || !ingot_dtype_is_quantized(own) || own == tensor->info.dtype) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "it is %s already, and requantizing adds to its error; start from the original weights, or give "
                      "--allow-requantize",
                      ingot_dtype_name(own));
}

static ingot_status choose_types(chooser *c, ingot_error *err) {
    ingot_output *output = &c->plan->output;
    INGOT_TRY(read_options(c, err));
    c->mix = ingot_types_start_mix(c->plan);
    for (ingot_output_tensor *tensor = output->tensors; tensor != output->tensors + output->tensor_count; tensor++)
        INGOT_TRY(ingot_in_entry(tensor->source, choose_type(c, tensor, err), err));
    if (c->mixes) {
        ingot_rules_report_unused(&c->rules, "--tensor-type", &output->notes);
    } else if (c->rules.count > 0) {
        ingot_warn(&output->notes, NULL, "--tensor-type has no effect with --pure, COPY or a float preset");
    }
    return ingot_types_review(c->plan, err);
}

ingot_status ingot_quantize_choose_types(ingot_plan *plan, const ingot_quantize_options *options, ingot_error *err) {
    chooser c = {.plan = plan,
                 .options = options,
                 .mixes = plan->preset && !options->pure && ingot_dtype_is_quantized(plan->preset->base)};
    const ingot_status status = choose_types(&c, err);
    ingot_rules_free(&c.rules);
    free(c.rule_types);
    return status;
}
