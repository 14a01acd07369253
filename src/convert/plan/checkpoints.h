/* The parts of a plan that concern quantized checkpoints. */
#ifndef INGOT_CONVERT_PLAN_CHECKPOINTS_H
#define INGOT_CONVERT_PLAN_CHECKPOINTS_H

#include "convert/plan/policy.h"

/* lossless.c: whether a --type, which may be NULL, is "lossless". */
bool ingot_asks_for_lossless(const char *type);
/* Before types are chosen: expects the scales that the next call will read for this request. */
void ingot_plan_expect_lossless(const ingot_request *request, ingot_plan *plan);
/* The smallest type that is sure to keep a tensor's values. */
ingot_status ingot_fit_lossless_type(const ingot_plan *plan, const ingot_output_tensor *tensor, ingot_type_choice *out,
                                     ingot_error *err);
/* Once every tensor has its type: recodes those whose codes can move into it unchanged, and says so. */
ingot_status ingot_plan_recode(ingot_plan *plan, const ingot_type_choice *choices, ingot_error *err);

/* folder_config.c: whether what the input's folder says of its quantization is no longer true of the output. */
bool ingot_plan_drops_quantization(const ingot_plan *plan);
/* Edits the output's config.json, or adds one. Files from number `first_copy` on are copies of the input's. */
ingot_status ingot_plan_update_config(const ingot_request *request, ingot_plan *plan, size_t first_copy,
                                      ingot_error *err);

#endif
