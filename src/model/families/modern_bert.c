/* ModernBERT, whose first layer of each period attends in full, and Nomic's BERT. Both have rope. */
#include "model/families/bert.h"

/* clang-format off */
static const ingot_setting_rule modern_settings[] = {
    LAYER_NORM_EPSILON("norm_eps"),
    ACTIVATION("hidden_activation", "gelu|" ANY_GELU),
    VOCABULARY("(embeddings.tok_embeddings|decoder)"),
    SETTING("theta", "rope.rope_theta|global_rope_theta", "rope.freq_base", NUMBER, .otherwise = "160000"),
    SETTING("sliding_theta", "sliding_rope.rope_theta|local_rope_theta", "rope.freq_base_swa", NUMBER,
            .otherwise = "10000"),
    FIXED("norm_bias", FLAG, "0"),
    FIXED("mlp_bias", FLAG, "0"),
    FIXED("attention_bias", FLAG, "0"),
    WITH(ingot_encoder_settings),
    WITH(ingot_rope_settings),
    SETTING("window", "local_attention", "attention.sliding_window", COUNT, .otherwise = "128"),
    SETTING("usual_period", "global_attn_every_n_layers", NULL, COUNT, .otherwise = "3", .back = "period"),
    SETTING("period", NULL, "attention.sliding_window_pattern", COUNT, .otherwise = "first(layer && !sliding)",
            .back = "3"),
    SETTING("sliding", "layer_types", NULL, CHOICE, .choices = "full_attention,sliding_attention", .each = "layers",
            .otherwise = "layer % usual_period != 0", .flags = INGOT_ONLY_READ),
    NEEDS("!any(sliding != (layer % period != 0))",
          "unsupported layer_types: llama.cpp runs this architecture only with full attention at a fixed period"),
    {0},
};

static const ingot_setting_rule modern_ranker_settings[] = {
    WITH(modern_settings),
    LABELS("classifier"),
    SETTING("pooling", "classifier_pooling", NULL, CHOICE, .choices = "cls,mean", .otherwise = "0", .only = "1"),
    FIXED("classifier_activation", CHOICE, "0", .choices = ANY_GELU),
    FIXED("classifier_bias", FLAG, "0"),
    {0},
};

static const ingot_tensor_rule modern_tensors[] = {
    EMBEDDING("embeddings.tok_embeddings", "decoder"),
    NORM("token_embd_norm", "embeddings.norm", "width"),
    NORM("output_norm", "final_norm", "width"),
    LAYERS("layers", NORM("attn_norm", "attn_norm", "width", .when = "layer > 0"),
           WEIGHT("attn_qkv", "attn.Wqkv", "3 * width, width"), WEIGHT("attn_output", "attn.Wo", "width, width"),
           NORM("ffn_norm", "mlp_norm", "width"), WEIGHT("ffn_up", "mlp.Wi", "2 * ff, width"),
           WEIGHT("ffn_down", "mlp.Wo", "width, ff")),
    {0},
};

static const ingot_tensor_rule modern_ranker[] = {
    WITH(modern_tensors),
    WEIGHT("cls", "head.dense", "width, width", .flags = INGOT_UNPREFIXED),
    WEIGHT("cls.norm", "head.norm", "width", .flags = INGOT_UNPREFIXED),
    WEIGHT("cls.output", "classifier", "labels, width", .bias = "1", .flags = INGOT_UNPREFIXED),
    {0},
};

/* Published folders have GPT-2's spellings, and settings for code of their own. */
static const ingot_setting_rule nomic_settings[] = {
    SETTING("layers", "num_hidden_layers|n_layer", "block_count", COUNT),
    SETTING("context", "max_position_embeddings|max_trained_positions", "context_length", COUNT),
    SETTING("width", "hidden_size|n_embd", "embedding_length", COUNT),
    SETTING("ff", "intermediate_size|n_inner", "feed_forward_length", COUNT),
    SETTING("heads", "num_attention_heads|n_head", "attention.head_count", COUNT),
    SETTING("theta", "rope.rope_theta|rope_theta|rotary_emb_base", "rope.freq_base", NUMBER, .otherwise = "1000"),
    LAYER_NORM_EPSILON("layer_norm_eps|layer_norm_epsilon"),
    VOCABULARY("embeddings.word_embeddings"),
    WITH(ingot_encoder_settings),
    WITH(ingot_rope_settings),
    TOKEN_TYPES,
    FIXED("moe_every_n_layers", SIZE, "0"),
    FIXED("activation_function", CHOICE, "0", .choices = "swiglu"),
    SETTING("looks_back", "causal", NULL, FLAG, .only = "0", .flags = INGOT_ONLY_READ),
    FIXED("prenorm", FLAG, "0"), FIXED("parallel_block", FLAG, "0"), FIXED("use_rms_norm", FLAG, "0"),
    FIXED("qkv_proj_bias", FLAG, "0"), FIXED("mlp_fc1_bias", FLAG, "0"), FIXED("mlp_fc2_bias", FLAG, "0"),
    FIXED("rotary_emb_fraction", REAL, "1"), FIXED("rotary_emb_interleaved", FLAG, "0"),
    FIXED("rotary_emb_scale_base", REAL, "0"),
    FIXED("scale_attn_weights", FLAG, "1"), FIXED("scale_attn_by_inverse_layer_idx", FLAG, "0"),
    {0},
};

/* As published, and as transformers holds them. */
static const ingot_tensor_rule nomic_tensors[] = {
    EMBEDDING("embeddings.word_embeddings", "cls.predictions.decoder"),
    WEIGHT("token_types", "embeddings.token_type_embeddings", "types, width"),
    NORM("token_embd_norm", "(emb_ln|embeddings.LayerNorm)", "width"),
    LAYERS("(encoder.layers|layers)",
           ONE_OF(WITH(RULES(WEIGHT("attn_qkv", "attn.Wqkv", "3 * width, width"),
                             WEIGHT("attn_output", "attn.out_proj", "width, width"))),
                  UNDER("self_attn.", ingot_attention)),
           NORM("attn_output_norm", "(norm1|post_attention_layernorm)", "width"),
           WEIGHT("ffn_up", "mlp.(fc11|up_proj)", "ff, width"), WEIGHT("ffn_gate", "mlp.(fc12|gate_proj)", "ff, width"),
           WEIGHT("ffn_down", "mlp.(fc2|down_proj)", "width, ff"),
           NORM("layer_output_norm", "(norm2|post_mlp_layernorm)", "width")),
    {0},
};

#define MODERN_BERT .name = "modern-bert", .model_types = {"modernbert"}, .rope = INGOT_ROPE_PLAIN, \
    .defaults = "layers=22, context=8192, width=768, ff=1152, heads=12, tied=1", .has_default_ids = true, \
    .harmless = ENCODER_HARMLESS " classifier_* decoder_bias deterministic_flash_attn layer_norm_eps sparse_pred* " \
                "reference_compile repad_logits_with_grad position_embedding_type"

const ingot_family ingot_modern_bert_families[] = {
    {MODERN_BERT, .classes = {"ModernBertForSequenceClassification"}, .when = GOES_BACK_AS_RANKER, .prefix = "model.",
     .settings = modern_ranker_settings, .tensors = modern_ranker},
    {MODERN_BERT, .classes = {"ModernBertModel", "ModernBertForMaskedLM"}, .settings = modern_settings,
     .tensors = modern_tensors, .ignored = "head.* decoder.*"},
    {.name = "nomic-bert", .classes = {"NomicBertModel"}, .model_types = {"nomic_bert"}, .rope = INGOT_ROPE_USUAL,
     .defaults = "layers=12, context=2048, width=768, ff=3072, heads=12, epsilon=1e-12, norm_bias=1",
     .settings = nomic_settings, .tensors = nomic_tensors, .ignored = "pooler.* cls.*",
     .finish = ingot_count_token_types,
     /* rotary_scaling_factor changes only what is past the context. */
     .harmless = ENCODER_HARMLESS " n_positions rotary_scaling_factor dense_seq_output fused_* use_xentropy summary_* "
                 "pad_vocab_size_multiple parallel_block_tied_norm reorder_and_upcast_attn"},
    {0},
};
/* clang-format on */
