/* Phi-2, and Phi-3, which is also Phi-4. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule phi2_settings[] = {
    LAYER_NORM_EPSILON("layer_norm_eps"),
    ACTIVATION("hidden_act", "gelu_new|" ANY_GELU),
    WITH(ingot_unwindowed_settings),
    FIXED("qk_layernorm", FLAG, "0"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule phi2_tensors[] = {
    EMBEDDING("embed_tokens", "lm_head"),
    NORM("output_norm", "final_layernorm", "width"),
    HEAD(.bias = "1"),
    LAYERS("layers", NORM("attn_norm", "input_layernorm", "width"),
           WEIGHT("attn_q", "self_attn.q_proj", "width, width", .bias = "1"),
           WEIGHT("attn_k", "self_attn.k_proj", "kv_heads * head, width", .bias = "1"),
           WEIGHT("attn_v", "self_attn.v_proj", "kv_heads * head, width", .bias = "1"),
           WEIGHT("attn_output", "self_attn.dense", "width, width", .bias = "1"),
           WEIGHT("ffn_up", "mlp.fc1", "ff, width", .bias = "1"),
           WEIGHT("ffn_down", "mlp.fc2", "width, ff", .bias = "1")),
    {0},
};

static const ingot_setting_rule phi3_settings[] = {
    SETTING("original_context", "original_max_position_embeddings|rope.original_max_position_embeddings",
            "rope.scaling.original_context_length", COUNT, .otherwise = "4096", .back = "context"),
    WITH(ingot_kept_window_settings),
    FIXED("attention_bias", FLAG, "0"),
    SETTING("stated_mlp_bias", "mlp_bias", NULL, FLAG, .only = "0", .flags = INGOT_ONLY_READ),
    FIXED("lm_head_bias", FLAG, "0"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule phi3_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms),
           WEIGHT("attn_qkv", "self_attn.qkv_proj", "(heads + 2 * kv_heads) * head, width"),
           WEIGHT("attn_output", "self_attn.o_proj", "width, width"), UNDER("mlp.", ingot_fused_mlp)),
    {0},
};

const ingot_family ingot_phi_families[] = {
    {.name = "phi2", .classes = {"PhiForCausalLM"}, .model_types = {"phi"}, .prefix = "model.",
     .defaults = "layers=24, context=2048, width=2048, ff=8192, heads=32, partial_rope=1, rotary_share=0.5, norm_bias=1",
     .settings = phi2_settings, .tensors = phi2_tensors, .head = INGOT_HEAD_REQUIRED, .rope = INGOT_ROPE_USUAL},
    {.name = "phi3", .classes = {"Phi3ForCausalLM"}, .model_types = {"phi3"}, .prefix = "model.",
     .defaults = "layers=32, context=4096, width=3072, ff=8192, heads=32, epsilon=1e-5, partial_rope=1",
     .settings = phi3_settings, .harmless = "full_attn_mod interpolate_factor", .tensors = phi3_tensors,
     .rope = INGOT_ROPE_PLAIN | INGOT_ROPE_LONG, .has_default_ids = true},
    {0},
};
/* clang-format on */
