/* T5 and Flan-T5: an encoder and a decoder, with one embedding and with biases by relative position. */
#include "model/families/shared.h"

/* clang-format off */
#define SHARED "(shared|encoder.embed_tokens|decoder.embed_tokens)"

static const ingot_setting_rule settings[] = {
    SETTING("layers", "num_layers|num_hidden_layers", "block_count", COUNT),
    SETTING("decoder_layers", "num_decoder_layers", "decoder_block_count", COUNT, .otherwise = "layers"),
    SETTING("context", "n_positions", "context_length", COUNT),
    SETTING("width", "d_model|hidden_size", "embedding_length", COUNT),
    SETTING("ff", "d_ff", "feed_forward_length", COUNT),
    SETTING("heads", "num_heads|num_attention_heads", "attention.head_count", COUNT),
    DERIVED("kv_heads", "heads"),
    SETTING("head", "d_kv|head_dim", "attention.key_length", COUNT),
    SETTING("vocabulary", "vocab_size", NULL, COUNT, .otherwise = "32128", .back = "rows('token_embd.weight')"),
    SETTING("epsilon", "layer_norm_epsilon", "attention.layer_norm_rms_epsilon", NUMBER, .otherwise = "1e-6"),
    SETTING("activation", "feed_forward_proj", NULL, CHOICE, .choices = "relu,gated-gelu", .otherwise = "0",
            .back = "has('enc.blk.0.ffn_gate.weight')"),
    FIXED("is_gated_act", FLAG, "activation"),
    FIXED("dense_act_fn", CHOICE, "activation", .choices = "relu," ANY_GELU),
    SETTING("buckets", "relative_attention_num_buckets", "attention.relative_buckets_count", COUNT, .otherwise = "32"),
    FIXED("relative_attention_max_distance", COUNT, "128"),
    SETTING("start", "decoder_start_token_id|pad_token_id", "decoder_start_token_id", SIZE, .otherwise = "0"),
    DERIVED("causal", "1"),
    WITH(ingot_decoder_settings),
    SETTING("scales", "scale_decoder_outputs", NULL, FLAG, .otherwise = "tied"),
    /* Only llama.cpp's converter writes this key, and it leaves the scale out of the last norm. */
    SETTING("is_unscaled", NULL, "attention.layer_norm_epsilon", REAL, .otherwise = "0", .when = "0"),
    NEEDS("start < vocabulary", "decoder_start_token_id {start} is past the vocab_size of {vocabulary}"),
    {0},
};

static const ingot_tensor_rule attention[] = {
    WEIGHT("q", "q", "heads * head, width"),
    WEIGHT("k", "k", "heads * head, width"),
    WEIGHT("v", "v", "heads * head, width"),
    WEIGHT("o", "o", "width, heads * head"),
    {0},
};

static const ingot_tensor_rule self_attention[] = {
    NORM("attn_norm", "layer_norm", "width"),
    {.gguf = "attn_", .hf = "SelfAttention.", .rules = attention},
    WEIGHT("attn_rel_b", "SelfAttention.relative_attention_bias", "buckets, heads", .when = "layer == 0"),
    {0},
};

static const ingot_tensor_rule mlp[] = {
    NORM("ffn_norm", "layer_norm", "width"),
    WEIGHT("ffn_gate", "DenseReluDense.wi_0", "ff, width", .when = "activation"),
    WEIGHT("ffn_up", "DenseReluDense.wi_1", "ff, width", .when = "activation"),
    WEIGHT("ffn_up", "DenseReluDense.wi", "ff, width", .when = "!activation"),
    WEIGHT("ffn_down", "DenseReluDense.wo", "width, ff"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    EMBEDDING(SHARED, "lm_head"),
    HEAD(),
    NORM("enc.output_norm", "encoder.final_layer_norm", "width"),
    {.gguf = "enc.blk.{layer}.", .hf = "encoder.block.{layer}.layer.", .each = "layers",
     .rules = RULES(UNDER("0.", self_attention), UNDER("1.", mlp))},
    /* llama.cpp does not scale the decoder's output. */
    WEIGHT("dec.output_norm", "decoder.final_layer_norm", "width",
           .ops = {SCALE("1 / sqrt(width)", .when = "scales && !is_unscaled")}),
    {.gguf = "dec.blk.{layer}.", .hf = "decoder.block.{layer}.layer.", .each = "decoder_layers",
     .rules = RULES(UNDER("0.", self_attention), NORM("cross_attn_norm", "1.layer_norm", "width"),
                    {.gguf = "cross_attn_", .hf = "1.EncDecAttention.", .rules = attention},
                    WEIGHT("cross_attn_rel_b", "1.EncDecAttention.relative_attention_bias", "buckets, heads",
                           .when = "unused"),
                    UNDER("2.", mlp))},
    {0},
};

const ingot_family ingot_t5_families[] = {
    {.name = "t5", .classes = {"T5ForConditionalGeneration", "T5WithLMHeadModel"}, .model_types = {"t5"},
     .defaults = "layers=6, context=512, width=512, ff=2048, heads=8, head=64, tied=1, terse=1", .settings = settings,
     .tensors = tensors, .head = INGOT_HEAD_SPARED, .ignored = "*coder.embed_tokens.weight"},
    {0},
};
/* clang-format on */
