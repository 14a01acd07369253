/* GLM-4 and GLM-4-MoE. */
#include "model/families/shared.h"

/* clang-format off */
#define ATTENTION_BIAS SETTING("qkv_bias", "attention_bias", NULL, FLAG, .back = "has('blk.0.attn_q.bias')")

static const ingot_tensor_rule dense_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), NORM("post_attention_norm", "post_self_attn_layernorm", "width"),
           NORM("post_ffw_norm", "post_mlp_layernorm", "width"), UNDER("self_attn.", ingot_attention),
           UNDER("mlp.", ingot_fused_mlp)),
    {0},
};

/* Other converters keep the layers that predict further tokens, and count them as blocks. */
static const ingot_setting_rule moe_settings[] = {
    SETTING("layers", "num_hidden_layers", NULL, COUNT, .back = "blocks - draft_blocks"),
    SETTING("blocks", NULL, "block_count", COUNT, .otherwise = "layers"),
    SETTING("draft_blocks", NULL, "nextn_predict_layers", SIZE, .otherwise = "0", .when = "0"),
    ATTENTION_BIAS,
    WITH(ingot_unwindowed_settings),
    WITH(ingot_routed_settings),
    SETTING("qk_norm", "use_qk_norm", NULL, FLAG, .otherwise = "0", .back = "has('blk.0.attn_q_norm.weight')"),
    FIXED("topk_method", CHOICE, "0", .choices = "noaux_tc"),
    {0},
};

static const ingot_tensor_rule moe_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", NORM("attn_norm", "input_layernorm", "width"),
           NORM("post_attention_norm", "post_attention_layernorm", "width"),
           UNDER("self_attn.", ingot_attention, .when = "!qk_norm"),
           UNDER("self_attn.", ingot_normed_attention, .when = "qk_norm"), UNDER("mlp.", ingot_routed_mlp)),
    {0},
};

#define SIZES "context=131072, width=4096, partial_rope=1, rotary_share=0.5, "

const ingot_family ingot_glm_families[] = {
    {.name = "glm4", .classes = {"Glm4ForCausalLM"}, .model_types = {"glm4"}, .prefix = "model.",
     .defaults = SIZES "layers=40, ff=13696, heads=32, kv_heads=2, head=128, epsilon=1.5625e-7, qkv_bias=1",
     .settings = SETTINGS(ATTENTION_BIAS, WITH(ingot_unwindowed_settings)), .tensors = dense_tensors,
     .rope = INGOT_ROPE_USUAL, .has_default_ids = true},
    {.name = "glm4moe", .classes = {"Glm4MoeForCausalLM"}, .model_types = {"glm4_moe"}, .prefix = "model.",
     .defaults = SIZES "layers=46, ff=10944, heads=96, kv_heads=8, epsilon=1e-5, qkv_bias=0, experts=128, "
                 "experts_used=8, expert_ff=1408, shared_experts=1, dense_layers=1, normalizes=1",
     .settings = moe_settings, .tensors = moe_tensors, .rope = INGOT_ROPE_USUAL},
    {0},
};
/* clang-format on */
