/* LFM2 and its MoE: a short convolution or attention in each layer. */
#include "model/families/state_space.h"

/* clang-format off */
/* The first configurations list the layers that attend in full_attn_idxs, which their tensors show as well. */
static const ingot_setting_rule settings[] = {
    SETTING("attends", "layer_types", NULL, CHOICE, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .choices = "conv,full_attention|attention", .otherwise = "!has('layers.{layer}.conv.conv.weight')",
            .back = "layer_kv_heads > 0"),
    WITH(ingot_hybrid_settings),
    SETTING("epsilon", "norm_eps", "attention.layer_norm_rms_epsilon", NUMBER, .otherwise = "1e-5"),
    SETTING("tied", "tie_embedding|tie_word_embeddings", NULL, FLAG, .otherwise = "1", .flags = INGOT_ONLY_READ,
            .back = "!has('output.weight')"),
    SETTING("stated_tied", "tie_word_embeddings", NULL, FLAG, .otherwise = "tied"),
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    HEADS_FILL_WIDTH,
    SETTING("kernel", "conv_L_cache", "shortconv.l_cache", COUNT, .otherwise = "3"),
    FIXED("conv_bias", FLAG, "0"),
    SETTING("window", NULL, "attention.sliding_window", SIZE, .otherwise = "0", .when = "0"),
    NEEDS("!window", "an LFM2 with a sliding window has no counterpart in transformers"),
    {0},
};

/* transformers adjusts the MLP's size before it uses it, so the way back turns that off. */
static const ingot_setting_rule dense_settings[] = {
    SETTING("ff", NULL, "feed_forward_length", COUNT, .otherwise = "stored_ff ? stored_ff : stated_ff"),
    DERIVED("stored_ff", "rows('layers.0.feed_forward.w1.weight')"),
    SETTING("stated_ff", "intermediate_size", NULL, COUNT, .otherwise = "12288", .back = "ff"),
    SETTING("adjusts_ff", "block_auto_adjust_ff_dim", NULL, FLAG, .otherwise = "1", .back = "0"),
    DERIVED("dense_layers", "layers"),
    WITH(settings),
    {0},
};

static const ingot_setting_rule moe_settings[] = {
    WITH(settings),
    EXPERT_COUNT("num_experts"),
    WITH(ingot_expert_settings),
    SETTING("dense_layers", "num_dense_layers", "leading_dense_block_count", SIZE, .otherwise = "2", .back = "0"),
    SETTING("gating", NULL, "expert_gating_func", COUNT, .only = "2"),
    SETTING("biases_router", "use_expert_bias", NULL, FLAG, .otherwise = "1"),
    FIXED("norm_topk_prob", FLAG, "1"),
    {0},
};

static const ingot_tensor_rule attention[] = {
    WEIGHT("attn_q", "q_proj", "width, width"),
    WEIGHT("attn_k", "k_proj", "kv_heads * head, width"),
    WEIGHT("attn_v", "v_proj", "kv_heads * head, width"),
    NORM("attn_q_norm", "q_layernorm", "head"),
    NORM("attn_k_norm", "k_layernorm", "head"),
    WEIGHT("attn_output", "out_proj", "width, width"),
    {0},
};

static const ingot_tensor_rule convolution[] = {
    WEIGHT("shortconv.in_proj", "in_proj", "3 * width, width"),
    CONVOLUTION("shortconv.conv", "conv", "width", {0}),
    WEIGHT("shortconv.out_proj", "out_proj", "width, width"),
    {0},
};

static const ingot_tensor_rule feed_forward[] = {
    WITH(RULES(WEIGHT("ffn_gate", "w1", "ff, width"), WEIGHT("ffn_up", "w3", "ff, width"),
               WEIGHT("ffn_down", "w2", "width, ff")),
         .when = "layer < dense_layers"),
    WITH(RULES(WITH(ingot_mixtral_experts),
               TENSOR("exp_probs_b.bias", "expert_bias", "experts", .when = "biases_router ? 1 : zeroed")),
         .when = "layer >= dense_layers"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    EMBEDDING("embed_tokens", "lm_head"),
    NORM("token_embd_norm", "embedding_norm", "width"), /* For all its names, the last norm. */
    HEAD(),
    LAYERS("layers", NORM("attn_norm", "operator_norm", "width"), NORM("ffn_norm", "ffn_norm", "width"),
           UNDER("self_attn.", attention, .when = "attends"), UNDER("conv.", convolution, .when = "!attends"),
           UNDER("feed_forward.", feed_forward)),
    {0},
};

#define SIZES "layers=32, context=128000, heads=32, kv_heads=8, theta=1e6"
#define LFM2 \
    .prefix = "model.", .tensors = tensors, .rope = INGOT_ROPE_USUAL, \
    .harmless = "block_* conv_dim* full_attn_idxs num_heads use_pos_enc model_name"

const ingot_family ingot_lfm2_families[] = {
    {.name = "lfm2", .classes = {"Lfm2ForCausalLM"}, .model_types = {"lfm2"}, LFM2, .defaults = SIZES ", width=2560",
     .settings = dense_settings},
    {.name = "lfm2moe", .classes = {"Lfm2MoeForCausalLM"}, .model_types = {"lfm2_moe"}, LFM2,
     .defaults = SIZES ", width=2048, ff=7168, expert_ff=1792, experts=32, experts_used=4", .settings = moe_settings},
    {0},
};
/* clang-format on */
