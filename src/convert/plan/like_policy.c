/* --like: each tensor takes the type that it has in another model. */
#include <string.h>

#include "convert/plan/policy.h"
#include "dtype/dtype.h"
#include "format/gguf/gguf.h"

/* A tied model has one matrix where an untied one has two. */
static const ingot_entry *find_twin(const ingot_model *other, const char *name) {
    const ingot_entry *twin = ingot_model_entry(other, name);
    return !twin && strcmp(name, "output.weight") == 0 ? ingot_model_entry(other, "token_embd.weight") : twin;
}

static ingot_status check_type(const ingot_plan *plan, const ingot_entry *twin, ingot_error *err) {
    const ingot_tensor_info *info = &twin->info;
    INGOT_TRY(ingot_entry_check_known(twin, err));
    if (!info->scheme && plan->container->holds(info->dtype)) return INGOT_OK;
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "it is %s, which --like cannot write in %s",
                   ingot_stored_type_name(info), plan->container->name);
    return ingot_in_entry(twin, status, err);
}

ingot_status ingot_like_policy(const ingot_request *request, const ingot_plan *plan, const ingot_type_rules *rules,
                               ingot_type_choice *choices, ingot_error *err) {
    INGOT_TRY(ingot_convert_policy(request, plan, rules, choices, err));
    const ingot_output *output = &plan->output;
    const bool is_run_by_llama = plan->container == &ingot_gguf && ingot_is_for_llama(&output->metadata);
    size_t found = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_tensor_info *info = &output->tensors[i].info;
        const ingot_entry *twin = find_twin(plan->like, info->name);
        found += twin != NULL;
        if (!twin || choices[i].rule || !ingot_dtype_is_real(info->dtype)) continue;
        INGOT_TRY(check_type(plan, twin, err));
        const ingot_dtype dtype = twin->info.dtype;
        const bool needs_f32 = is_run_by_llama && !ingot_is_llama_weight(&output->metadata, info);
        if (ingot_dtype_is_real(dtype))
            choices[i] = ingot_fit_wanted_type(plan, info, needs_f32 ? INGOT_DTYPE_F32 : dtype);
    }
    if (found > 0) return INGOT_OK;
    return ingot_in_file(plan->like->path,
                         ingot_fail(err, INGOT_ERR_NOT_FOUND,
                                    "it has none of the output's tensors, so --like has no type to take from it"),
                         err);
}

ingot_status ingot_plan_open_like(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    return request->like ? ingot_model_open(request->like, NULL, &plan->like, err) : INGOT_OK;
}

void ingot_remark_on_like(ingot_plan *plan, const ingot_type_choice *choices) {
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_tensor_info *info = &plan->output.tensors[i].info;
        if (choices[i].rule || info->rank < 2 || find_twin(plan->like, info->name)) continue;
        ingot_warn(&plan->output.notes, info->name, "it is %s, since the model of --like has no tensor of its name",
                   ingot_dtype_name(info->dtype));
    }
}
