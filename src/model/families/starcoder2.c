/* StarCoder2. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    LAYER_NORM_EPSILON("norm_epsilon"),
    ACTIVATION("hidden_act", ANY_GELU),
    WITH(ingot_kept_window_settings),
    SETTING("has_biases", "use_bias", NULL, FLAG, .otherwise = "1"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention),
           WEIGHT("ffn_up", "mlp.c_fc", "ff, width", .bias = "out_bias"),
           WEIGHT("ffn_down", "mlp.c_proj", "width, ff", .bias = "out_bias")),
    {0},
};

const ingot_family ingot_starcoder2_families[] = {
    {.name = "starcoder2", .classes = {"Starcoder2ForCausalLM"}, .model_types = {"starcoder2"}, .prefix = "model.",
     .defaults = "layers=30, context=4096, width=3072, ff=12288, heads=24, kv_heads=2, tied=1, norm_bias=1, "
                 "qkv_bias=out_bias, out_bias=has_biases ? 1 : zeroed",
     .settings = settings, .tensors = tensors, .rope = INGOT_ROPE_USUAL,
     .harmless = "mlp_type norm_type activation_function *softmax_in_fp32 layer_norm_epsilon scale_attn_weights"},
    {0},
};
/* clang-format on */
