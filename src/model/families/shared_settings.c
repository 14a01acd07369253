#include "model/families/shared.h"

/* clang-format off */
const ingot_setting_rule ingot_decoder_settings[] = {
    SETTING("layers", "num_hidden_layers", "block_count", COUNT),
    SETTING("context", "max_position_embeddings", "context_length", COUNT),
    SETTING("width", "hidden_size", "embedding_length", COUNT),
    SETTING("ff", "intermediate_size", "feed_forward_length", COUNT),
    SETTING("heads", "num_attention_heads", "attention.head_count", COUNT),
    SETTING("kv_heads", "num_key_value_heads", "attention.head_count_kv", COUNT, .otherwise = "heads",
            .flags = INGOT_NULLABLE),
    SETTING("head", "head_dim", "attention.key_length", COUNT, .otherwise = "floor(width / heads)"),
    SETTING("value_head", NULL, "attention.value_length", COUNT, .only = "head"),
    SETTING("vocabulary", "vocab_size", NULL, COUNT, .back = "rows('token_embd.weight')",
            .otherwise = "rows('(embed_tokens|embed_in|embeddings|word_embeddings|lm_head).weight')"),
    SETTING("epsilon", "rms_norm_eps", "attention.layer_norm_rms_epsilon", NUMBER, .otherwise = "1e-6"),
    ACTIVATION("hidden_act", "silu|swish"),
    SETTING("tied", "tie_word_embeddings", NULL, FLAG, .otherwise = "0", .back = "!has('output.weight')"),
    SETTING("tied_above", "top.tie_word_embeddings", NULL, FLAG, .otherwise = "0"),
    SETTING("stated_vocabulary", NULL, "vocab_size", COUNT, .otherwise = "vocabulary", .when = "!terse"),
    SETTING("bidirectional", "use_bidirectional_attention", NULL, FLAG, .otherwise = "0", .flags = INGOT_ONLY_READ),
    SETTING("causal", "is_causal", "attention.causal", FLAG, .otherwise = "!bidirectional", .when = "!causal"),
    NEEDS("!any(kv_heads && heads % kv_heads)", "{heads} heads cannot share {kv_heads} key-value heads evenly"),
    DERIVED("terse", "0"), /* Its files have no keys for the vocabulary's size and the rope's width. */
    DERIVED("qkv_bias", "0"),
    DERIVED("out_bias", "0"),
    DERIVED("mlp_bias", "0"),
    DERIVED("norm_bias", "0"),
    DERIVED("norm_offset", "0"), /* What transformers adds to a norm's weight. */
    DERIVED("pairs_rows", "0"),
    DERIVED("has_kv", "1"),
    {0},
};

const ingot_setting_rule ingot_rope_settings[] = {
    SETTING("rotary", NULL, "rope.dimension_count", SIZE, .otherwise = "floor(head * rotary_share)", .back = "head",
            .when = "!terse"),
    SETTING("theta", "rope.rope_theta|rope_theta", "rope.freq_base", NUMBER, .otherwise = "10000"),
    SETTING("rotary_share", "rope.partial_rotary_factor|partial_rotary_factor", NULL, NUMBER, .otherwise = "1",
            .back = SHARE_OF_ROTARY,
            .when = "partial_rope"),
    SETTING("original_context", "original_max_position_embeddings|rope.original_max_position_embeddings", NULL, COUNT,
            .otherwise = "context", .flags = INGOT_ONLY_READ),
    DERIVED("partial_rope", "0"),
    NEEDS("rotary_share == 1 || partial_rope && rotary_share < 1",
          "unsupported partial_rotary_factor {rotary_share}: this architecture's rope turns the whole of a head"),
    NEEDS("rotary > 0 && rotary % 2 == 0", "a head cannot be {head} wide with {rotary} of that in its rope's pairs"),
    {0},
};

#define LAYER_TYPES(...) \
    SETTING("sliding", "layer_types", NULL, CHOICE, .choices = "full_attention|attention,sliding_attention", \
            .each = "layers", __VA_ARGS__)

const ingot_setting_rule ingot_unwindowed_settings[] = {
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    SETTING("window", "sliding_window", NULL, REAL, .otherwise = "0", .flags = INGOT_NULLABLE | INGOT_ONLY_READ),
    SETTING("uses_window", "use_sliding_window", NULL, FLAG, .otherwise = "1", .flags = INGOT_ONLY_READ),
    SETTING("full_layers", "max_window_layers", NULL, SIZE, .otherwise = "0", .flags = INGOT_ONLY_READ),
    LAYER_TYPES(.otherwise = "layer >= full_layers", .flags = INGOT_ONLY_READ),
    WARNS_UNLESS("window <= 0 || window >= context || !uses_window || !any(sliding)",
                 "llama.cpp ignores the model's sliding window, so its output differs after {window} tokens"),
    {0},
};

const ingot_setting_rule ingot_kept_window_settings[] = {
    SETTING("window", "sliding_window", "attention.sliding_window", SIZE, .otherwise = "0", .flags = INGOT_NULLABLE),
    WITH(ingot_unwindowed_settings),
    {0},
};

const ingot_setting_rule ingot_windowed_settings[] = {
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    SETTING("window", "sliding_window", "attention.sliding_window", SIZE, .otherwise = "0", .when = "any(sliding)",
            .flags = INGOT_NULLABLE),
    SETTING("usual_period", "sliding_window_pattern|_sliding_window_pattern", NULL, SIZE, .flags = INGOT_ONLY_READ),
    SETTING("period", NULL, "attention.sliding_window_pattern", COUNT, .otherwise = "first(!sliding) + 1",
            .back = "!window ? 1 : any(!listed_sliding) ? first(!listed_sliding) + 1 : usual_period"),
    /* Other converters write the period as a flag for each layer, which llama.cpp ignores. */
    SETTING("listed_sliding", NULL, "attention.sliding_window_pattern", FLAG, .each = "layers", .otherwise = "1",
            .when = "0"),
    LAYER_TYPES(.otherwise = "window && (layer + 1) % usual_period", .back = "window && (layer + 1) % period",
                .flags = INGOT_ALWAYS_LIST),
    DERIVED("window_is_optional", "0"),
    NEEDS("!any(sliding != ((layer + 1) % period != 0))",
          "unsupported layer_types: llama.cpp runs this architecture only with full attention at a fixed period"),
    NEEDS("any(sliding) ? window : window_is_optional",
          "llama.cpp runs this architecture only with a sliding_window, and with layer_types that use it"),
    WARNS_UNLESS("any(!sliding)", "no layer has full attention, and llama.cpp aborts on such a model"),
    NEEDS("causal", "unsupported is_causal or use_bidirectional_attention: llama.cpp's sliding window looks only back"),
    {0},
};

/* A config.json that does not say is left to its tensors. */
const ingot_setting_rule ingot_bias_settings[] = {
    SETTING("attention_bias", "attention_bias", NULL, FLAG, .otherwise = "optional",
            .back = "has('blk.0.attn_q.bias') || has('blk.0.attn_output.bias')"),
    SETTING("stated_mlp_bias", "mlp_bias", NULL, FLAG, .otherwise = "optional", .back = "has('blk.0.ffn_up.bias')"),
    {0},
};

const ingot_setting_rule ingot_expert_settings[] = {
    EXPERT_COUNT("num_local_experts"),
    SETTING("experts_used", "num_experts_per_tok", "expert_used_count", COUNT),
    SETTING("expert_ff", "moe_intermediate_size", "expert_feed_forward_length", COUNT,
            .back = "floor(ff / experts_used)"),
    NEEDS("experts_used <= experts", "num_experts_per_tok is {experts_used}, but there are {experts} experts"),
    NEEDS("experts <= 512", "llama.cpp loads no more than 512 experts, and the model has {experts}"),
    FIXED("routed_scaling_factor", NUMBER, "1"),
    {0},
};

const ingot_setting_rule ingot_routed_settings[] = {
    EXPERT_COUNT("n_routed_experts"),
    SETTING("routed_scaling_factor", "routed_scaling_factor", "expert_weights_scale", NUMBER, .otherwise = "1"),
    WITH(ingot_expert_settings),
    SETTING("dense_layers", "first_k_dense_replace", "leading_dense_block_count", SIZE, .otherwise = "0"),
    SETTING("shared_experts", "n_shared_experts", "expert_shared_count", COUNT),
    SETTING("normalizes", "norm_topk_prob", "expert_weights_norm", FLAG, .otherwise = "0"),
    SETTING("gating", NULL, "expert_gating_func", COUNT, .otherwise = "2"), /* 1 is softmax, and 2 sigmoid. */
    SETTING("scoring", "scoring_func", NULL, CHOICE, .choices = "softmax,sigmoid", .only = "gating - 1"),
    SETTING("groups", "n_group", NULL, COUNT, .otherwise = "1", .back = "stated_groups"),
    SETTING("groups_used", "topk_group", NULL, COUNT, .otherwise = "1", .back = "stated_groups_used"),
    DERIVED("is_grouped", "groups_used < groups"),
    SETTING("stated_groups", NULL, "expert_group_count", SIZE, .otherwise = "groups", .back = "1", .when = "is_grouped"),
    SETTING("stated_groups_used", NULL, "expert_group_used_count", SIZE, .otherwise = "groups_used", .back = "1",
            .when = "is_grouped"),
    NEEDS("!is_grouped || experts % groups == 0 && groups < experts",
          "{experts} experts do not make an n_group of {groups} groups of two or more"),
    SETTING("draft_layers", "num_nextn_predict_layers|num_mtp_layers", NULL, SIZE, .otherwise = "1", .back = "0"),
    FIXED("moe_layer_freq", COUNT, "1"),
    DERIVED("shared_ff", "shared_experts * expert_ff"),
    {0},
};
/* clang-format on */
