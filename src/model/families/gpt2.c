/* GPT-2, whose layers store their weights transposed. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("layers", "n_layer|num_hidden_layers", "block_count", COUNT),
    SETTING("context", "n_positions|max_position_embeddings", "context_length", COUNT),
    SETTING("width", "n_embd|hidden_size", "embedding_length", COUNT),
    SETTING("ff", "n_inner", "feed_forward_length", COUNT, .otherwise = "4 * width"),
    SETTING("heads", "n_head|num_attention_heads", "attention.head_count", COUNT),
    SETTING("vocabulary", "vocab_size", NULL, COUNT, .otherwise = "50257", .back = "rows('token_embd.weight')"),
    LAYER_NORM_EPSILON("layer_norm_epsilon"),
    ACTIVATION("activation_function", "gelu_new|gelu_pytorch_tanh|gelu_fast"),
    SETTING("scales", "scale_attn_weights", NULL, FLAG, .only = "1"),
    SETTING("scales_by_depth", "scale_attn_by_inverse_layer_idx", NULL, FLAG, .only = "0"),
    DERIVED("kv_heads", "heads"),
    DERIVED("head", "floor(width / heads)"),
    DERIVED("value_head", "head"),
    WITH(ingot_decoder_settings),
    HEADS_FILL_WIDTH,
    {0},
};

#define CONV1D(gguf, hf, inputs, outputs) \
    WEIGHT(gguf, hf, inputs ", " outputs, .ops = {TRANSPOSE}), TENSOR(gguf ".bias", hf ".bias", outputs)

static const ingot_tensor_rule tensors[] = {
    EMBEDDING("wte", "lm_head"),
    WEIGHT("position_embd", "wpe", "context, width"),
    NORM("output_norm", "ln_f", "width"),
    HEAD(),
    LAYERS("h", NORM("attn_norm", "ln_1", "width"), CONV1D("attn_qkv", "attn.c_attn", "width", "3 * width"),
           CONV1D("attn_output", "attn.c_proj", "width", "width"), NORM("ffn_norm", "ln_2", "width"),
           CONV1D("ffn_up", "mlp.c_fc", "width", "ff"), CONV1D("ffn_down", "mlp.c_proj", "ff", "width")),
    {0},
};

const ingot_family ingot_gpt2_families[] = {
    {.name = "gpt2", .classes = {"GPT2LMHeadModel"}, .model_types = {"gpt2"}, .prefix = "transformer.",
     .defaults = "layers=12, context=1024, width=768, heads=12, tied=1, terse=1, norm_bias=1", .settings = settings,
     .harmless = "n_ctx n_special summary_* predict_special_tokens reorder_and_upcast_attn", .tensors = tensors},
    {0},
};
/* clang-format on */
