/* Falcon. Each key-value head's rows follow those of its queries, and llama.cpp wants all queries first. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("width", "hidden_size|n_embed", "embedding_length", COUNT),
    SETTING("ff", "ffn_hidden_size", "feed_forward_length", COUNT, .otherwise = "4 * width"),
    SETTING("is_new", "new_decoder_architecture", NULL, FLAG, .otherwise = "0", .back = "norms == 2 || kv_heads > 1"),
    SETTING("multi_query", "multi_query", NULL, FLAG, .otherwise = "1"),
    SETTING("stated_kv_heads", "num_kv_heads", NULL, COUNT, .otherwise = "heads", .back = "kv_heads"),
    SETTING("kv_heads", NULL, "attention.head_count_kv", COUNT,
            .otherwise = "is_new ? stated_kv_heads : multi_query ? 1 : heads", .back = "heads"),
    SETTING("head", NULL, "attention.key_length", COUNT, .otherwise = "floor(width / heads)"),
    SETTING("norms", "num_ln_in_parallel_attn", NULL, COUNT, .otherwise = "is_new ? 2 : 1",
            .back = "1 + has('blk.0.attn_norm_2.weight')"),
    LAYER_NORM_EPSILON("layer_norm_epsilon"),
    ACTIVATION("activation", "gelu|" ANY_GELU),
    WITH(ingot_unwindowed_settings),
    FIXED("alibi", FLAG, "0"),
    FIXED("bias", FLAG, "0"),
    FIXED("parallel_attn", FLAG, "1"),
    FIXED("apply_residual_connection_post_layernorm", FLAG, "0"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule tensors[] = {
    EMBEDDING("word_embeddings", "lm_head"),
    NORM("output_norm", "ln_f", "width"),
    HEAD(),
    LAYERS("h", NORM("attn_norm", "input_layernorm", "width", .when = "norms != 2"),
           NORM("attn_norm", "ln_mlp", "width", .when = "norms == 2"),
           NORM("attn_norm_2", "ln_attn", "width", .when = "norms == 2"),
           WEIGHT("attn_qkv", "self_attention.query_key_value", "(heads + 2 * kv_heads) * head, width",
                  .ops = {REGROUP("kv_heads, heads / kv_heads * head, head, head")}),
           WEIGHT("attn_output", "self_attention.dense", "width, width"),
           WEIGHT("ffn_up", "mlp.dense_h_to_4h", "ff, width"), WEIGHT("ffn_down", "mlp.dense_4h_to_h", "width, ff")),
    {0},
};

const ingot_family ingot_falcon_families[] = {
    {.name = "falcon", .classes = {"FalconForCausalLM"}, .model_types = {"falcon"}, .prefix = "transformer.",
     .defaults = "layers=32, context=2048, width=4544, heads=71, tied=1, norm_bias=1", .settings = settings,
     .harmless = "num_key_value_heads ff_factor", .tensors = tensors, .rope = INGOT_ROPE_USUAL},
    {0},
};
/* clang-format on */
