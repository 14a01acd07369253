#include "model/architectures.h"

#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/keys.h"

#define S(name) INGOT_SIZE_##name

enum {
    LAYER = INGOT_RULE_IN_LAYERS,
    HEAD = INGOT_RULE_HEAD,
    BIAS = INGOT_RULE_BIAS,
    ANY_BIAS = INGOT_RULE_OPTIONAL_BIAS,
    CONV1D = INGOT_RULE_TRANSPOSED | INGOT_RULE_BIAS,
    ROTARY = INGOT_RULE_ROTARY,
};

/* clang-format off */
static const ingot_tensor_rule llama_family_tensors[] = {
    {"token_embd",    "embed_tokens",             S(VOCABULARY),   S(WIDTH),        0},
    {"output_norm",   "norm",                     S(WIDTH),        S(NONE),         0},
    {"output",        "lm_head",                  S(VOCABULARY),   S(WIDTH),        HEAD},
    {"attn_norm",     "input_layernorm",          S(WIDTH),        S(NONE),         LAYER},
    {"ffn_norm",      "post_attention_layernorm", S(WIDTH),        S(NONE),         LAYER},
    {0},
};

static const ingot_tensor_rule llama_tensors[] = {
    {"attn_q",        "self_attn.q_proj",         S(QUERY_WIDTH),  S(WIDTH),        LAYER | ANY_BIAS | ROTARY},
    {"attn_k",        "self_attn.k_proj",         S(KV_WIDTH),     S(WIDTH),        LAYER | ANY_BIAS | ROTARY},
    {"attn_v",        "self_attn.v_proj",         S(KV_WIDTH),     S(WIDTH),        LAYER | ANY_BIAS},
    {"attn_output",   "self_attn.o_proj",         S(WIDTH),        S(QUERY_WIDTH),  LAYER | ANY_BIAS},
    {"ffn_gate",      "mlp.gate_proj",            S(FEED_FORWARD), S(WIDTH),        LAYER | ANY_BIAS},
    {"ffn_up",        "mlp.up_proj",              S(FEED_FORWARD), S(WIDTH),        LAYER | ANY_BIAS},
    {"ffn_down",      "mlp.down_proj",            S(WIDTH),        S(FEED_FORWARD), LAYER | ANY_BIAS},
    {0},
};

static const ingot_tensor_rule qwen2_tensors[] = {
    {"attn_q",        "self_attn.q_proj",         S(QUERY_WIDTH),  S(WIDTH),        LAYER | BIAS},
    {"attn_k",        "self_attn.k_proj",         S(KV_WIDTH),     S(WIDTH),        LAYER | BIAS},
    {"attn_v",        "self_attn.v_proj",         S(KV_WIDTH),     S(WIDTH),        LAYER | BIAS},
    {"attn_output",   "self_attn.o_proj",         S(WIDTH),        S(QUERY_WIDTH),  LAYER},
    {"ffn_gate",      "mlp.gate_proj",            S(FEED_FORWARD), S(WIDTH),        LAYER},
    {"ffn_up",        "mlp.up_proj",              S(FEED_FORWARD), S(WIDTH),        LAYER},
    {"ffn_down",      "mlp.down_proj",            S(WIDTH),        S(FEED_FORWARD), LAYER},
    {0},
};

static const ingot_tensor_rule qwen3_tensors[] = {
    {"attn_q",        "self_attn.q_proj",         S(QUERY_WIDTH),  S(WIDTH),        LAYER},
    {"attn_k",        "self_attn.k_proj",         S(KV_WIDTH),     S(WIDTH),        LAYER},
    {"attn_v",        "self_attn.v_proj",         S(KV_WIDTH),     S(WIDTH),        LAYER},
    {"attn_q_norm",   "self_attn.q_norm",         S(HEAD_WIDTH),   S(NONE),         LAYER},
    {"attn_k_norm",   "self_attn.k_norm",         S(HEAD_WIDTH),   S(NONE),         LAYER},
    {"attn_output",   "self_attn.o_proj",         S(WIDTH),        S(QUERY_WIDTH),  LAYER},
    {"ffn_gate",      "mlp.gate_proj",            S(FEED_FORWARD), S(WIDTH),        LAYER},
    {"ffn_up",        "mlp.up_proj",              S(FEED_FORWARD), S(WIDTH),        LAYER},
    {"ffn_down",      "mlp.down_proj",            S(WIDTH),        S(FEED_FORWARD), LAYER},
    {0},
};

static const ingot_tensor_rule gpt2_tensors[] = {
    {"token_embd",    "wte",                      S(VOCABULARY),   S(WIDTH),        0},
    {"position_embd", "wpe",                      S(CONTEXT),      S(WIDTH),        0},
    {"output_norm",   "ln_f",                     S(WIDTH),        S(NONE),         BIAS},
    {"output",        "lm_head",                  S(VOCABULARY),   S(WIDTH),        HEAD},
    {"attn_norm",     "ln_1",                     S(WIDTH),        S(NONE),         LAYER | BIAS},
    {"attn_qkv",      "attn.c_attn",              S(QKV_WIDTH),    S(WIDTH),        LAYER | CONV1D},
    {"attn_output",   "attn.c_proj",              S(WIDTH),        S(WIDTH),        LAYER | CONV1D},
    {"ffn_norm",      "ln_2",                     S(WIDTH),        S(NONE),         LAYER | BIAS},
    {"ffn_up",        "mlp.c_fc",                 S(FEED_FORWARD), S(WIDTH),        LAYER | CONV1D},
    {"ffn_down",      "mlp.c_proj",               S(WIDTH),        S(FEED_FORWARD), LAYER | CONV1D},
    {0},
};

static const ingot_family llama_family = {
    .base_prefix = "model.", .layer_prefix = "layers.",
    .size_keys = {[S(LAYERS)] = "num_hidden_layers", [S(CONTEXT)] = "max_position_embeddings",
                  [S(WIDTH)] = "hidden_size", [S(FEED_FORWARD)] = "intermediate_size",
                  [S(HEADS)] = "num_attention_heads", [S(KV_HEADS)] = "num_key_value_heads",
                  [S(HEAD_WIDTH)] = "head_dim", [S(VOCABULARY)] = "vocab_size"},
    .epsilon_key = "rms_norm_eps", .llama_epsilon_key = "attention.layer_norm_rms_epsilon", .epsilon = 1e-6,
    .has_rope = true, .may_use_sentencepiece = true,
    .fixed = (const ingot_fixed_setting[]){{"hidden_act", "\"silu\""}, {0}},
    .tensors = llama_family_tensors,
};

static const ingot_family gpt2_family = {
    .base_prefix = "transformer.", .layer_prefix = "h.",
    .size_keys = {[S(LAYERS)] = "n_layer", [S(CONTEXT)] = "n_positions", [S(WIDTH)] = "n_embd",
                  [S(FEED_FORWARD)] = "n_inner", [S(HEADS)] = "n_head", [S(VOCABULARY)] = "vocab_size"},
    .epsilon_key = "layer_norm_epsilon", .llama_epsilon_key = "attention.layer_norm_epsilon", .epsilon = 1e-5,
    .ties_by_default = true,
    .fixed = (const ingot_fixed_setting[]){{"activation_function", "\"gelu_new\""}, {"scale_attn_weights", "true"},
                                           {"scale_attn_by_inverse_layer_idx", "false"}, {0}},
    .tensors = gpt2_tensors,
};

/* Defaults are: none, layers, context, width, feed-forward, heads, key-value heads, head width, vocabulary.
 * The way back takes the first row with llama.cpp's name. */
static const ingot_architecture architectures[] = {
    {"LlamaForCausalLM", "llama", "llama", &llama_family, llama_tensors,
     .defaults = {0, 32, 2048, 4096, 11008, 32, 0, 0, 32000}, .loads_rope_divisors = true, .has_size_keys = true,
     .has_bias_settings = true},
    {"MistralForCausalLM", "mistral", "llama", &llama_family, llama_tensors,
     .defaults = {0, 32, 131072, 4096, 14336, 32, 8, 0, 32000}, .sliding_window = 4096, .loads_rope_divisors = true,
     .has_size_keys = true},
    {"Qwen2ForCausalLM", "qwen2", "qwen2", &llama_family, qwen2_tensors,
     .defaults = {0, 32, 32768, 4096, 22016, 32, 0, 0, 151936}, .usual_pre_tokenizer = "qwen2",
     .heads_fill_width = true},
    {"Qwen3ForCausalLM", "qwen3", "qwen3", &llama_family, qwen3_tensors,
     .defaults = {0, 32, 32768, 4096, 22016, 32, 0, 128, 151936}, .usual_pre_tokenizer = "qwen2"},
    {"GPT2LMHeadModel", "gpt2", "gpt2", &gpt2_family, NULL,
     .defaults = {0, 12, 1024, 768, 0, 12, 0, 0, 50257}, .usual_pre_tokenizer = "gpt-2", .heads_fill_width = true},
};
/* clang-format on */

/* Early checkpoints spell it "LLaMAForCausalLM". */
const ingot_architecture *ingot_architecture_of_class(const char *hf_class) {
    for (size_t i = 0; i < INGOT_COUNT_OF(architectures); i++) {
        const char *known = architectures[i].hf_class;
        if (strlen(known) == strlen(hf_class) && ingot_same_ignoring_case(known, hf_class, strlen(known)))
            return &architectures[i];
    }
    return NULL;
}

const ingot_architecture *ingot_architecture_of_metadata(const ingot_metadata *metadata) {
    for (size_t i = 0; i < INGOT_COUNT_OF(architectures); i++) {
        if (ingot_architecture_is(metadata, architectures[i].name)) return &architectures[i];
    }
    return NULL;
}
