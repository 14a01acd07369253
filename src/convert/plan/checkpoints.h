/* The parts of a plan that concern quantized checkpoints. */
#ifndef INGOT_CONVERT_PLAN_CHECKPOINTS_H
#define INGOT_CONVERT_PLAN_CHECKPOINTS_H

#include "convert/plan/policy.h"

/* lossless.c: whether a --type, which may be NULL, is "lossless". */
bool ingot_asks_for_lossless(const char *type);
/* Once every tensor has its choice: settles those that seek a lossless type, recodes the tensors whose codes can move
 * into theirs unchanged, and says so. It reads the scales. */
ingot_status ingot_plan_recode(ingot_plan *plan, ingot_type_choice *choices, ingot_error *err);

/* folder_config.c: whether what the input's folder says of its quantization is no longer true of the output. */
bool ingot_plan_drops_quantization(const ingot_plan *plan);
/* Edits the output's config.json, or adds one. Files from number `first_copy` on are copies of the input's. */
ingot_status ingot_plan_update_config(const ingot_request *request, ingot_plan *plan, size_t first_copy,
                                      ingot_error *err);

#endif
