/* What the vision towers share. A tower is a family of the architecture "clip" that claims a model's picture tensors,
 * and is written to a file of its own: the projector. Its `layers`, `width` and `heads` are the tower's. */
#ifndef INGOT_MODEL_FAMILIES_TOWERS_H
#define INGOT_MODEL_FAMILIES_TOWERS_H

#include "model/families/shared.h"

/* clang-format off */
#define VISION(member_) "top.vision_config." member_
#define PROJECTOR_TYPE(name_) SETTING("projector_type", NULL, "projector_type", CHOICE, .choices = name_, .otherwise = "0")
#define TOWER_LAYERS(hf_, ...) \
    {.gguf = "v.blk.{layer}.", .hf = hf_ ".{layer}.", .each = "layers", .rules = RULES(__VA_ARGS__)}
#define BIASED(...) WEIGHT(__VA_ARGS__, .bias = "1")
/* llama.cpp takes a square ffn_down for the sign of an old file, in which up and down had each other's names. */
#define MLP_IS_NOT_SQUARE \
    NEEDS("ff != width", "llama.cpp swaps the two matrices of a tower's MLP if its intermediate_size is its hidden_size")
/* clang-format on */

/* layers, width, ff, heads, head, patch, image, epsilon, text_width, and activation, which is 0 for quick GELU, 1 for
 * GELU and 2 for SiLU. With the switch clip_colours, pictures are normalized as CLIP's are by default, and otherwise to
 * a range of -1 to 1. */
extern const ingot_setting_rule ingot_tower_settings[];
/* For a tower that has a rope, whose settings llama.cpp fixes. */
extern const ingot_setting_rule ingot_tower_rope_settings[];
/* What Mistral 3 and LLaVA say of the two linear modules after their tower: projector_bias and feature_layer. */
extern const ingot_setting_rule ingot_llava_settings[];

/* Every tower's `finish` does this: it adds the keys that come from the folder's image processor. */
ingot_status ingot_tower_finish(ingot_config *config, ingot_model *out, ingot_error *err);

#endif
