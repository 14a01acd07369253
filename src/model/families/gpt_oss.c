/* gpt-oss. An expert's gate is the even rows of a fused matrix, and its up the odd ones. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("expert_ff", NULL, "expert_feed_forward_length", COUNT, .only = "ff"),
    WITH(ingot_windowed_settings),
    WITH(ingot_expert_settings),
    FIXED("swiglu_limit", NUMBER, "7"),
    FIXED("swiglu_alpha", NUMBER, "1.702"),
    FIXED("attention_bias", FLAG, "1"),
    {0},
};

#define ALTERNATING(suffix, shape) \
    .axis = 2, .parts = RULES(PART("ffn_gate_exps." suffix, "1", .ops = {RESHAPE(shape)}), \
                              PART("ffn_up_exps." suffix, "1", .ops = {RESHAPE(shape)}))

static const ingot_tensor_rule float_experts[] = {
    TENSOR(NULL, "gate_up_proj", "experts, width, 2 * ff", .ops = {TRANSPOSE, RESHAPE("experts, ff, 2, width")},
           ALTERNATING("weight", "experts, ff, width")),
    TENSOR("ffn_down_exps.weight", "down_proj", "experts, ff, width", .ops = {TRANSPOSE}),
    {0},
};

static const ingot_tensor_rule mxfp4_experts[] = {
    TENSOR(NULL, "gate_up_proj", "experts, 2 * ff, width", .ops = {RESHAPE("experts, ff, 2, width")},
           ALTERNATING("weight", "experts, ff, width")),
    TENSOR("ffn_down_exps.weight", "down_proj", "experts, width, ff"),
    {0},
};

static const ingot_tensor_rule experts[] = {
    ONE_OF(WITH(float_experts), WITH(mxfp4_experts)),
    TENSOR(NULL, "gate_up_proj_bias", "experts, 2 * ff", .ops = {RESHAPE("experts, ff, 2")},
           ALTERNATING("bias", "experts, ff")),
    TENSOR("ffn_down_exps.bias", "down_proj_bias", "experts, width"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", NORM("attn_norm", "input_layernorm", "width"),
           NORM("post_attention_norm", "post_attention_layernorm", "width"), UNDER("self_attn.", ingot_attention),
           TENSOR("attn_sinks.weight", "self_attn.sinks", "heads"),
           WEIGHT("ffn_gate_inp", "mlp.router", "experts, width", .bias = "1"), UNDER("mlp.experts.", experts)),
    {0},
};

const ingot_family ingot_gpt_oss_families[] = {
    {.name = "gpt-oss", .classes = {"GptOssForCausalLM"}, .model_types = {"gpt_oss"}, .prefix = "model.",
     .defaults = "layers=36, context=131072, width=2880, ff=2880, heads=64, kv_heads=8, head=64, epsilon=1e-5, "
                 "theta=150000, window=128, usual_period=2, experts=128, experts_used=4, qkv_bias=1, out_bias=1",
     .settings = settings, .harmless = "experts_per_token initial_context_length", .tensors = tensors,
     .head = INGOT_HEAD_REQUIRED, .rope = INGOT_ROPE_USUAL,
     .default_rope = "{\"rope_type\": \"yarn\", \"factor\": 32, \"truncate\": false, "
                     "\"original_max_position_embeddings\": 4096}"},
    {0},
};
/* clang-format on */
