/* GPT-NeoX and Pythia. Each head has its query, key and value rows together. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("kv_heads", NULL, "attention.head_count_kv", COUNT, .only = "heads"),
    SETTING("head", NULL, "attention.key_length", COUNT, .otherwise = "floor(width / heads)"),
    SETTING("theta", "rope.rope_theta|rotary_emb_base", "rope.freq_base", NUMBER, .otherwise = "10000"),
    SETTING("rotary_share", "rope.partial_rotary_factor|rotary_pct", NULL, NUMBER, .otherwise = "0.25",
            .back = SHARE_OF_ROTARY),
    LAYER_NORM_EPSILON("layer_norm_eps"),
    ACTIVATION("hidden_act", "gelu|" ANY_GELU),
    WITH(ingot_unwindowed_settings),
    SETTING("is_parallel", "use_parallel_residual", "use_parallel_residual", FLAG, .otherwise = "1"),
    SETTING("has_biases", "attention_bias", NULL, FLAG, .otherwise = "1"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule tensors[] = {
    EMBEDDING("embed_in", "(embed_out|lm_head)"),
    NORM("output_norm", "final_layer_norm", "width"),
    WEIGHT("output", "(embed_out|lm_head)", "vocabulary, width", .flags = INGOT_HEAD | INGOT_UNPREFIXED),
    LAYERS("layers", WITH(ingot_pre_norms),
           WEIGHT("attn_qkv", "attention.query_key_value", "3 * width, width", .bias = "has_biases ? 1 : zeroed",
                  .ops = {SWAP("0, 1, heads, 3, head")}),
           WEIGHT("attn_output", "attention.dense", "width, width", .bias = "has_biases ? 1 : zeroed"),
           WEIGHT("ffn_up", "mlp.dense_h_to_4h", "ff, width", .bias = "1"),
           WEIGHT("ffn_down", "mlp.dense_4h_to_h", "width, ff", .bias = "1")),
    {0},
};

/* transformers 4.4x saved rope_theta and partial_rotary_factor beside the spellings that count. */
const ingot_family ingot_gpt_neox_families[] = {
    {.name = "gptneox", .classes = {"GPTNeoXForCausalLM"}, .model_types = {"gpt_neox"}, .prefix = "gpt_neox.",
     .defaults = "layers=44, context=2048, width=6144, ff=24576, heads=64, partial_rope=1, norm_bias=1",
     .settings = settings, .harmless = "rope_theta partial_rotary_factor", .tensors = tensors,
     .head = INGOT_HEAD_REQUIRED, .rope = INGOT_ROPE_USUAL},
    {0},
};
/* clang-format on */
