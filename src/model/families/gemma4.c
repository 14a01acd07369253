/* Gemma 4, whose full layers have heads of their own size and number. */
#include "model/families/gemma.h"

/* clang-format off */
static const ingot_setting_rule layer_settings[] = {
    SETTING("stated_sliding", "layer_types", NULL, CHOICE, .choices = "full_attention,sliding_attention",
            .each = "layers", .otherwise = "(layer + 1) % 6 != 0", .back = "sliding", .flags = INGOT_ALWAYS_LIST),
    SETTING("sliding", NULL, "attention.sliding_window_pattern", FLAG, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .otherwise = "stated_sliding && layer < layers - 1"), /* transformers makes the last one full. */
    SETTING("window", "sliding_window", "attention.sliding_window", COUNT, .otherwise = "512"),
    SETTING("overrides", "per_layer_config", NULL, LENGTH),

    SETTING("sliding_head", "head_dim", "attention.key_length_swa", COUNT, .otherwise = "256"),
    SETTING("global_head", "global_head_dim", NULL, COUNT, .otherwise = "512", .back = "full_head"),
    SETTING("head", "per_layer_config.#.head_dim", NULL, COUNT, .each = "layers",
            .otherwise = "sliding || overrides ? sliding_head : global_head"),
    SETTING("full_head", NULL, "attention.key_length", COUNT, .otherwise = "head[layers - 1]"),
    SETTING("value_head", NULL, "attention.value_length", COUNT, .only = "full_head"),
    SETTING("sliding_value_head", NULL, "attention.value_length_swa", COUNT, .only = "sliding_head"),
    SETTING("rotary", NULL, "rope.dimension_count", COUNT, .only = "full_head"),
    SETTING("sliding_rotary", NULL, "rope.dimension_count_swa", COUNT, .only = "sliding_head"),
    NEEDS("any(sliding) && !any(head != (sliding ? sliding_head : full_head))",
          "llama.cpp runs Gemma 4 only with sliding and full layers, and one head_dim for each kind"),

    SETTING("keys_are_values", "attention_k_eq_v", NULL, FLAG, .otherwise = "0",
            .back = "!has('blk.{first(!sliding)}.attn_v.weight')"),
    SETTING("sliding_kv_heads", "num_key_value_heads", NULL, COUNT, .otherwise = "4", .back = "kv_heads[first(sliding)]"),
    SETTING("global_kv_heads", "num_global_key_value_heads", NULL, COUNT, .otherwise = "sliding_kv_heads",
            .back = "kv_heads[layers - 1]"),
    SETTING("kv_heads", "per_layer_config.#.num_key_value_heads", "attention.head_count_kv", COUNT, .each = "layers",
            .otherwise = "sliding || overrides || !keys_are_values ? sliding_kv_heads : global_kv_heads"),

    SETTING("shared_layers", "num_kv_shared_layers", "attention.shared_kv_layers", SIZE, .otherwise = "0"),
    DERIVED("own_layers", "layers - shared_layers"),
    NEEDS("!shared_layers || sliding[own_layers - 2] && own_layers > 1 && !sliding[own_layers - 1]",
          "unsupported num_kv_shared_layers: the two layers before those must be sliding, then full"),
    SETTING("narrow_ff", "intermediate_size", NULL, COUNT, .otherwise = "9216", .back = "ff[0]"),
    SETTING("doubles_ff", "use_double_wide_mlp", NULL, FLAG, .otherwise = "0", .back = "ff[layers - 1] != ff[0]"),
    SETTING("ff", NULL, "feed_forward_length", COUNT, .each = "layers",
            .otherwise = "doubles_ff && layer >= own_layers ? 2 * narrow_ff : narrow_ff"),
    {0},
};

static const ingot_setting_rule settings[] = {
    SETTING("layers", "num_hidden_layers", "block_count", COUNT),
    WITH(layer_settings),
    FIXED("use_bidirectional_attention", CHOICE, "0", .choices = "vision"),
    DERIVED("bidirectional", "0"),
    FIXED("is_causal", FLAG, "1"),
    SETTING("rotary_share", "rope.partial_rotary_factor", NULL, NUMBER, .otherwise = "1", .flags = INGOT_ONLY_READ),
    WITH(ingot_gemma_settings),
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    WITH(ingot_gemma_rope_settings),
    SETTING("layer_input", "hidden_size_per_layer_input", "embedding_length_per_layer_input", SIZE, .otherwise = "256"),
    SETTING("layer_vocabulary", "vocab_size_per_layer_input", NULL, SIZE, .otherwise = "262144", .back = "vocabulary"),
    SETTING("has_experts", "enable_moe_block", NULL, FLAG, .otherwise = "0", .back = "has('blk.0.ffn_gate_inp.weight')"),
    SETTING("experts", "num_experts", "expert_count", SIZE, .when = "has_experts"),
    SETTING("experts_used", "top_k_experts", "expert_used_count", SIZE, .when = "has_experts"),
    SETTING("expert_ff", "moe_intermediate_size|expert_intermediate_size", "expert_feed_forward_length", SIZE,
            .when = "has_experts"),
    NEEDS("!has_experts || experts_used > 0 && experts_used <= experts",
          "top_k_experts is {experts_used}, but there are {experts} experts"),
    {0},
};

static const ingot_tensor_rule attention[] = {
    WEIGHT("attn_q", "q_proj", "heads * head, width"),
    WEIGHT("attn_k", "k_proj", "kv_heads * head, width", .when = "layer < own_layers ? 1 : unused"),
    WEIGHT("attn_v", "v_proj", "kv_heads * head, width",
           .when = "layer < own_layers && (sliding || !keys_are_values) ? 1 : unused"),
    NORM("attn_q_norm", "q_norm", "head"),
    NORM("attn_k_norm", "k_norm", "head", .when = "layer < own_layers ? 1 : unused"),
    WEIGHT("attn_output", "o_proj", "width, heads * head"),
    {0},
};

static const ingot_tensor_rule kept_fused[] = {
    TENSOR("ffn_gate_up_exps.weight", "experts.gate_up_proj(|.weight)", "experts, 2 * expert_ff, width"),
    TENSOR("ffn_down_exps.weight", "experts.down_proj(|.weight)", "experts, width, expert_ff"),
    {0},
};

static const ingot_tensor_rule experts[] = {
    WEIGHT("ffn_gate_inp", "router.proj", "experts, width"),
    TENSOR("ffn_gate_inp.scale", "router.scale", "width"),
    TENSOR("ffn_down_exps.scale", "router.per_expert_scale", "experts"),
    NORM("pre_ffw_norm_2", "pre_feedforward_layernorm_2", "width"),
    NORM("post_ffw_norm_1", "post_feedforward_layernorm_1", "width"),
    NORM("post_ffw_norm_2", "post_feedforward_layernorm_2", "width"),
    WITH(RULES(ONE_OF(WITH(kept_fused), WITH(ingot_single_experts))), .when = "!has('blk.0.ffn_up_exps.weight')"),
    WITH(ingot_fused_experts, .when = "has('blk.0.ffn_up_exps.weight')"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    WITH(ingot_gemma_outer_inputs, .when = "layer_input"),
    LAYERS("layers", WITH(ingot_sandwich_norms), UNDER("self_attn.", attention), UNDER("mlp.", ingot_gated_mlp),
           TENSOR("layer_output_scale.weight", "layer_scalar", "1", .when = "optional"),
           WITH(ingot_gemma_layer_inputs, .when = "layer_input"), WITH(experts, .when = "has_experts")),
    {0},
};

const ingot_family ingot_gemma4_families[] = {
    {.name = "gemma4", .classes = {"Gemma4ForCausalLM", "Gemma4ForConditionalGeneration"},
     .model_types = {"gemma4_text", "gemma4"}, .prefix = "model.",
     .defaults = "layers=30, context=131072, width=2304, heads=8, tied=1, theta=1e6, partial_rope=1",
     .settings = settings, .harmless = GEMMA_HARMLESS, .tensors = tensors, .head = INGOT_HEAD_SPARED,
     .rope = INGOT_ROPE_PLAIN | INGOT_ROPE_PROPORTIONAL,
     .default_rope = "{\"rope_type\": \"proportional\", \"partial_rotary_factor\": 0.25}"},
    {0},
};
/* clang-format on */
