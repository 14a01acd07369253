/* Giving each tensor the type that a policy chooses, and telling the user what follows from that. */
#include <inttypes.h>
#include <stdlib.h>

#include "codec/transcode.h"
#include "convert/plan/checkpoints.h"
#include "convert/plan/graph.h"
#include "dtype/dtype.h"

static const char *advice_for(const ingot_plan *plan, ingot_dtype dtype) {
    if (!ingot_dtype_is_quantized(dtype)) return "";
    if (!plan->folder) return "; write a .gguf file";
    return dtype == INGOT_DTYPE_NVFP4 ? " as a type; --scheme nvfp4 writes such a folder"
                                      : "; write a .gguf file, or quantize a folder with --scheme";
}

ingot_status ingot_types_parse(const ingot_plan *plan, const char *text, ingot_dtype *out, ingot_error *err) {
    if (ingot_dtype_parse(text, out, NULL) != INGOT_OK) {
        return ingot_fail(
            err, INGOT_ERR_INVALID_ARGUMENT,
            "unknown type '%.100s'; 'ingot dtypes' lists the types, and 'ingot quantize --help' the presets", text);
    }
    const ingot_container *container = plan->container;
    if (container->holds(*out)) return INGOT_OK;
    return ingot_in_file(plan->output.path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%s cannot hold %s%s", container->name,
                                    ingot_dtype_name(*out), advice_for(plan, *out)),
                         err);
}

bool ingot_plan_follows_llama(const ingot_plan *plan) {
    if (ingot_is_for_llama(&plan->output.metadata)) return true;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        if (ingot_is_llama_name(plan->output.tensors[i].info.name)) return true;
    }
    return false;
}

ingot_mix ingot_plan_mix(const ingot_plan *plan, const ingot_preset *preset) {
    ingot_mix mix =
        ingot_mix_start(preset, &plan->output.metadata, plan->importance && plan->importance->means->count > 0);
    for (size_t i = 0; i < plan->output.tensor_count; i++) ingot_mix_survey(&mix, plan->output.tensors[i].info.name);
    return mix;
}

ingot_dtype ingot_plan_main_type(const ingot_plan *plan) {
    uint64_t values[INGOT_DTYPE_COUNT] = {0};
    ingot_dtype most = INGOT_DTYPE_F32;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_tensor_info *info = &plan->output.tensors[i].info;
        values[info->dtype] += ingot_info_elements(info);
        if (values[info->dtype] > values[most]) most = info->dtype;
    }
    return most;
}

void ingot_warn_of_requantizing(ingot_plan *plan, size_t count) {
    if (count == 0) return;
    ingot_warn(&plan->output.notes, NULL,
               "requantizing %zu tensor(s) that were quantized already adds to their error; start from the "
               "original weights if you can",
               count);
}

static ingot_status report_fallback(const ingot_request *request, const ingot_tensor_info *info,
                                    ingot_type_choice choice, ingot_notes *notes, ingot_error *err) {
#define REASON "its row length %" PRIu64 " is not a multiple of the %s block size %zu"
    const uint64_t columns = ingot_info_columns(info);
    const size_t block = ingot_dtype_block_elements(choice.wanted);
    const char *wanted = ingot_dtype_name(choice.wanted), *fallback = ingot_dtype_name(choice.dtype);
    if (request->strict) {
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, REASON "; without --strict it falls back to %s",
                          columns, wanted, block, fallback);
    }
    ingot_warn(notes, info->name, "falls back to %s: " REASON, fallback, columns, wanted, block);
    return INGOT_OK;
}

static ingot_status apply_choice(const ingot_request *request, ingot_output_tensor *tensor, ingot_type_choice choice,
                                 ingot_notes *notes, ingot_error *err) {
    ingot_tensor_info *info = &tensor->info;
    if (choice.dtype != choice.wanted) INGOT_TRY(report_fallback(request, info, choice, notes, err));
    info->dtype = choice.dtype;
    /* Beside probing, the widest search of the K formats takes little time. */
    const bool searches_widely =
        ingot_has_budget(request) && info->dtype >= INGOT_DTYPE_Q2_K && info->dtype <= INGOT_DTYPE_Q6_K;
    tensor->effort =
        searches_widely ? INGOT_EFFORT_BEST : ingot_preset_effort(request->preset, info->dtype, request->effort);
    return ingot_stored_size(info->dtype, info->shape, info->rank, &info->bytes, err);
}

/* Adds the tensor to `*requantized` if it is. llama-quantize also counts decoding a block type as that. */
static ingot_status check_conversion(const ingot_request *request, const ingot_output_tensor *tensor,
                                     size_t *requantized, ingot_error *err) {
    const ingot_tensor_info *origin = &tensor->origin->info;
    const ingot_dtype from = ingot_tensor_dtype(tensor->values), to = tensor->info.dtype;
    ingot_transcoder possible;
    INGOT_TRY(ingot_transcoder_init(&possible, from, to, err));
    if (from == to || !ingot_is_quantized_already(tensor)) return INGOT_OK;
    *requantized += ingot_dtype_is_for_weights(to);
    if (!request->refuses_requantizing || !(ingot_dtype_is_for_weights(to) || ingot_dtype_is_quantized(from)))
        return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "it is %s already, and requantizing adds to its error; start from the original weights, or give "
                      "--allow-requantize",
                      ingot_stored_type_name(origin));
}

static ingot_status report_idle_rules(ingot_output *output, ingot_rules *rules, const ingot_type_choice *choices,
                                      ingot_error *err) {
    for (size_t i = 0; i < output->tensor_count; i++) {
        if (choices[i].rule) rules->items[choices[i].rule - rules->items].has_matched = true;
    }
    for (ingot_rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        for (size_t i = 0; i < output->tensor_count && !rule->has_matched; i++) {
            bool found;
            INGOT_TRY(ingot_rule_test(rule, output->tensors[i].info.name, &found, err));
            if (!found) continue;
            ingot_warn(&output->notes, NULL,
                       "--tensor-type '%.200s' has no effect: what it matches is not converted, or has its type from "
                       "another option",
                       rule->text);
        }
    }
    ingot_rules_report_unused(rules, "--tensor-type", &output->notes);
    return INGOT_OK;
}

static ingot_status choose_types(const ingot_request *request, ingot_plan *plan, ingot_type_rules *rules,
                                 ingot_type_choice *choices, ingot_error *err) {
    ingot_output *output = &plan->output;
    INGOT_TRY(ingot_rules_compile(request->tensor_types, "TYPE", &rules->patterns, err));
    rules->dtypes = calloc(rules->patterns.count + 1, sizeof *rules->dtypes);
    if (!rules->dtypes) return ingot_fail_memory(err);
    for (size_t i = 0; i < rules->patterns.count; i++)
        INGOT_TRY(ingot_types_parse(plan, rules->patterns.items[i].value, &rules->dtypes[i], err));

    ingot_type_policy *const policy = request->is_quantize           ? ingot_quantize_policy
                                      : ingot_has_budget(request)    ? ingot_budget_policy
                                      : request->like                ? ingot_like_policy
                                      : ingot_plan_keeps_graph(plan) ? ingot_graph_policy
                                                                     : ingot_convert_policy;
    INGOT_TRY(policy(request, plan, rules, choices, err));
    INGOT_TRY(report_idle_rules(output, &rules->patterns, choices, err));
    INGOT_TRY(ingot_plan_recode(plan, choices, err));
    for (size_t i = 0; i < output->tensor_count; i++) {
        ingot_output_tensor *tensor = &output->tensors[i];
        INGOT_TRY(ingot_in_entry(tensor->origin, apply_choice(request, tensor, choices[i], &output->notes, err), err));
    }
    size_t requantized = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_output_tensor *tensor = &output->tensors[i];
        INGOT_TRY(ingot_in_entry(tensor->origin, check_conversion(request, tensor, &requantized, err), err));
    }
    ingot_warn_of_requantizing(plan, requantized);
    if (ingot_plan_keeps_graph(plan)) return ingot_plan_scale_graph_weights(request, plan, err);
    ingot_remark_on_types(request, plan, choices);
    if (ingot_has_budget(request)) ingot_remark_on_budget(request, plan);
    if (request->like) ingot_remark_on_like(plan, choices);
    return INGOT_OK;
}

ingot_status ingot_plan_choose_types(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    ingot_type_rules rules = {0};
    ingot_type_choice *choices = calloc(plan->output.tensor_count + 1, sizeof *choices);
    const ingot_status status = choices ? choose_types(request, plan, &rules, choices, err) : ingot_fail_memory(err);
    ingot_rules_free(&rules.patterns);
    free(rules.dtypes);
    free(choices);
    return status;
}
