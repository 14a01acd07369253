/* Giving each tensor that will be quantized its entry in the importance matrix. */
#include <inttypes.h>

#include "convert/plan/passes.h"
#include "model/recipe/weights.h"

ingot_status ingot_plan_load_importance(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->imatrix) return INGOT_OK;
    const bool includes = ingot_has_items(request->include_weights);
    const ingot_importance_filter filter = {includes ? request->include_weights : request->exclude_weights, includes};
    return ingot_importance_load(request->imatrix, filter, &plan->importance, err);
}

/* The matrix was measured on the input, so an old name counts before a new one. */
static const ingot_entry *entry_for(const ingot_plan *plan, const ingot_output_tensor *tensor) {
    if (!plan->importance) return NULL;
    const ingot_entry *entry = ingot_model_entry(plan->importance->means, tensor->origin->info.name);
    return entry || plan->pruned_layers > 0 ? entry : ingot_model_entry(plan->importance->means, tensor->info.name);
}

static ingot_status attach(const ingot_plan *plan, ingot_output_tensor *tensor, ingot_error *err) {
    const ingot_tensor_info *info = &tensor->info;
    const ingot_entry *entry = entry_for(plan, tensor);
    if (!entry) return INGOT_OK;
    const uint64_t count = ingot_info_elements(&entry->info),
                   needed = ingot_info_columns(info) * ingot_matrix_count(info);
    if (count == needed) {
        tensor->importance = ingot_tensor_retain(entry->tensor);
        return INGOT_OK;
    }
    /* The embedding is looked up, not multiplied, so an entry under its name may be about something else. */
    if (ingot_role_of(info->name) == INGOT_ROLE_EMBEDDING) return INGOT_OK;
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                   "its importance has the wrong width: %" PRIu64 " values, where the tensor needs "
                   "%" PRIu64 "; use a matrix that was measured on this model",
                   count, needed);
    return ingot_in_file(entry->file, ingot_in_tensor(info->name, status, err), err);
}

static bool needs_importance(const ingot_request *request, const ingot_tensor_info *info) {
    if (request->preset) return ingot_preset_needs_importance(request->preset, info->name, info->dtype);
    return info->dtype == INGOT_DTYPE_IQ2_XXS || info->dtype == INGOT_DTYPE_IQ2_XS || info->dtype == INGOT_DTYPE_IQ1_S;
}

static ingot_status fail_unweighted(const ingot_request *request, const ingot_plan *plan,
                                    const ingot_output_tensor *tensor, ingot_error *err) {
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_NOT_FOUND, "preset %s gives it %s, which needs an importance matrix%s",
                   request->preset->name, ingot_dtype_name(tensor->info.dtype),
                   plan->importance ? ", and the one given has no entry for it"
                                    : "; make one with llama-imatrix, and pass it with --imatrix");
    return ingot_in_entry(tensor->origin, status, err);
}

ingot_status ingot_plan_attach_importance(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (request->is_projector) return INGOT_OK; /* The matrix is the text model's. */
    ingot_output *output = &plan->output;
    size_t weighted = 0, lacking = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        ingot_output_tensor *tensor = &output->tensors[i];
        if (!ingot_dtype_is_quantized(tensor->info.dtype) || tensor->info.dtype == ingot_tensor_dtype(tensor->values))
            continue;
        INGOT_TRY(attach(plan, tensor, err));
        const bool lacks = !tensor->importance && needs_importance(request, &tensor->info);
        if (lacks && !request->allow_missing_importance && request->preset)
            return fail_unweighted(request, plan, tensor, err);
        weighted += tensor->importance != NULL;
        lacking += lacks;
    }
    if (lacking > 0) {
        ingot_warn(&output->notes, NULL,
                   "%zu tensor(s) get a type that needs an importance matrix; with none, importance is taken as "
                   "uniform and quality suffers",
                   lacking);
    }
    if (weighted == 0 && plan->importance)
        ingot_warn(&output->notes, NULL, "--imatrix has no effect: it has no entry for any tensor that is quantized");
    if (!plan->importance || plan->importance->means->count == 0) return INGOT_OK;
    return ingot_importance_describe(plan->importance, &output->metadata, err);
}
