/* The steps of a plan that behaves as llama-quantize does, where they differ from those of plan.h. */
#ifndef INGOT_CONVERT_PLAN_QUANTIZE_H
#define INGOT_CONVERT_PLAN_QUANTIZE_H

#include <ingot/quantize.h>

#include "convert/plan/plan.h"

/* quantize_layers.c: lists the tensors in llama-quantize's order, less the pruned layers, and cuts them into parts. */
ingot_status ingot_quantize_list_tensors(ingot_plan *plan, const ingot_quantize_options *options, ingot_error *err);
/* quantize_keys.c: sets the keys of --override-kv. */
ingot_status ingot_quantize_override_keys(ingot_metadata *metadata, const char *const *overrides, ingot_error *err);
/* quantize_types.c: gives each tensor its type and size. */
ingot_status ingot_quantize_choose_types(ingot_plan *plan, const ingot_quantize_options *options, ingot_error *err);

#endif
