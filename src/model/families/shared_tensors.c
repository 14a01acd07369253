#include "model/families/shared.h"

/* clang-format off */
const ingot_tensor_rule ingot_outer_tensors[] = {
    EMBEDDING("embed_tokens", "lm_head"),
    NORM("output_norm", "norm", "width"),
    HEAD(),
    {0},
};

const ingot_tensor_rule ingot_pre_norms[] = {
    NORM("attn_norm", "input_layernorm", "width"),
    NORM("ffn_norm", "post_attention_layernorm", "width"),
    {0},
};

const ingot_tensor_rule ingot_post_norms[] = {
    NORM("post_attention_norm", "post_attention_layernorm", "width"),
    NORM("post_ffw_norm", "post_feedforward_layernorm", "width"),
    {0},
};

const ingot_tensor_rule ingot_sandwich_norms[] = {
    NORM("attn_norm", "input_layernorm", "width"),
    NORM("ffn_norm", "pre_feedforward_layernorm", "width"),
    WITH(ingot_post_norms),
    {0},
};

static const ingot_tensor_rule projections[] = {
    WEIGHT("attn_q", "q_proj", "heads * head, width", .bias = "qkv_bias", .ops = {PAIR_ROWS("heads")}),
    WEIGHT("attn_k", "k_proj", "kv_heads * head, width", .bias = "qkv_bias", .ops = {PAIR_ROWS("kv_heads")},
           .when = "has_kv"),
    WEIGHT("attn_v", "v_proj", "kv_heads * head, width", .bias = "qkv_bias", .when = "has_kv"),
    {0},
};

const ingot_tensor_rule ingot_attention[] = {
    WITH(projections),
    WEIGHT("attn_output", "o_proj", "width, heads * head", .bias = "out_bias"),
    {0},
};

const ingot_tensor_rule ingot_normed_attention[] = {
    WITH(projections),
    NORM("attn_q_norm", "q_norm", "head"),
    NORM("attn_k_norm", "k_norm", "head", .when = "has_kv"),
    WEIGHT("attn_output", "o_proj", "width, heads * head", .bias = "out_bias"),
    {0},
};

const ingot_tensor_rule ingot_wide_qk_norms[] = {
    NORM("attn_q_norm", "q_norm", "heads * head"),
    NORM("attn_k_norm", "k_norm", "kv_heads * head"),
    {0},
};

const ingot_tensor_rule ingot_gated_mlp[] = {
    WEIGHT("ffn_gate", "gate_proj", "ff, width", .bias = "mlp_bias"),
    WEIGHT("ffn_up", "up_proj", "ff, width", .bias = "mlp_bias"),
    WEIGHT("ffn_down", "down_proj", "width, ff", .bias = "mlp_bias"),
    {0},
};

const ingot_tensor_rule ingot_shared_expert[] = {
    WEIGHT("ffn_gate_shexp", "gate_proj", "shared_ff, width"),
    WEIGHT("ffn_up_shexp", "up_proj", "shared_ff, width"),
    WEIGHT("ffn_down_shexp", "down_proj", "width, shared_ff"),
    {0},
};

const ingot_tensor_rule ingot_fused_mlp[] = {
    WEIGHT("ffn_up", "gate_up_proj", "2 * ff, width"),
    WEIGHT("ffn_down", "down_proj", "width, ff"),
    {0},
};

#define SINGLE_EXPERTS(gate, up, down) \
    WEIGHT("ffn_gate_exps", "experts.#." gate, "experts, expert_ff, width"), \
    WEIGHT("ffn_up_exps", "experts.#." up, "experts, expert_ff, width"), \
    WEIGHT("ffn_down_exps", "experts.#." down, "experts, width, expert_ff")

const ingot_tensor_rule ingot_single_experts[] = {SINGLE_EXPERTS("gate_proj", "up_proj", "down_proj"), {0}};
static const ingot_tensor_rule numbered_experts[] = {SINGLE_EXPERTS("w1", "w3", "w2"), {0}};

/* As MLX stores them. */
static const ingot_tensor_rule stacked_experts[] = {
    WEIGHT("ffn_gate_exps", "switch_mlp.gate_proj", "experts, expert_ff, width"),
    WEIGHT("ffn_up_exps", "switch_mlp.up_proj", "experts, expert_ff, width"),
    WEIGHT("ffn_down_exps", "switch_mlp.down_proj", "experts, width, expert_ff"),
    {0},
};

const ingot_tensor_rule ingot_gate_and_up[] = {
    PART("ffn_gate_exps.weight", "expert_ff"),
    PART("ffn_up_exps.weight", "expert_ff"),
    {0},
};

const ingot_tensor_rule ingot_fused_experts[] = {
    TENSOR(NULL, "experts.gate_up_proj(|.weight)", "experts, 2 * expert_ff, width", .axis = 1,
           .parts = ingot_gate_and_up),
    TENSOR("ffn_down_exps.weight", "experts.down_proj(|.weight)", "experts, width, expert_ff"),
    {0},
};

const ingot_tensor_rule ingot_transposed_experts[] = {
    TENSOR(NULL, "experts.gate_up_proj(|.weight)", "experts, width, 2 * expert_ff", .ops = {TRANSPOSE}, .axis = 1,
           .parts = ingot_gate_and_up),
    TENSOR("ffn_down_exps.weight", "experts.down_proj(|.weight)", "experts, expert_ff, width", .ops = {TRANSPOSE}),
    {0},
};

const ingot_tensor_rule ingot_experts[] = {
    WEIGHT("ffn_gate_inp", "gate", "experts, width"),
    ONE_OF(WITH(ingot_single_experts), WITH(ingot_fused_experts), WITH(ingot_transposed_experts),
           WITH(numbered_experts), WITH(stacked_experts)),
    {0},
};

const ingot_tensor_rule ingot_mixtral_experts[] = {
    WEIGHT("ffn_gate_inp", "gate", "experts, width"),
    ONE_OF(WITH(numbered_experts), WITH(ingot_fused_experts), WITH(ingot_single_experts), WITH(stacked_experts)),
    {0},
};

const ingot_tensor_rule ingot_routed_mlp[] = {
    WITH(ingot_gated_mlp, .when = "layer < dense_layers"),
    WITH(RULES(WITH(ingot_experts),
               TENSOR("exp_probs_b.bias", "gate.e_score_correction_bias", "experts", .when = "gating == 2"),
               UNDER("shared_experts.", ingot_shared_expert)),
         .when = "layer >= dense_layers"),
    {0},
};

const ingot_tensor_rule ingot_llama_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention), UNDER("mlp.", ingot_gated_mlp)),
    {0},
};
/* clang-format on */
