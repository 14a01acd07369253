/* Qwen2-MoE, Qwen3-MoE and the text model of Qwen3-VL-MoE. */
#include "model/families/qwen.h"

/* clang-format off */
static const ingot_setting_rule expert_settings[] = {
    EXPERT_COUNT("num_experts"),
    WITH(ingot_expert_settings),
    SETTING("normalizes", "norm_topk_prob", NULL, FLAG, .only = "llama_normalizes"),
    DERIVED("llama_normalizes", "1"),
    FIXED("decoder_sparse_step", COUNT, "1"),
    SETTING("dense_layers", "mlp_only_layers", NULL, LENGTH),
    NEEDS("!dense_layers", "unsupported mlp_only_layers: llama.cpp runs this architecture with experts in every layer"),
    {0},
};

const ingot_setting_rule ingot_qwen_shared_expert_settings[] = {
    WITH(expert_settings),
    SETTING("shared_ff", "shared_expert_intermediate_size", "expert_shared_feed_forward_length", COUNT, .back = "ff"),
    {0},
};

const ingot_tensor_rule ingot_qwen_shared_experts[] = {
    WITH(ingot_experts),
    UNDER("shared_expert.", ingot_shared_expert),
    WEIGHT("ffn_gate_inp_shexp", "shared_expert_gate", "1, width"),
    {0},
};

static const ingot_setting_rule qwen2_settings[] = {
    SETTING("qkv_bias", "qkv_bias", NULL, FLAG, .otherwise = "1", .back = "has('blk.0.attn_q.bias')"),
    WITH(ingot_unwindowed_settings),
    WITH(ingot_qwen_shared_expert_settings),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule qwen2_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention),
           UNDER("mlp.", ingot_qwen_shared_experts)),
    {0},
};

static const ingot_setting_rule qwen3_settings[] = {WITH(ingot_qwen3_settings), WITH(expert_settings), {0}};

static const ingot_tensor_rule qwen3_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_normed_attention), UNDER("mlp.", ingot_experts)),
    {0},
};

#define SIZES "layers=24, context=32768, width=2048, ff=5632, heads=16, kv_heads=16, expert_ff=1408, experts=60, " \
              "experts_used=4, window=4096, uses_window=0"

const ingot_family ingot_qwen_moe_families[] = {
    {.name = "qwen2moe", .classes = {"Qwen2MoeForCausalLM"}, .model_types = {"qwen2_moe"}, .prefix = "model.",
     .defaults = SIZES ", shared_ff=5632, normalizes=0, llama_normalizes=0", .settings = qwen2_settings,
     .tensors = qwen2_tensors, .head = INGOT_HEAD_REQUIRED, .rope = INGOT_ROPE_USUAL},
    {.name = "qwen3moe", .classes = {"Qwen3MoeForCausalLM"}, .model_types = {"qwen3_moe"}, .prefix = "model.",
     .defaults = SIZES ", ff=6144, heads=32, kv_heads=4, expert_ff=768, experts=128, experts_used=8, normalizes=0",
     .settings = qwen3_settings, .tensors = qwen3_tensors, .rope = INGOT_ROPE_USUAL,
     .harmless = "qkv_bias use_qk_norm shared_expert_intermediate_size"},
    {.name = "qwen3vlmoe", .classes = {"Qwen3VLMoeForConditionalGeneration"},
     .model_types = {"qwen3_vl_moe", "qwen3_vl_moe_text"}, .prefix = "model.language_model.",
     .defaults = SIZES ", context=128000, theta=500000",
     .settings = SETTINGS(WITH(qwen3_settings), WITH(ingot_deepstack_settings)), .tensors = qwen3_tensors,
     .rope = INGOT_ROPE_USUAL | INGOT_ROPE_SECTIONS, .default_sections = "24, 20, 20",
     .restored_as = "Qwen3MoeForCausalLM"},
    {0},
};
/* clang-format on */
