/* Giving each tensor that will be quantized its entry in the importance matrix. */
#include <inttypes.h>

#include "convert/plan/plan.h"
#include "model/recipe/weights.h"

/* The matrix was measured on the input, so an old name counts before a new one. */
static const ingot_importance_entry *entry_for(const ingot_plan *plan, const ingot_output_tensor *tensor) {
    const ingot_importance_entry *entry = ingot_importance_find(&plan->importance, tensor->source->info.name);
    return entry || plan->pruned_layers > 0 ? entry : ingot_importance_find(&plan->importance, tensor->info.name);
}

static ingot_status attach(ingot_plan *plan, size_t index, ingot_error *err) {
    const ingot_tensor_info *info = &plan->output.tensors[index].info;
    const ingot_importance_entry *entry = entry_for(plan, &plan->output.tensors[index]);
    if (!entry) return INGOT_OK;
    const uint64_t columns = ingot_info_columns(info), matrices = ingot_matrix_count(info);
    if (entry->count == columns * matrices) {
        plan->feeds[index].importance = entry->values;
        plan->feeds[index].importance_runs = matrices;
        return INGOT_OK;
    }
    /* The embedding is looked up, not multiplied, so an entry under its name may be about something else. */
    if (ingot_role_of(info->name) == INGOT_ROLE_EMBEDDING) return INGOT_OK;
    const ingot_status status = ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                                           "its importance has the wrong width: %zu values, where the tensor needs "
                                           "%" PRIu64 "; use a matrix that was measured on this model",
                                           entry->count, columns * matrices);
    return ingot_in_file(plan->importance.file->inputs->path, ingot_in_tensor(info->name, status, err), err);
}

static bool needs_importance(const ingot_plan *plan, const ingot_tensor_info *info) {
    if (plan->preset) return ingot_preset_needs_importance(plan->preset, info->name, info->dtype);
    return info->dtype == INGOT_DTYPE_IQ2_XXS || info->dtype == INGOT_DTYPE_IQ2_XS || info->dtype == INGOT_DTYPE_IQ1_S;
}

static ingot_status fail_unweighted(const ingot_plan *plan, const ingot_output_tensor *tensor, ingot_error *err) {
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_NOT_FOUND, "preset %s gives it %s, which needs an importance matrix%s",
                   plan->preset->name, ingot_dtype_name(tensor->info.dtype),
                   plan->importance.file ? ", and the one given has no entry for it"
                                         : "; make one with llama-imatrix, and pass it with --imatrix");
    return ingot_in_entry(tensor->source, status, err);
}

ingot_status ingot_plan_apply_importance(ingot_plan *plan, bool is_required, ingot_error *err) {
    ingot_output *output = &plan->output;
    size_t weighted = 0, lacking = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_output_tensor *tensor = &output->tensors[i];
        const ingot_feed *feed = &plan->feeds[i];
        if (!ingot_dtype_is_quantized(tensor->info.dtype) || tensor->info.dtype == ingot_tensor_dtype(feed->tensor))
            continue;
        INGOT_TRY(attach(plan, i, err));
        const bool lacks = !feed->importance && needs_importance(plan, &tensor->info);
        if (lacks && is_required && plan->preset) return fail_unweighted(plan, tensor, err);
        weighted += feed->importance != NULL;
        lacking += lacks;
    }
    if (lacking > 0) {
        ingot_warn(&output->notes, NULL,
                   "%zu tensor(s) get a type that needs an importance matrix; with none, importance is taken as "
                   "uniform and quality suffers",
                   lacking);
    }
    if (weighted == 0 && plan->importance.file)
        ingot_warn(&output->notes, NULL, "--imatrix has no effect: it has no entry for any tensor that is quantized");
    return plan->importance.count > 0 ? ingot_importance_describe(&plan->importance, &output->metadata, err) : INGOT_OK;
}
