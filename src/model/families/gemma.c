/* Gemma 2 and Gemma 3, whose norms multiply by one more than their weights. */
#include "model/families/gemma.h"

/* clang-format off */
const ingot_setting_rule ingot_gemma_settings[] = {
    ACTIVATION("hidden_activation", ANY_GELU),
    FIXED("attention_bias", FLAG, "0"),
    {0},
};

const ingot_setting_rule ingot_gemma_rope_settings[] = {
    SETTING("sliding_theta", "sliding_rope.rope_theta|rope_local_base_freq", "rope.freq_base_swa", NUMBER,
            .otherwise = "10000"),
    SETTING("final_cap", "final_logit_softcapping", "final_logit_softcapping", REAL, .otherwise = "0",
            .when = "final_cap", .flags = INGOT_NULLABLE),
    {0},
};

/* llama.cpp knows the one model whose scores are scaled otherwise by its depth. */
#define QUERY_SCALAR(depth) \
    SETTING("query_scalar", "query_pre_attn_scalar", NULL, COUNT, .otherwise = "256", \
            .only = "layers == " depth " ? floor(width / heads) : head")

static const ingot_setting_rule gemma2_settings[] = {
    WITH(ingot_gemma_settings),
    SETTING("window", "sliding_window", "attention.sliding_window", COUNT, .otherwise = "4096"),
    WITH(ingot_windowed_settings),
    QUERY_SCALAR("46"),
    SETTING("attention_cap", "attn_logit_softcapping", "attn_logit_softcapping", REAL, .otherwise = "0", .back = "50",
            .flags = INGOT_NULLABLE),
    SETTING("final_cap", "final_logit_softcapping", "final_logit_softcapping", REAL, .otherwise = "0", .back = "30",
            .flags = INGOT_NULLABLE),
    NEEDS("attention_cap > 0 && final_cap > 0",
          "llama.cpp runs Gemma 2 only with both attn_logit_softcapping and final_logit_softcapping"),
    {0},
};

const ingot_setting_rule ingot_gemma3_settings[] = {
    WITH(ingot_gemma_settings),
    WITH(ingot_windowed_settings),
    WITH(ingot_gemma_rope_settings),
    QUERY_SCALAR("62"),
    FIXED("attn_logit_softcapping", REAL, "0"),
    {0},
};

static const ingot_tensor_rule gemma2_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_sandwich_norms), UNDER("self_attn.", ingot_attention), UNDER("mlp.", ingot_gated_mlp)),
    {0},
};

const ingot_tensor_rule ingot_gemma3_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_sandwich_norms), UNDER("self_attn.", ingot_normed_attention),
           UNDER("mlp.", ingot_gated_mlp)),
    {0},
};

const ingot_family ingot_gemma_families[] = {
    {.name = "gemma2", .classes = {"Gemma2ForCausalLM"}, .model_types = {"gemma2"}, .prefix = "model.",
     .defaults = GEMMA_SIZES "norm_offset=1, context=8192, usual_period=2, attention_cap=50, final_cap=30",
     .settings = gemma2_settings, .harmless = GEMMA_HARMLESS, .tensors = gemma2_tensors, .head = INGOT_HEAD_IGNORED,
     .rope = INGOT_ROPE_USUAL},
    {.name = "gemma3", .classes = {"Gemma3ForCausalLM", "Gemma3ForConditionalGeneration"},
     .model_types = {"gemma3_text", "gemma3"}, .prefix = "model.",
     .defaults = GEMMA_SIZES "norm_offset=1, theta=1e6, window=4096, usual_period=6, window_is_optional=1",
     .settings = ingot_gemma3_settings, .harmless = GEMMA_HARMLESS, .tensors = ingot_gemma3_tensors,
     .head = INGOT_HEAD_SPARED, .rope = INGOT_ROPE_PLAIN | INGOT_ROPE_LINEAR},
    {0},
};
/* clang-format on */
