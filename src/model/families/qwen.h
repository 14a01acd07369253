/* What the Qwen families share. */
#ifndef INGOT_MODEL_FAMILIES_QWEN_H
#define INGOT_MODEL_FAMILIES_QWEN_H

#include "model/families/shared.h"

#define QWEN_WINDOW "window=4096, uses_window=0, full_layers=28"

extern const ingot_setting_rule ingot_qwen3_settings[], ingot_deepstack_settings[];

/* Experts in every layer. The second table has a shared one too. */
extern const ingot_setting_rule ingot_qwen_shared_expert_settings[];
/* What is under `mlp.` with a shared expert, which has a gate of its own. */
extern const ingot_tensor_rule ingot_qwen_shared_experts[];

#endif
