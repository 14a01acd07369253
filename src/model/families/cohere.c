/* Command R and Cohere 2, whose attention and MLP run side by side from one norm. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule common[] = {
    LAYER_NORM_EPSILON("layer_norm_eps"),
    SETTING("logit_scale", "logit_scale", "logit_scale", NUMBER, .otherwise = "0.0625"),
    FIXED("attention_bias", FLAG, "0"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_setting_rule command_r_settings[] = {
    SETTING("positions", "max_position_embeddings", NULL, COUNT, .otherwise = "8192", .back = "context"),
    SETTING("context", "model_max_length", "context_length", COUNT, .otherwise = "positions", .flags = INGOT_ONLY_READ),
    SETTING("qk_norm", "use_qk_norm", NULL, FLAG, .otherwise = "0", .only = "layers >= 64"),
    WITH(common),
    WITH(ingot_unwindowed_settings),
    {0},
};

static const ingot_setting_rule cohere2_settings[] = {
    WITH(common),
    WITH(ingot_windowed_settings),
    DERIVED("qk_norm", "0"),
    FIXED("rotary_pct", NUMBER, "1"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", NORM("attn_norm", "input_layernorm", "width"), UNDER("self_attn.", ingot_attention),
           WEIGHT("attn_q_norm", "self_attn.q_norm", "heads, head", .when = "qk_norm"),
           WEIGHT("attn_k_norm", "self_attn.k_norm", "kv_heads, head", .when = "qk_norm"),
           UNDER("mlp.", ingot_gated_mlp)),
    {0},
};

#define COHERE .prefix = "model.", .tensors = tensors, .head = INGOT_HEAD_IGNORED, .rope = INGOT_ROPE_USUAL
#define SIZES "layers=40, width=8192, ff=22528, heads=64, tied=1, "

const ingot_family ingot_cohere_families[] = {
    {COHERE, .name = "command-r", .classes = {"CohereForCausalLM"}, .model_types = {"cohere"},
     .defaults = SIZES "theta=500000", .settings = command_r_settings},
    {COHERE, .name = "cohere2", .classes = {"Cohere2ForCausalLM"}, .model_types = {"cohere2"},
     .defaults = SIZES "context=8192, window=4096, usual_period=4", .settings = cohere2_settings,
     .harmless = "layer_switch order_of_interleaved_layers position_embedding_type use_embedding_sharing "
                 "use_gated_activation use_parallel_* use_qk_norm"},
    {0},
};
/* clang-format on */
