/* The steps of a plan that concern quantized checkpoints. */
#ifndef INGOT_CONVERT_PLAN_CHECKPOINTS_H
#define INGOT_CONVERT_PLAN_CHECKPOINTS_H

#include "convert/plan/plan.h"

/* lossless.c: whether a --type, which may be NULL, is "lossless". */
bool ingot_asks_for_lossless(const char *type);
/* Gives a tensor the smallest type that is sure to keep its values. */
ingot_status ingot_fit_lossless_type(ingot_plan *plan, ingot_output_tensor *tensor, ingot_error *err);
/* Once every tensor has its type: repacks those whose codes can move into it unchanged, and says so. */
ingot_status ingot_plan_repack(ingot_plan *plan, ingot_error *err);

/* scheme.c: if a scheme is asked for, puts its components in place of each linear layer's weight. */
ingot_status ingot_plan_apply_scheme(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);

/* folder_config.c: whether what the source folder says of its quantization is no longer true of the output. */
bool ingot_plan_drops_quantization(const ingot_plan *plan);
/* Edits the output's config.json, or adds one. Files from number `first_copy` on are copies of the source's. */
ingot_status ingot_plan_update_config(ingot_plan *plan, size_t first_copy, ingot_error *err);

#endif
