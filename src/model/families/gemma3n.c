/* Gemma 3n. llama.cpp has the sizes of the published models built in. */
#include "model/families/gemma.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("ff", "intermediate_size", "feed_forward_length", COUNT, .each = "layers"),
    DERIVED("has_kv", "layer < 20 ? 1 : zeroed", .each = "layers"),
    SETTING("final_cap", "final_logit_softcapping", "final_logit_softcapping", REAL, .otherwise = "0", .only = "30",
            .flags = INGOT_NULLABLE),
    WITH(ingot_gemma_settings),
    WITH(ingot_windowed_settings),
    WITH(ingot_gemma_rope_settings),
    SETTING("layer_input", "hidden_size_per_layer_input", "embedding_length_per_layer_input", COUNT, .only = "256"),
    SETTING("layer_vocabulary", "vocab_size_per_layer_input", NULL, COUNT, .otherwise = "262144", .back = "vocabulary"),
    SETTING("streams", "altup_num_inputs", "altup.num_inputs", COUNT, .only = "4"),
    SETTING("active_stream", "altup_active_idx", "altup.active_idx", SIZE, .only = "0"),
    SETTING("shared_layers", "num_kv_shared_layers", "attention.shared_kv_layers", SIZE, .otherwise = "15",
            .only = "layers > 20 ? layers - 20 : 0"),
    SETTING("sparsity", "activation_sparsity_pattern", NULL, REAL, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .otherwise = "layers > 10 && layer < 10 ? 0.95 : 0", .only = "layer < 10 ? 0.95 : 0"),
    SETTING("cutoff", NULL, "activation_sparsity_scale", REAL, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .otherwise = "sparsity ? 1.6448536 : -1 / 0"), /* The normal quantile. */
    FIXED("laurel_rank", COUNT, "64"),
    FIXED("altup_correct_scale", FLAG, "1"),
    NEEDS("!any(ff != ff[0])", "llama.cpp runs Gemma 3n only with one intermediate_size for all layers"),
    NEEDS("!shared_layers || sliding[18] && !sliding[19]",
          "unsupported layer_types: the two layers before those that share their keys must be sliding, then full"),
    {0},
};

/* Tokens past the layers' own vocabulary stand for pictures and sound. */
const ingot_tensor_rule ingot_gemma_outer_inputs[] = {
    WEIGHT("per_layer_token_embd", "embed_tokens_per_layer", "layer_vocabulary, layers * layer_input",
           .ops = {RANGE("0, vocabulary")}),
    WEIGHT("per_layer_model_proj", "per_layer_model_projection", "layers * layer_input, width"),
    NORM("per_layer_proj_norm", "per_layer_projection_norm", "layer_input"),
    {0},
};

const ingot_tensor_rule ingot_gemma_layer_inputs[] = {
    WEIGHT("inp_gate", "per_layer_input_gate", "layer_input, width"),
    WEIGHT("proj", "per_layer_projection", "width, layer_input"),
    NORM("post_norm", "post_per_layer_input_norm", "width"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    WITH(ingot_gemma_outer_inputs),
    WEIGHT("altup_proj", "altup_projections.#", "streams - 1, width, width"),
    WEIGHT("altup_unembd_proj", "altup_unembed_projections.#", "streams - 1, width, width"),
    LAYERS("layers", WITH(ingot_sandwich_norms), UNDER("self_attn.", ingot_normed_attention),
           UNDER("mlp.", ingot_gated_mlp), WITH(ingot_gemma_layer_inputs),
           WEIGHT("altup_correct_coef", "altup.correction_coefs", "streams, streams"),
           TENSOR("altup_correct_scale.weight", "altup.correct_output_scale", "width"),
           WEIGHT("altup_predict_coef", "altup.prediction_coefs", "streams * streams, streams"),
           WEIGHT("altup_router", "altup.modality_router", "streams, width"),
           NORM("altup_router_norm", "altup.router_norm", "width"),
           WEIGHT("laurel_l", "laurel.linear_left", "laurel_rank, width"),
           WEIGHT("laurel_r", "laurel.linear_right", "width, laurel_rank"),
           NORM("laurel_post_norm", "laurel.post_laurel_norm", "width")),
    {0},
};

const ingot_family ingot_gemma3n_families[] = {
    {.name = "gemma3n", .classes = {"Gemma3nForCausalLM", "Gemma3nForConditionalGeneration"},
     .model_types = {"gemma3n_text", "gemma3n"}, .prefix = "model.",
     .defaults = GEMMA_SIZES "layers=35, context=32768, width=2048, ff=16384, kv_heads=2, theta=1e6, window=512, "
                 "usual_period=5, final_cap=30",
     .settings = settings, .harmless = GEMMA_HARMLESS " altup_coef_clip altup_lr_multiplier", .tensors = tensors,
     .head = INGOT_HEAD_SPARED, .rope = INGOT_ROPE_PLAIN | INGOT_ROPE_LINEAR},
    {0},
};
/* clang-format on */
