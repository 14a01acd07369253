/* What the Gemma families share. */
#ifndef INGOT_MODEL_FAMILIES_GEMMA_H
#define INGOT_MODEL_FAMILIES_GEMMA_H

#include "model/families/shared.h"

#define GEMMA_SIZES "layers=26, context=131072, width=2304, ff=9216, heads=8, kv_heads=4, head=256, tied=1, "
#define GEMMA_HARMLESS "hidden_act sliding_window_size query_pre_attn_scalar"

/* The activation, and what no Gemma has. */
extern const ingot_setting_rule ingot_gemma_settings[];
/* sliding_theta, the base of the sliding layers' rope, and final_cap. */
extern const ingot_setting_rule ingot_gemma_rope_settings[];
extern const ingot_setting_rule ingot_gemma3_settings[];
extern const ingot_tensor_rule ingot_gemma3_tensors[];
/* The embedding that each layer has for itself, `layer_input` wide: the tensors outside the layers, and in each. */
extern const ingot_tensor_rule ingot_gemma_outer_inputs[], ingot_gemma_layer_inputs[];

#endif
