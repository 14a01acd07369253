/* Type policies. One decides every tensor's type and changes nothing, so it may be asked many times. types.c then
 * applies what it chose. */
#ifndef INGOT_CONVERT_PLAN_POLICY_H
#define INGOT_CONVERT_PLAN_POLICY_H

#include <string.h>

#include "convert/plan/passes.h"
#include "convert/plan/rules.h"
#include "dtype/dtype.h"
#include "model/recipe/mix.h"

/* --tensor-type */
typedef struct {
    ingot_rules patterns;
    ingot_dtype *dtypes; /* One for each. */
} ingot_type_rules;

typedef struct {
    ingot_dtype wanted;
    ingot_dtype dtype;      /* The same, or else what stands in for it since the tensor's rows do not fit. */
    const ingot_rule *rule; /* NULL, or the one that asked for it. */
    bool is_own;            /* Nothing asked for a type, so it has its own, or one that is wider. */
    bool seeks_lossless;    /* It is to give way to any smaller type that holds a checkpoint's values exactly. */
} ingot_type_choice;

/* Fills one of `choices` for each of the output's tensors. */
typedef ingot_status ingot_type_policy(const ingot_request *request, const ingot_plan *plan,
                                       const ingot_type_rules *rules, ingot_type_choice *choices, ingot_error *err);

ingot_type_policy ingot_convert_policy, ingot_quantize_policy, ingot_budget_policy, ingot_like_policy;

/* ---- fit.c: types that a tensor's rows and its container allow */

/* `wanted`, or else the fallback for the tensor's width. */
ingot_type_choice ingot_fit_wanted_type(const ingot_plan *plan, const ingot_tensor_info *info, ingot_dtype wanted);
/* The type that keeps its values: its own, or a wider one if the container lacks that. */
ingot_status ingot_fit_own_type(const ingot_plan *plan, const ingot_output_tensor *tensor, ingot_type_choice *out,
                                ingot_error *err);

/* ---- remarks.c */

/* Once the choices are applied: notes what was decoded, passed over or made larger than was asked. */
void ingot_remark_on_types(const ingot_request *request, ingot_plan *plan, const ingot_type_choice *choices);
/* mix_notes.c and like_policy.c: the same for what those two policies chose. */
void ingot_remark_on_budget(const ingot_request *request, ingot_plan *plan);
void ingot_remark_on_like(ingot_plan *plan, const ingot_type_choice *choices);

/* ---- types.c: what the policies and the later passes share */

/* Block types and floats of 8 bits or fewer. */
static inline bool ingot_dtype_is_for_weights(ingot_dtype dtype) {
    return ingot_dtype_is_real(dtype) && ingot_dtype_bit_width(dtype) <= 8;
}

static inline bool ingot_is_stored_as_mxfp4(const ingot_entry *entry) {
    return entry->info.scheme && strcmp(entry->info.scheme, "mxfp4") == 0;
}
/* The scheme, or else the dtype. */
static inline const char *ingot_stored_type_name(const ingot_tensor_info *info) {
    return info->scheme ? info->scheme : ingot_dtype_name(info->dtype);
}
static inline bool ingot_is_quantized_already(const ingot_output_tensor *tensor) {
    return tensor->origin->info.scheme || ingot_dtype_is_for_weights(tensor->origin->info.dtype);
}

void ingot_warn_of_requantizing(ingot_plan *plan, size_t count); /* Says nothing of 0 tensors. */

/* A type that the user names, and that the output's container must hold. */
ingot_status ingot_types_parse(const ingot_plan *plan, const char *text, ingot_dtype *out, ingot_error *err);

/* Whether llama.cpp's conventions say which of the output's tensors are weights. */
bool ingot_plan_follows_llama(const ingot_plan *plan);

/* A preset's mix over the output's tensors. */
ingot_mix ingot_plan_mix(const ingot_plan *plan, const ingot_preset *preset);

/* The type of most of the output's values. */
ingot_dtype ingot_plan_main_type(const ingot_plan *plan);

#endif
