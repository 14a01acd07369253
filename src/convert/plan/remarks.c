/* What the user may not expect of the types that were chosen. */
#include "base/text.h"
#include "convert/plan/policy.h"
#include "dtype/dtype.h"

/* Nothing asked for these to change. */
static void remark_on_widening(const ingot_request *request, ingot_plan *plan, const ingot_type_choice *choices) {
    const ingot_output_tensor *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &plan->output.tensors[i];
        const ingot_tensor_info *origin = &tensor->origin->info;
        if (!choices[i].is_own || (!origin->scheme && origin->dtype == tensor->info.dtype)) continue;
        if (count++ == 0) first = tensor;
    }
    if (!first) return;
    const char *advice =
        !ingot_dtype_is_real(first->info.dtype) || request->is_quantize || request->type || request->preset ? ""
        : !first->origin->info.scheme ? "; --type BF16 takes half the room"
        : plan->folder                ? "; --raw keeps them quantized, and --type BF16 takes half the room"
                                      : "; --type lossless may keep their values in less room";
    ingot_inform(&plan->output.notes, NULL,
                 "%zu tensor(s) are decoded to a wider type, such as '%.200s' from %s to %s%s", count, first->info.name,
                 ingot_stored_type_name(&first->origin->info), ingot_dtype_name(first->info.dtype), advice);
}

/* Stacked experts and ONNX's MatMul weights, for example, have such names. */
static void remark_on_skipping(ingot_plan *plan, const ingot_type_choice *choices, const char *asked) {
    const ingot_tensor_info *first = NULL;
    size_t count = 0, converted = 0;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const ingot_tensor_info *info = &plan->output.tensors[i].info;
        converted += !choices[i].is_own && choices[i].wanted != INGOT_DTYPE_F32;
        if (!choices[i].is_own || !ingot_dtype_is_float(info->dtype) || ingot_ends_with(info->name, "weight") ||
            ingot_info_elements(info) <= ingot_info_columns(info))
            continue;
        if (count++ == 0) first = info;
    }
    if (first && !ingot_plan_follows_llama(plan)) {
        ingot_inform(&plan->output.notes, NULL,
                     "%zu tensor(s) of rank 2 or more, such as '%.200s', keep their type since their names do not end "
                     "in 'weight'%s",
                     count, first->name, plan->is_quantize ? "" : "; --tensor-type can single them out");
    } else if (converted == 0) {
        ingot_inform(&plan->output.notes, NULL, "no tensor is a weight, so none gets %s", asked);
    }
}

static double bits_of(ingot_dtype dtype) {
    return 8.0 * (double)ingot_dtype_block_bytes(dtype) / (double)ingot_dtype_block_elements(dtype);
}

static void remark_on_fallbacks(ingot_plan *plan, const ingot_type_choice *choices, const char *asked) {
    const double noticeable = 1.02;
    double values = 0, bits = 0, wanted_bits = 0;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        const double count = (double)ingot_info_elements(&plan->output.tensors[i].info);
        values += count;
        bits += count * bits_of(choices[i].dtype);
        wanted_bits += count * bits_of(choices[i].wanted);
    }
    if (bits <= noticeable * wanted_bits || !ingot_plan_follows_llama(plan)) return;
    ingot_inform(&plan->output.notes, NULL,
                 "this %s has %.2f bits per weight and not %.2f, since rows that do not fit its blocks fall back to "
                 "larger types",
                 asked, bits / values, wanted_bits / values);
}

/* For an option that names the type of the tensors with one of `roles`. */
static void warn_if_idle(ingot_plan *plan, const ingot_type_choice *choices, const char *option, const char *type,
                         unsigned roles) {
    ingot_dtype dtype;
    if (!type || ingot_dtype_parse(type, &dtype, NULL) != INGOT_OK) return;
    for (size_t i = 0; i < plan->output.tensor_count; i++) {
        if (choices[i].wanted == dtype && (ingot_role_of(plan->output.tensors[i].info.name) & roles)) return;
    }
    ingot_warn(&plan->output.notes, NULL,
               "%s has no effect: no such tensor is converted, or another option gives it its type", option);
}

void ingot_remark_on_types(const ingot_request *request, ingot_plan *plan, const ingot_type_choice *choices) {
    warn_if_idle(plan, choices, "--token-embedding-type", request->token_embedding_type, INGOT_ROLE_EMBEDDING);
    warn_if_idle(plan, choices, "--output-tensor-type", request->output_tensor_type,
                 INGOT_ROLE_OUTPUT | INGOT_ROLE_EMBEDDING);
    if (!request->scheme) remark_on_widening(request, plan, choices);
    ingot_dtype base;
    if (!ingot_request_base_type(request, &base) || !ingot_dtype_is_for_weights(base)) return;
    const char *asked = request->preset ? request->preset->name : ingot_dtype_name(base);
    remark_on_skipping(plan, choices, asked);
    remark_on_fallbacks(plan, choices, asked);
}
