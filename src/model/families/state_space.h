/* What the families with state-space layers share. */
#ifndef INGOT_MODEL_FAMILIES_STATE_SPACE_H
#define INGOT_MODEL_FAMILIES_STATE_SPACE_H

#include "model/families/shared.h"

/* clang-format off */
/* A convolution of each channel by itself. */
#define CONVOLUTION(gguf_, hf_, channels_, ...) \
    WEIGHT(gguf_, hf_, channels_ ", 1, kernel", .ops = {RESHAPE(channels_ ", kernel"), __VA_ARGS__})

/* Members of config.json that choose kernels or first values. */
#define MAMBA_HARMLESS "time_step_* *chunk_size residual_in_fp32 rescale_prenorm_residual use_mamba*"
/* clang-format on */

/* For a hybrid whose layers llama.cpp tells apart by their key-value heads: kv_heads and layer_kv_heads. They need a
 * setting `attends`, by layer, and go before ingot_decoder_settings. */
extern const ingot_setting_rule ingot_hybrid_settings[];

/* The checks on a Mamba2 layer. They need inner, state, kernel, state_groups, state_heads, state_head and conv_bias,
 * and hold only if `has_mamba` does. */
extern const ingot_setting_rule ingot_mamba2_requirements[];
/* What is under such a layer's mixer. */
extern const ingot_tensor_rule ingot_mamba2_mixer[];

#endif
