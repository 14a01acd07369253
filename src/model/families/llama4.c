/* Llama 4. llama.cpp fixes its chunks, the layers without rope and the norm of Q and K. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("ff", "intermediate_size_mlp", "feed_forward_length", COUNT),
    SETTING("expert_ff", "intermediate_size", "expert_feed_forward_length", COUNT),
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    WITH(ingot_expert_settings),
    SETTING("expert_period", "interleave_moe_layer_step", "interleave_moe_layer_step", COUNT, .otherwise = "1"),
    SETTING("qk_norm", "use_qk_norm", NULL, FLAG, .otherwise = "1", .only = "experts != 128"),
    SETTING("chunk", "attention_chunk_size", NULL, SIZE, .otherwise = "0", .only = "8192", .flags = INGOT_NULLABLE),
    SETTING("rope_period", "no_rope_layer_interval", NULL, COUNT, .otherwise = "4", .flags = INGOT_ONLY_READ),
    FIXED("no_rope_layers", FLAG, "(layer + 1) % 4 != 0", .each = "layers",
          .otherwise = "(layer + 1) % rope_period != 0"),
    FIXED("layer_types", CHOICE, "no_rope_layers", .each = "layers", .choices = "full_attention,chunked_attention"),
    FIXED("attn_temperature_tuning", FLAG, "1"),
    FIXED("floor_scale", COUNT, "8192"),
    FIXED("attn_scale", NUMBER, "0.1"),
    FIXED("attention_bias", FLAG, "0"),
    SETTING("stated_chunk", NULL, "attention.sliding_window", SIZE, .otherwise = "chunk", .when = "0"),
    NEEDS("stated_chunk", "a Llama 4 with no chunks has no counterpart in transformers"),
    DERIVED("shared_ff", "expert_ff"),
    {0},
};

static const ingot_tensor_rule experts[] = {
    WEIGHT("ffn_gate_inp", "router", "experts, width"),
    ONE_OF(WITH(ingot_transposed_experts), WITH(ingot_single_experts)),
    UNDER("shared_expert.", ingot_shared_expert),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention),
           UNDER("feed_forward.", ingot_gated_mlp, .when = "(layer + 1) % expert_period != 0"),
           UNDER("feed_forward.", experts, .when = "(layer + 1) % expert_period == 0")),
    {0},
};

const ingot_family ingot_llama4_families[] = {
    {.name = "llama4", .classes = {"Llama4ForCausalLM", "Llama4ForConditionalGeneration"},
     .model_types = {"llama4_text", "llama4"}, .prefix = "model.",
     .defaults = "layers=48, context=131072, width=5120, ff=16384, expert_ff=8192, heads=40, kv_heads=8, head=128, "
                 "epsilon=1e-5, theta=500000, experts=16, experts_used=1, chunk=8192",
     .settings = settings, .tensors = tensors, .harmless = "moe_layers for_llm_compressor",
     .rope = INGOT_ROPE_PLAIN | INGOT_ROPE_LINEAR | INGOT_ROPE_LLAMA3},
    {0},
};
/* clang-format on */
