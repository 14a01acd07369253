/* Where the output's loader would not read a tensor as the input's does. */

#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/companions.h"
#include "checkpoint/gguf.h"
#include "checkpoint/known.h"
#include "convert/plan/checkpoints.h"
#include "convert/plan/policy.h"
#include "dtype/dtype.h"
#include "format/derived.h"
#include "format/gguf/gguf.h"
#include "model/architectures.h"
#include "source/load.h"

static bool is_packed_experts(const ingot_entry *entry) {
    return ingot_is_stored_as_mxfp4(entry) && entry->info.rank == 3 &&
           ingot_lists_word("*.experts.gate_up_proj *.experts.down_proj", entry->info.name);
}

static ingot_status needs_turned_experts(const ingot_model *model, bool *out, ingot_error *err) {
    *out = false;
    size_t i = 0;
    while (i < model->count && !is_packed_experts(&model->entries[i])) i++;
    if (i == model->count || !model->folder) return INGOT_OK;
    ingot_json_document config;
    INGOT_TRY(ingot_load_settings(model->folder, INGOT_CONFIG_FILE, &config, err));
    *out = ingot_class_of(config.root) && ingot_starts_with(ingot_class_of(config.root), "GptOss");
    ingot_json_free(&config);
    return INGOT_OK;
}

/* transformers holds gpt-oss's experts as [experts, inputs, outputs], unless they are quantized. */
ingot_status ingot_plan_turn_experts(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    (void)request;
    if (!plan->folder) return INGOT_OK;
    const ingot_model *model = plan->output.origin;
    bool is_needed;
    INGOT_TRY(needs_turned_experts(model, &is_needed, err));
    if (!is_needed) return INGOT_OK;
    ingot_model *turned;
    INGOT_TRY(ingot_model_create_like(model, &turned, err));
    ingot_plan_derive(plan, turned);
    for (const ingot_entry *entry = model->entries; entry < model->entries + model->count; entry++) {
        ingot_tensor *stored, *tensor;
        INGOT_TRY(ingot_entry_tensor(entry, &stored, err));
        if (is_packed_experts(entry)) {
            INGOT_TRY(ingot_tensor_transpose(stored, 1, 2, &tensor, err));
        } else {
            tensor = ingot_tensor_retain(stored);
        }
        INGOT_TRY(ingot_model_adopt_like(turned, entry, tensor, err));
    }
    ingot_inform(&plan->output.notes, NULL,
                 "the experts are transposed, as transformers holds them when they are floats");
    return INGOT_OK;
}

ingot_status ingot_plan_resolve_gguf(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    const bool is_for_transformers = request->names == INGOT_NAMES_HF;
    const bool stays = plan->container == &ingot_gguf && !is_for_transformers && !ingot_has_items(request->lora);
    if (request->raw || stays) return INGOT_OK;
    ingot_model *resolved;
    INGOT_TRY(ingot_gguf_resolve(plan->model, is_for_transformers, &resolved, err));
    ingot_plan_derive(plan, resolved);
    plan->model = plan->output.origin;
    return INGOT_OK;
}

static ingot_status refuse_cast_of_codes(const ingot_output *output, ingot_error *err) {
    for (const ingot_output_tensor *t = output->tensors; t < output->tensors + output->tensor_count; t++) {
        const bool is_same = t->info.dtype == t->origin->info.dtype && t->values == t->origin->tensor;
        const bool stays_integers =
            ingot_dtype_is_integer(t->origin->info.dtype) && !ingot_dtype_is_real(t->info.dtype);
        if (is_same || stays_integers || !ingot_may_be_codes(t->origin)) continue;
        return ingot_in_entry(t->origin,
                              ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                         "it holds codes whose scales cannot be applied, as no " INGOT_CONFIG_FILE
                                         " names their scheme; --raw casts the codes as they are"),
                              err);
    }
    return INGOT_OK;
}

ingot_status ingot_plan_check_stored(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    const ingot_quantization_state state = plan->model->quantization;
    if (state == INGOT_QUANTIZATION_IS_UNKNOWN && !request->raw) return refuse_cast_of_codes(&plan->output, err);
    if (state != INGOT_QUANTIZATION_CHANGES_FLOATS || !(plan->is_for_llama || request->scheme)) return INGOT_OK;
    return ingot_in_file(plan->model->path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                    "its weights are right only with its " INGOT_QUANTIZATION_KEY
                                    ", which this output would lose"),
                         err);
}
