/* Llama, Mistral and Mixtral, and the vision models that wrap one. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule llama_settings[] = {
    WITH(ingot_unwindowed_settings),
    WITH(ingot_bias_settings),
    FIXED("rope_interleaved", FLAG, "0"),
    {0},
};

static const ingot_setting_rule mixtral_settings[] = {
    DERIVED("expert_ff", "ff"),
    WITH(ingot_unwindowed_settings),
    WITH(ingot_expert_settings),
    FIXED("norm_topk_prob", FLAG, "1"),
    {0},
};

static const ingot_tensor_rule mixtral_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention),
           UNDER("(block_sparse_moe|mlp).", ingot_mixtral_experts)),
    {0},
};

#define LLAMA .name = "llama", .prefix = "model.", .rope = INGOT_ROPE_USUAL | INGOT_ROPE_LLAMA3
#define SIZES "pairs_rows=1, layers=32, width=4096, heads=32, "

const ingot_family ingot_llama_families[] = {
    {LLAMA, .classes = {"LlamaForCausalLM"}, .model_types = {"llama"}, .when = "!has('blk.0.ffn_gate_inp.weight')",
     .defaults = SIZES "context=2048, ff=11008, " STATED_BIASES, .settings = llama_settings,
     .tensors = ingot_llama_tensors,
     .harmless = "neftune_noise_alpha pixel_shuffle_factor use_resampler perceiver_config qk_layer_norms _flash_attn*"},
    {LLAMA, .classes = {"MistralForCausalLM"}, .model_types = {"mistral"}, .when = "!has('blk.0.ffn_gate_inp.weight')",
     .defaults = SIZES "context=131072, ff=14336, kv_heads=8, window=4096, " STATED_BIASES,
     .settings = llama_settings, .tensors = ingot_llama_tensors},
    {LLAMA, .classes = {"MixtralForCausalLM"}, .model_types = {"mixtral"},
     .defaults = SIZES "context=131072, ff=14336, kv_heads=8, epsilon=1e-5, theta=1e6, experts=8, experts_used=2",
     .settings = mixtral_settings, .tensors = mixtral_tensors},
    {.name = "llama", .classes = {"LlavaForConditionalGeneration"}, .model_types = {"llava"}, .wrapped_type = "llama"},
    {.name = "llama", .classes = {"SmolVLMForConditionalGeneration"}, .model_types = {"smolvlm"},
     .wrapped_type = "llama"},
    {.name = "llama", .classes = {"Idefics3ForConditionalGeneration"}, .model_types = {"idefics3"},
     .wrapped_type = "llama"},
    {0},
};
/* clang-format on */
