/* Giving each tensor that will be quantized its entry in the importance matrix. */
#include <inttypes.h>

#include "codec/feedback/blocks.h"
#include "convert/plan/estimate.h"
#include "convert/plan/passes.h"
#include "model/recipe/weights.h"

ingot_status ingot_plan_load_importance(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    const bool includes = ingot_has_items(request->include_weights);
    if (!request->imatrix && (includes || ingot_has_items(request->exclude_weights))) {
        ingot_warn(&plan->output.notes, NULL, "--%s-weights has no effect without --imatrix",
                   includes ? "include" : "exclude");
    }
    if (!request->imatrix) return INGOT_OK;
    const ingot_importance_filter filter = {includes ? request->include_weights : request->exclude_weights, includes};
    return ingot_importance_load(request->imatrix, filter, &plan->importance, err);
}

/* The matrix was measured on the input, so an old name counts before a new one. After pruning, a new one is
 * another layer's. */
static const ingot_entry *entry_for(const ingot_request *request, const ingot_plan *plan,
                                    const ingot_output_tensor *tensor) {
    if (!plan->importance) return NULL;
    const ingot_entry *entry = ingot_model_entry(plan->importance->means, tensor->origin->info.name);
    return entry || ingot_has_items(request->prune_layers)
               ? entry
               : ingot_model_entry(plan->importance->means, tensor->info.name);
}

ingot_status ingot_plan_give_importance(const ingot_request *request, const ingot_plan *plan,
                                        ingot_output_tensor *tensor, ingot_error *err) {
    const ingot_tensor_info *info = &tensor->info;
    const ingot_entry *entry = entry_for(request, plan, tensor);
    if (!entry) return INGOT_OK;
    const uint64_t count = ingot_info_elements(&entry->info),
                   needed = ingot_info_columns(info) * ingot_matrix_count(info);
    if (count == needed) {
        tensor->importance = ingot_tensor_retain(entry->tensor);
        if (plan->estimate) plan->estimate->is_used = true;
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
    if (ingot_role_of(info->name) == INGOT_ROLE_EMBEDDING && (ingot_has_budget(request) || request->like)) return false;
    return info->dtype == INGOT_DTYPE_IQ2_XXS || info->dtype == INGOT_DTYPE_IQ2_XS || info->dtype == INGOT_DTYPE_IQ1_S;
}

static ingot_status fail_unweighted(const ingot_request *request, const ingot_plan *plan,
                                    const ingot_output_tensor *tensor, ingot_error *err) {
    const ingot_status status = ingot_fail(
        err, INGOT_ERR_NOT_FOUND, "preset %s gives it %s, which needs an importance matrix%s", request->preset->name,
        ingot_dtype_name(tensor->info.dtype),
        plan->importance
            ? ", and the one given has no entry for it"
            : "; make one with llama-imatrix and pass it with --imatrix, or estimate one with --auto-imatrix");
    return ingot_in_entry(tensor->origin, status, err);
}

/* Their encoders search for nothing, so they have nothing to weigh. */
static bool ignores_importance(ingot_dtype dtype) {
    switch (dtype) {
    case INGOT_DTYPE_Q1_0:
    case INGOT_DTYPE_Q2_0:
    case INGOT_DTYPE_TQ1_0:
    case INGOT_DTYPE_TQ2_0:
    case INGOT_DTYPE_MXFP4:
    case INGOT_DTYPE_NVFP4:
    case INGOT_DTYPE_Q8_0:
    case INGOT_DTYPE_Q8_1:
    case INGOT_DTYPE_Q8_K: return true;
    default: return false;
    }
}

typedef struct {
    size_t able;     /* Tensors that will be encoded in a type that can use importance. */
    size_t weighted; /* Those of them that have it. */
    size_t lacking;  /* Those that have none, and need it. */
    size_t missed;   /* Those that have none, where llama-imatrix would have measured it. */
    const char *first_missed;
} tally;

static void report(const ingot_request *request, ingot_plan *plan, tally t) {
    ingot_notes *notes = &plan->output.notes;
    if (t.lacking > 0) {
        ingot_warn(notes, NULL, "%zu tensor(s) get a type that needs an importance matrix; with none, %s", t.lacking,
                   request->preset && !request->auto_imatrix
                       ? "quality suffers, and the command refuses the preset in a real run"
                   : plan->importance || request->auto_imatrix
                       ? "importance is taken as uniform and quality suffers"
                       : "importance is taken as uniform and quality suffers; --auto-imatrix estimates one");
    }
    if (!plan->importance) return;
    if (t.weighted == 0 && (request->imatrix || request->auto_imatrix)) {
        /* A ladder usually starts with Q8_0. */
        ingot_notes_add(notes, request->is_listed && t.able == 0 ? INGOT_NOTE_INFO : INGOT_NOTE_WARNING, NULL,
                        "%s has no effect: %s", ingot_importance_option(request),
                        t.able == 0 ? "no tensor is encoded in a type that uses it"
                                    : "it has no entry for any tensor that is quantized");
    } else if (t.missed > 0) {
        ingot_inform(notes, NULL, "%zu weight(s) have no entry in the importance matrix, such as '%.200s'", t.missed,
                     t.first_missed);
    }
}

ingot_status ingot_plan_attach_importance(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (request->is_projector) return INGOT_OK; /* The matrix is the text model's. */
    if (request->scheme) return INGOT_OK;       /* Its pass knows which tensors it quantizes. */
    ingot_output *output = &plan->output;
    tally t = {0};
    for (ingot_output_tensor *tensor = output->tensors; tensor != output->tensors + output->tensor_count; tensor++) {
        const ingot_tensor_info *info = &tensor->info;
        if (!ingot_dtype_is_quantized(info->dtype) || info->dtype == ingot_tensor_dtype(tensor->values)) continue;
        INGOT_TRY(ingot_plan_give_importance(request, plan, tensor, err));
        const bool has_feedback = request->has_calibration && ingot_feedback_step(info->dtype) > 0;
        if (ignores_importance(info->dtype) && !has_feedback) continue;
        t.able++;
        t.weighted += tensor->importance != NULL;
        if (tensor->importance) continue;
        const bool lacks = needs_importance(request, info);
        if (lacks && !request->allow_missing_importance && !request->auto_imatrix && request->preset)
            return fail_unweighted(request, plan, tensor, err);
        t.lacking += lacks;
        if (!(ingot_role_of(info->name) & (INGOT_ROLE_EMBEDDING | INGOT_ROLE_OUTPUT)) && t.missed++ == 0)
            t.first_missed = info->name;
    }
    report(request, plan, t);
    /* llama-quantize records a matrix even if it changes no value. */
    const bool is_recorded =
        request->is_quantize ? plan->importance && plan->importance->means->count > 0 : t.weighted > 0;
    return is_recorded ? ingot_importance_describe(plan->importance, &output->metadata, err) : INGOT_OK;
}
