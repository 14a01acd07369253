/* Keeping a quantized checkpoint's values exactly, in as few bytes as the container allows. */

#include "base/checked.h"
#include "base/text.h"
#include "convert/plan/checkpoints.h"
#include "dtype/dtype.h"
#include "tensor/affine/recode.h"

bool ingot_asks_for_lossless(const char *type) { return type && ingot_equals_any_case(type, "lossless"); }

void ingot_plan_expect_lossless(const ingot_request *request, ingot_plan *plan) {
    const bool keeps_mxfp4 = plan->is_for_llama && !request->type && !request->preset;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        if (tensor->origin->info.scheme &&
            (ingot_asks_for_lossless(request->type) || (keeps_mxfp4 && ingot_is_stored_as_mxfp4(tensor->origin))))
            ingot_expect_survey(&plan->surveyed, tensor->values, ~(ingot_dtype_set)0);
    }
}

ingot_status ingot_fit_lossless_type(const ingot_plan *plan, const ingot_output_tensor *tensor, ingot_type_choice *out,
                                     ingot_error *err) {
    static const ingot_dtype smallest_first[] = {INGOT_DTYPE_TQ2_0, INGOT_DTYPE_MXFP4, INGOT_DTYPE_Q4_0,
                                                 INGOT_DTYPE_Q4_1,  INGOT_DTYPE_Q5_0,  INGOT_DTYPE_Q5_1,
                                                 INGOT_DTYPE_Q8_0,  INGOT_DTYPE_BF16};
    if (!tensor->origin->info.scheme) return ingot_fit_own_type(plan, tensor, out, err);
    ingot_dtype_set set = 0;
    for (size_t i = 0; i < INGOT_COUNT_OF(smallest_first); i++) {
        if (plan->container->holds(smallest_first[i])) set |= INGOT_DTYPE_BIT(smallest_first[i]);
    }
    INGOT_TRY(ingot_keep_lossless_types(tensor->values, &set, err));
    for (size_t i = 0; i < INGOT_COUNT_OF(smallest_first); i++) {
        const ingot_dtype dtype = smallest_first[i];
        if (!(set & INGOT_DTYPE_BIT(dtype))) continue;
        *out = (ingot_type_choice){.wanted = dtype, .dtype = dtype, .is_lossless = true};
        return INGOT_OK;
    }
    return ingot_fit_own_type(plan, tensor, out, err);
}

static ingot_status recode_if_lossless(ingot_output_tensor *tensor, bool is_known_to_be, ingot_error *err) {
    ingot_dtype_set set = INGOT_DTYPE_BIT(tensor->info.dtype);
    if (!is_known_to_be) INGOT_TRY(ingot_keep_lossless_types(tensor->values, &set, err));
    if (!set) return INGOT_OK;
    ingot_tensor *recoded;
    INGOT_TRY(ingot_recode(tensor->values, tensor->info.dtype, &recoded, err));
    ingot_tensor_release(tensor->values);
    tensor->values = recoded;
    return INGOT_OK;
}

static bool may_be_recoded(const ingot_output_tensor *tensor) {
    return tensor->origin->info.scheme && ingot_dtype_is_quantized(tensor->info.dtype);
}

ingot_status ingot_plan_recode(ingot_plan *plan, const ingot_type_choice *choices, ingot_error *err) {
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        if (may_be_recoded(tensor) && !choices[i].is_lossless)
            ingot_expect_survey(&plan->surveyed, tensor->values, INGOT_DTYPE_BIT(tensor->info.dtype));
    }
    size_t recoded[INGOT_DTYPE_COUNT] = {0};
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_dtype dtype = tensor->info.dtype;
        if (!may_be_recoded(tensor)) continue;
        INGOT_TRY(ingot_in_entry(tensor->origin, recode_if_lossless(tensor, choices[i].is_lossless, err), err));
        recoded[dtype] += ingot_tensor_dtype(tensor->values) == dtype;
    }
    for (size_t dtype = 0; dtype < INGOT_DTYPE_COUNT; dtype++) {
        if (recoded[dtype] == 0) continue;
        ingot_inform(&plan->output.notes, NULL, "lossless repack of %zu tensor(s) to %s: every value is unchanged",
                     recoded[dtype], ingot_dtype_name((ingot_dtype)dtype));
    }
    return INGOT_OK;
}
