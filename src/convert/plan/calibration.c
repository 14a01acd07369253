/* --calibration: making sure that it is this model's, and giving error feedback to the tensors that will be encoded. */
#include "model/recipe/calibration.h"

#include "codec/feedback/blocks.h"
#include "convert/plan/passes.h"
#include "model/recipe/aliases.h"
#include "model/translate.h"

static ingot_status match(const ingot_request *request, ingot_plan *plan, ingot_model_pair models, ingot_error *err) {
    if (request->has_calibration) {
        INGOT_TRY(ingot_calibration_load(plan->importance, &plan->output.notes, err));
        INGOT_TRY(ingot_calibration_check_model(plan->importance, models.llama ? models.llama : models.hf, err));
    }
    return models.llama && models.hf ? ingot_importance_add_aliases(plan->importance, models, NULL, err) : INGOT_OK;
}

ingot_status ingot_plan_match_calibration(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->imatrix || !(request->has_calibration || request->scheme)) return INGOT_OK;
    const ingot_model *origin = plan->output.origin;
    if (plan->is_for_llama) return match(request, plan, (ingot_model_pair){.llama = origin}, err);
    if (plan->is_for_transformers)
        return match(request, plan, (ingot_model_pair){plan->untranslated, origin, true}, err);
    /* A model that llama.cpp has no form of is matched by its own names. */
    ingot_model *llama = NULL;
    if (ingot_translate_to_llama(origin, NULL, &llama, NULL) == INGOT_ERR_NO_MEMORY) return ingot_fail_memory(err);
    const ingot_status status = match(request, plan, (ingot_model_pair){llama, origin, false}, err);
    ingot_model_close(llama);
    return status;
}

ingot_status ingot_plan_give_feedback(const ingot_plan *plan, ingot_output_tensor *tensor, size_t step,
                                      ingot_error *err) {
    const ingot_importance *importance = plan->importance;
    if (!tensor->importance || !importance->factors || tensor->values->elements == 0) return INGOT_OK;
    const char *old_name = tensor->origin->info.name;
    const ingot_entry *factors = ingot_model_entry(
        importance->factors, ingot_model_entry(importance->means, old_name) ? old_name : tensor->info.name);
    if (!factors || ingot_info_columns(&factors->info) != ingot_info_columns(&tensor->info)) return INGOT_OK;
    return ingot_feedback_new(tensor->values, tensor->importance, factors->tensor, step, &tensor->feedback, err);
}

ingot_status ingot_plan_attach_feedback(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->has_calibration) return INGOT_OK;
    ingot_output *output = &plan->output;
    size_t given = 0, missed = 0;
    const char *first_missed = NULL;
    for (ingot_output_tensor *tensor = output->tensors; tensor != output->tensors + output->tensor_count; tensor++) {
        const size_t step = ingot_feedback_step(tensor->info.dtype);
        if (step > 0) INGOT_TRY(ingot_plan_give_feedback(plan, tensor, step, err));
        given += tensor->feedback != NULL;
        if (tensor->importance && !tensor->feedback && (step > 0 || request->scheme) && missed++ == 0)
            first_missed = tensor->origin->info.name;
    }
    if (given > 0) ingot_inform(&output->notes, NULL, "%zu weight(s) are rounded with error feedback", given);
    if (missed > 0) {
        ingot_notes_add(&output->notes, given > 0 ? INGOT_NOTE_INFO : INGOT_NOTE_WARNING, NULL,
                        "the calibration has no correlations for %zu weight(s), such as '%.200s', which are rounded by "
                        "importance alone%s",
                        missed, first_missed, given > 0 ? "" : "; 'ingot calibrate --text' measures them");
    }
    return INGOT_OK;
}
