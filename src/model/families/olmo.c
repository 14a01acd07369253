/* OLMo 2, OLMo 3 and OLMoE. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule common[] = {FIXED("attention_bias", FLAG, "0"), HEADS_FILL_WIDTH, {0}};

static const ingot_setting_rule olmo3_settings[] = {
    WITH(ingot_windowed_settings),
    WITH(common),
    SETTING("sliding_theta", "sliding_rope.rope_theta", NULL, NUMBER, .only = "theta"),
    {0},
};

static const ingot_setting_rule moe_settings[] = {
    DERIVED("expert_ff", "ff"),
    EXPERT_COUNT("num_experts"),
    WITH(ingot_unwindowed_settings),
    WITH(ingot_expert_settings),
    WITH(common),
    FIXED("norm_topk_prob", FLAG, "0"),
    FIXED("clip_qkv", REAL, "0"),
    NEEDS("kv_heads == heads", "unsupported num_key_value_heads: llama.cpp loads OLMoE only with one for each head"),
    {0},
};

static const ingot_tensor_rule attention[] = {WITH(ingot_attention), WITH(ingot_wide_qk_norms), {0}};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_post_norms), UNDER("self_attn.", attention), UNDER("mlp.", ingot_gated_mlp)),
    {0},
};

static const ingot_tensor_rule moe_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", attention), UNDER("mlp.", ingot_experts)),
    {0},
};

#define OLMO .prefix = "model.", .head = INGOT_HEAD_REQUIRED, .rope = INGOT_ROPE_USUAL, .has_default_ids = true
#define SIZES "layers=32, context=2048, width=4096, ff=11008, heads=32, epsilon=1e-5"

const ingot_family ingot_olmo_families[] = {
    {OLMO, .name = "olmo2", .classes = {"Olmo3ForCausalLM"}, .model_types = {"olmo3"}, .when = "window",
     .defaults = SIZES ", theta=500000, window=4096, usual_period=4, window_is_optional=1", .settings = olmo3_settings,
     .tensors = tensors},
    {OLMO, .name = "olmo2", .classes = {"Olmo2ForCausalLM"}, .model_types = {"olmo2"}, .defaults = SIZES,
     .settings = SETTINGS(WITH(ingot_unwindowed_settings), WITH(common)), .tensors = tensors},
    {OLMO, .name = "olmoe", .classes = {"OlmoeForCausalLM"}, .model_types = {"olmoe"},
     .defaults = "layers=16, context=4096, width=2048, ff=2048, heads=16, epsilon=1e-5, experts=64, experts_used=8",
     .settings = moe_settings, .tensors = moe_tensors},
    {0},
};
/* clang-format on */
