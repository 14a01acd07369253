/* Granite and Granite MoE. */
#include "model/families/granite.h"

/* clang-format off */
const ingot_setting_rule ingot_granite_scales[] = {
    SETTING("attention_scale", "attention_multiplier", "attention.scale", NUMBER, .otherwise = "1",
            .back = "1 / sqrt(head)"),
    SETTING("embedding_scale", "embedding_multiplier", "embedding_scale", NUMBER, .otherwise = "1"),
    SETTING("residual_scale", "residual_multiplier", "residual_scale", NUMBER, .otherwise = "1"),
    SETTING("logit_scale", "logits_scaling", "logit_scale", NUMBER, .otherwise = "1"),
    {0},
};

static const ingot_setting_rule settings[] = {
    WITH(ingot_unwindowed_settings),
    WITH(ingot_bias_settings),
    WITH(ingot_granite_scales),
    SETTING("has_rope", NULL, "rope.scaling.finetuned", FLAG, .otherwise = "1", .when = "0"),
    NEEDS("has_rope", "a Granite with no rope has no counterpart in transformers' GraniteForCausalLM"),
    {0},
};

static const ingot_tensor_rule linear_experts[] = {
    TENSOR(NULL, "input_linear.weight", "experts, 2 * expert_ff, width", .axis = 1, .parts = ingot_gate_and_up),
    WEIGHT("ffn_down_exps", "output_linear", "experts, width, expert_ff"),
    {0},
};

const ingot_tensor_rule ingot_granite_experts[] = {
    WEIGHT("ffn_gate_inp", "router(.layer|)", "experts, width"),
    ONE_OF(WITH(linear_experts), WITH(ingot_fused_experts), WITH(ingot_single_experts)),
    {0},
};

static const ingot_tensor_rule moe_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention),
           UNDER("block_sparse_moe.", ingot_granite_experts)),
    {0},
};

const ingot_family ingot_granite_families[] = {
    {.name = "granite", .classes = {"GraniteForCausalLM"}, .model_types = {"granite"}, .prefix = "model.",
     .defaults = GRANITE_SIZES ", " STATED_BIASES, .settings = settings, .tensors = ingot_llama_tensors,
     .rope = INGOT_ROPE_USUAL | INGOT_ROPE_LLAMA3},
    {.name = "granitemoe", .classes = {"GraniteMoeForCausalLM"}, .model_types = {"granitemoe"}, .prefix = "model.",
     .defaults = GRANITE_SIZES ", experts=8, experts_used=2, " STATED_BIASES,
     .settings = SETTINGS(DERIVED("expert_ff", "ff"), WITH(settings), WITH(ingot_expert_settings)),
     .tensors = moe_tensors, .rope = INGOT_ROPE_USUAL | INGOT_ROPE_LLAMA3},
    {0},
};
/* clang-format on */
