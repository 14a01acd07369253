/* What families are written with: macros for the rows of family.h, and the tables that several of them share.
 * A macro's last argument may be followed by other fields, as in `.when = "..."`. */
#ifndef INGOT_MODEL_FAMILIES_SHARED_H
#define INGOT_MODEL_FAMILIES_SHARED_H

#include "model/family.h"

/* clang-format off */

/* ---- Settings */

#define SETTINGS(...) (const ingot_setting_rule[]){__VA_ARGS__, {0}}
/* The type lacks its INGOT_SETTING_. */
#define SETTING(name_, hf_, gguf_, ...) {.name = name_, .hf = hf_, .gguf = gguf_, .type = INGOT_SETTING_##__VA_ARGS__}
/* A formula with a name, which a family's defaults may replace. It is in neither file. */
#define DERIVED(name_, ...) {.name = name_, .type = INGOT_SETTING_REAL, .otherwise = __VA_ARGS__}
/* A member of config.json for which llama.cpp knows one value, as does transformers if it is absent. */
#define FIXED(hf_, type_, ...) \
    {.name = hf_, .hf = hf_, .type = INGOT_SETTING_##type_, .flags = INGOT_ONLY_READ, .only = __VA_ARGS__}
#define ACTIVATION(hf_, choices_) SETTING("activation", hf_, NULL, CHOICE, .choices = choices_, .otherwise = "0")
#define NEEDS(needs_, ...) {.needs = needs_, .why = __VA_ARGS__}
#define WARNS_UNLESS(needs_, why_) {.needs = needs_, .why = why_, .flags = INGOT_WARNS}
/* Includes a table, of settings or of tensors. */
#define WITH(...) {.rules = __VA_ARGS__}

/* llama.cpp has one GELU, and it is close to all of these. */
#define ANY_GELU "gelu_pytorch_tanh|gelu_new|gelu_fast|gelu"
#define LAYER_NORM_EPSILON(hf_) SETTING("epsilon", hf_, "attention.layer_norm_epsilon", NUMBER, .otherwise = "1e-5")
#define EXPERT_COUNT(hf_) \
    SETTING("experts", hf_ "|num_experts|num_local_experts|n_routed_experts", "expert_count", COUNT)
/* A partial_rotary_factor from which transformers gets `rotary` again, though it rounds down. */
#define SHARE_OF_ROTARY "floor(head * (rotary / head)) == rotary ? rotary / head : (rotary + 0.5) / head"
/* For a loader that takes the heads to be as wide as the model. */
#define HEADS_FILL_WIDTH \
    NEEDS("heads * head == width", "llama.cpp loads this architecture only if its heads fill its width, and {heads} " \
                                   "heads with a head_dim of {head} do not make {width}")

/* layers, context, width, ff, heads, kv_heads, head, vocabulary, epsilon, activation, tied and causal, and the switches
 * of the shared tensors: qkv_bias, out_bias, mlp_bias, norm_bias, norm_offset, pairs_rows and has_kv. */
extern const ingot_setting_rule ingot_decoder_settings[];
/* theta, rotary (a head's width that turns), rotary_share, original_context and the switch partial_rope. */
extern const ingot_setting_rule ingot_rope_settings[];
/* Both of those, for an architecture that llama.cpp gives no sliding window: one in config.json is a warning. */
extern const ingot_setting_rule ingot_unwindowed_settings[];
/* The same, but the window is kept for the way back. */
extern const ingot_setting_rule ingot_kept_window_settings[];
/* Both of those, and a window for all but every `period` layers: window, sliding, usual_period. */
extern const ingot_setting_rule ingot_windowed_settings[];
/* The members that say which biases there are. A family's defaults connect them, with STATED_BIASES. */
#define STATED_BIASES "qkv_bias=attention_bias, out_bias=attention_bias, mlp_bias=stated_mlp_bias"
extern const ingot_setting_rule ingot_bias_settings[];
/* experts, experts_used and expert_ff. */
extern const ingot_setting_rule ingot_expert_settings[];
/* Those, and DeepSeek's routing: dense_layers, shared_ff, groups, gating and the scaling of the chosen experts. */
extern const ingot_setting_rule ingot_routed_settings[];

/* ---- Tensors */

#define RULES(...) (const ingot_tensor_rule[]){__VA_ARGS__, {0}}
#define TENSOR(gguf_, hf_, ...) {.gguf = gguf_, .hf = hf_, .shape = __VA_ARGS__}
/* Both names get ".weight". */
#define WEIGHT(gguf_, hf_, ...) TENSOR(gguf_ ".weight", hf_ ".weight", __VA_ARGS__)
#define NORM(gguf_, hf_, ...) \
    WEIGHT(gguf_, hf_, __VA_ARGS__, .bias = "norm_bias", .ops = {ADD("norm_offset", .when = "norm_offset")})
#define EMBEDDING(hf_, head_) \
    WEIGHT("token_embd", hf_, "vocabulary, width", .flags = INGOT_EMBEDDING, .twin = head_ ".weight")
#define HEAD(...) WEIGHT("output", "lm_head", "vocabulary, width", .flags = INGOT_HEAD | INGOT_UNPREFIXED, __VA_ARGS__)
#define PART(gguf_, ...) {.gguf = gguf_, .shape = __VA_ARGS__}
/* A table whose names in transformers follow `hf_`. */
#define UNDER(hf_, ...) {.hf = hf_, .rules = __VA_ARGS__}
#define ONE_OF(...) {.flags = INGOT_ONE_OF, .rules = RULES(__VA_ARGS__)}
#define LAYERS(hf_, ...) {.gguf = "blk.{layer}.", .hf = hf_ ".{layer}.", .each = "layers", .rules = RULES(__VA_ARGS__)}

/* An op's arguments may be followed by `.axis` and `.when`. */
#define RESHAPE(...) {.kind = INGOT_OP_RESHAPE, .arguments = __VA_ARGS__}
#define TRANSPOSE {.kind = INGOT_OP_TRANSPOSE}
#define SWAP(...) {.kind = INGOT_OP_SWAP, .arguments = __VA_ARGS__}
#define REGROUP(...) {.kind = INGOT_OP_REGROUP, .arguments = __VA_ARGS__}
#define RANGE(...) {.kind = INGOT_OP_RANGE, .arguments = __VA_ARGS__}
#define ROTATE(...) {.kind = INGOT_OP_ROTATE, .arguments = __VA_ARGS__}
#define ADD(...) {.kind = INGOT_OP_ADD, .arguments = __VA_ARGS__}
#define SCALE(...) {.kind = INGOT_OP_SCALE, .arguments = __VA_ARGS__}
#define NEGATIVE_EXP {.kind = INGOT_OP_NEGATIVE_EXP}
/* Within a head, transformers' rope pairs its two halves, and llama.cpp's neighbouring rows. */
#define PAIR_ROWS(heads_) SWAP("0, " heads_ ", 2, head / 2, 1", .when = "pairs_rows")

/* clang-format on */

/* embed_tokens, norm and lm_head. */
extern const ingot_tensor_rule ingot_outer_tensors[];
/* input_layernorm, and post_attention_layernorm as ffn_norm. */
extern const ingot_tensor_rule ingot_pre_norms[];
/* post_attention_layernorm and post_feedforward_layernorm, which follow what they are named for. */
extern const ingot_tensor_rule ingot_post_norms[];
/* Those two, with input_layernorm and pre_feedforward_layernorm. */
extern const ingot_tensor_rule ingot_sandwich_norms[];
/* q_proj, k_proj, v_proj and o_proj; the second table has a q_norm and a k_norm for one head too. */
extern const ingot_tensor_rule ingot_attention[], ingot_normed_attention[];
/* A q_norm and a k_norm across all heads. */
extern const ingot_tensor_rule ingot_wide_qk_norms[];
/* gate_proj, up_proj and down_proj, of width `ff` and of width `shared_ff`. */
extern const ingot_tensor_rule ingot_gated_mlp[], ingot_shared_expert[];
/* gate_up_proj, which stays fused, and down_proj. */
extern const ingot_tensor_rule ingot_fused_mlp[];

/* The forms of `experts.`: one by one as gate_proj or as w1, fused, and fused with each matrix transposed. */
extern const ingot_tensor_rule ingot_single_experts[], ingot_fused_experts[], ingot_transposed_experts[];
/* The parts of a fused tensor that has its gate rows first. */
extern const ingot_tensor_rule ingot_gate_and_up[];
/* The router `gate`, and experts in any form. The first table goes back as gate_proj, and the second as w1. */
extern const ingot_tensor_rule ingot_experts[], ingot_mixtral_experts[];
/* DeepSeek's: a plain MLP in the first `dense_layers`, and then experts, a shared one and a bias for the router. */
extern const ingot_tensor_rule ingot_routed_mlp[];
/* A whole model of pre-norms, attention and gated MLPs. */
extern const ingot_tensor_rule ingot_llama_tensors[];

#endif
