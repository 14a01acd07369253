#include "convert/plan/graph.h"

#include <stdlib.h>

#include "base/text.h"
#include "format/onnx/uses.h"
#include "tensor/channel_scales.h"

bool ingot_plan_keeps_graph(const ingot_plan *plan) {
    return plan->container == &ingot_onnx && plan->output.origin->container == &ingot_onnx;
}

static ingot_onnx_use use_of(const ingot_plan *plan, const ingot_onnx_uses *uses, const ingot_output_tensor *tensor) {
    return uses->of[tensor->origin - plan->output.origin->entries];
}

static bool is_float_matrix(const ingot_tensor_info *info) {
    return ingot_dtype_is_float(info->dtype) && info->rank >= 2 && ingot_info_elements(info) > 0;
}

/* `type` is NULL if none was asked for. A pattern for I8 means a layer's matrices, and not its biases. */
static ingot_status follow_uses(const ingot_plan *plan, const ingot_onnx_uses *uses, const ingot_dtype *type,
                                ingot_type_choice *choices, ingot_error *err) {
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_onnx_use use = use_of(plan, uses, tensor);
        const bool obeys_rule =
            choices[i].rule && (choices[i].dtype != INGOT_DTYPE_I8 || is_float_matrix(&tensor->info));
        if (!use.is_used || obeys_rule) continue;
        if (type && use.is_weight) {
            choices[i] = ingot_fit_wanted_type(plan, &tensor->info, *type);
        } else {
            INGOT_TRY(ingot_in_entry(tensor->origin, ingot_fit_own_type(plan, tensor, &choices[i], err), err));
        }
    }
    return INGOT_OK;
}

ingot_status ingot_graph_policy(const ingot_request *request, const ingot_plan *plan, const ingot_type_rules *rules,
                                ingot_type_choice *choices, ingot_error *err) {
    ingot_dtype type;
    const bool has_type = request->type && ingot_dtype_parse(request->type, &type, NULL) == INGOT_OK;
    if (!has_type && rules->patterns.count == 0) return ingot_convert_policy(request, plan, rules, choices, err);
    ingot_onnx_uses uses;
    ingot_status status = ingot_onnx_uses_find(plan->output.origin, &uses, err);
    ingot_request usual = *request;
    if (has_type && type == INGOT_DTYPE_I8 && uses.has_weights) usual.type = NULL;
    if (status == INGOT_OK) status = ingot_convert_policy(&usual, plan, rules, choices, err);
    if (status == INGOT_OK) status = follow_uses(plan, &uses, has_type ? &type : NULL, choices, err);
    free(uses.of);
    return status;
}

/* Before operator set 13 they are multiplied in, so they get an axis of extent 1 for each that follows theirs. */
static ingot_status add_scales(ingot_output *output, const ingot_output_tensor *weight, ingot_tensor *scales,
                               size_t rank, ingot_error *err) {
    uint64_t shape[INGOT_MAX_RANK] = {ingot_tensor_elements(scales)};
    for (size_t k = 1; k < rank; k++) shape[k] = 1;
    ingot_output_tensor *added = &output->tensors[output->tensor_count++];
    *added = (ingot_output_tensor){.origin = weight->origin};
    INGOT_TRY(ingot_tensor_reshape(scales, shape, rank, &added->values, err));
    char *name = ingot_format_text("%s.scale", weight->info.name);
    if (!name) return ingot_fail_memory(err);
    added->info = (ingot_tensor_info){name, INGOT_DTYPE_F32, rank, ingot_tensor_shape(added->values),
                                      .bytes = ingot_tensor_bytes(scales)};
    return INGOT_OK;
}

static ingot_status scale_weight(ingot_output *output, ingot_output_tensor *weight, size_t axis, uint64_t opset,
                                 ingot_error *err) {
    ingot_tensor *scales, *quotients;
    ingot_status status = ingot_channel_scales_new(weight->values, axis, INT8_MAX, &scales, &quotients, err);
    ingot_tensor_release(weight->values);
    weight->values = quotients;
    const size_t rank = opset >= INGOT_ONNX_OPSET_WITH_CHANNELS ? 1 : weight->info.rank - axis;
    if (status == INGOT_OK) status = add_scales(output, weight, scales, rank, err);
    ingot_tensor_release(scales);
    return status;
}

static ingot_status scale_weights(ingot_plan *plan, const ingot_onnx_uses *uses, ingot_error *err) {
    ingot_output *output = &plan->output;
    const size_t count = output->tensor_count;
    ingot_output_tensor *before = output->tensors, *after = calloc(2 * count + 1, sizeof *after);
    if (!after) return ingot_fail_memory(err);
    output->tensors = after;
    output->tensor_count = 0;
    ingot_status status = INGOT_OK;
    for (size_t i = 0; i < count; i++) {
        ingot_output_tensor *tensor = &after[output->tensor_count++];
        *tensor = before[i];
        const ingot_onnx_use use = use_of(plan, uses, tensor);
        const bool needs_scales = tensor->info.dtype == INGOT_DTYPE_I8 && is_float_matrix(&tensor->origin->info);
        if (status == INGOT_OK && use.is_used && needs_scales)
            status =
                ingot_in_entry(tensor->origin, scale_weight(output, tensor, use.channel_axis, uses->opset, err), err);
    }
    free(before);
    return status;
}

static void remark_on_other_matrices(ingot_plan *plan, const ingot_onnx_uses *uses) {
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_onnx_use use = use_of(plan, uses, tensor);
        const bool is_kept = tensor->info.dtype == tensor->origin->info.dtype && is_float_matrix(&tensor->info);
        if (use.is_used && !use.is_weight && is_kept && count++ == 0) first = tensor->info.name;
    }
    if (count == 0) return;
    ingot_inform(
        &plan->output.notes, NULL,
        "%zu float tensor(s), such as '%.200s', keep their type, as no operator that ingot knows takes them as "
        "weights; --tensor-type changes them",
        count, first);
}

ingot_status ingot_plan_scale_graph_weights(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->type && !ingot_has_items(request->tensor_types)) return INGOT_OK;
    ingot_onnx_uses uses;
    ingot_status status = ingot_onnx_uses_find(plan->output.origin, &uses, err);
    if (status == INGOT_OK && request->type) remark_on_other_matrices(plan, &uses);
    if (status == INGOT_OK) status = scale_weights(plan, &uses, err);
    free(uses.of);
    return status;
}
