/* What the Granite families share. */
#ifndef INGOT_MODEL_FAMILIES_GRANITE_H
#define INGOT_MODEL_FAMILIES_GRANITE_H

#include "model/families/shared.h"

#define GRANITE_SIZES "pairs_rows=1, layers=32, context=2048, width=4096, ff=11008, heads=32"

/* The four multipliers, which llama.cpp applies itself. */
extern const ingot_setting_rule ingot_granite_scales[];
/* What is under `block_sparse_moe.`. */
extern const ingot_tensor_rule ingot_granite_experts[];

#endif
