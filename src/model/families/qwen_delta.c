/* Qwen3-Next, Qwen3.5 and its MoE: gated delta nets, with gated attention at a fixed period. */
#include "model/families/qwen.h"
#include "model/families/state_space.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    /* Some files count the layers that predict further tokens among their blocks. */
    SETTING("layers", "num_hidden_layers", NULL, COUNT, .back = "blocks - stated_drafts"),
    SETTING("blocks", NULL, "block_count", COUNT, .otherwise = "layers"),
    SETTING("stated_drafts", NULL, "nextn_predict_layers", SIZE, .otherwise = "0", .when = "0"),
    DERIVED("draft_layers", "0"),
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    FIXED("attention_bias", FLAG, "0"),
    FIXED("attn_output_gate", FLAG, "1"),
    FIXED("output_gate_type", CHOICE, "0", .choices = "swish|silu"),
    NEEDS("causal", "unsupported is_causal: a delta net looks only back"),

    SETTING("usual_period", "full_attention_interval", NULL, COUNT, .otherwise = "4", .flags = INGOT_ONLY_READ),
    SETTING("attends", "layer_types", NULL, CHOICE, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .choices = "linear_attention|mamba,full_attention|attention",
            .otherwise = "(layer + 1) % usual_period == 0", .back = "(layer + 1) % period == 0"),
    SETTING("period", NULL, "full_attention_interval", COUNT, .otherwise = "first(attends) + 1", .back = "4"),
    NEEDS("!any(attends != ((layer + 1) % period == 0))",
          "unsupported layer_types: llama.cpp runs this architecture only with full attention at a fixed period"),

    SETTING("kernel", "linear_conv_kernel_dim", "ssm.conv_kernel", COUNT, .otherwise = "4"),
    SETTING("state", "linear_key_head_dim", "ssm.state_size", COUNT, .otherwise = "128"),
    SETTING("value_state", "linear_value_head_dim", NULL, COUNT, .otherwise = "128", .only = "state"),
    SETTING("key_heads", "linear_num_key_heads", "ssm.group_count", COUNT, .otherwise = "16"),
    SETTING("value_heads", "linear_num_value_heads", "ssm.time_step_rank", COUNT, .otherwise = "32"),
    SETTING("inner", NULL, "ssm.inner_size", COUNT, .only = "value_heads * state"),
    NEEDS("value_heads % key_heads == 0", "{value_heads} value heads cannot share {key_heads} key heads evenly"),
    DERIVED("ratio", "value_heads / key_heads"),
    DERIVED("keys", "key_heads * state"),
    DERIVED("tiles_heads", "ratio > 1"),
    {0},
};

/* This has no MLP, so its config.json need not give one a size. */
static const ingot_setting_rule moe_settings[] = {
    SETTING("ff", "intermediate_size", "feed_forward_length", COUNT, .otherwise = "shared_ff"),
    WITH(settings),
    WITH(ingot_qwen_shared_expert_settings),
    {0},
};

/* transformers has the value heads of one key head together. For Qwen3.5, llama.cpp has one of each key head in turn. */
#define TILE_HEADS(first_, size_, ...) \
    SWAP(first_ ", 1, key_heads, ratio, " size_, .when = "tiles_heads", __VA_ARGS__)

static const ingot_tensor_rule next_inputs[] = {
    TENSOR(NULL, "in_proj_qkvz.weight", "2 * keys + 2 * inner, width",
           .ops = {REGROUP("key_heads, state, state, ratio * state, ratio * state")},
           .parts = RULES(PART("attn_qkv.weight", "2 * keys + inner"), PART("attn_gate.weight", "inner")),
           .when = "!has('blk.0.ssm_in.weight')"),
    WEIGHT("ssm_in", "in_proj_qkvz", "2 * keys + 2 * inner, width",
           .when = "has('blk.0.ssm_in.weight')"), /* Older files keep it whole. */
    WEIGHT("ssm_ba", "in_proj_ba", "2 * value_heads, width"),
    {0},
};

static const ingot_tensor_rule qwen35_inputs[] = {
    WEIGHT("attn_qkv", "in_proj_qkv", "2 * keys + inner, width", .ops = {TILE_HEADS("2 * keys", "state")}),
    WEIGHT("attn_gate", "in_proj_z", "inner, width", .ops = {TILE_HEADS("0", "state")}),
    WEIGHT("ssm_alpha", "in_proj_a", "value_heads, width", .ops = {TILE_HEADS("0", "1")}),
    WEIGHT("ssm_beta", "in_proj_b", "value_heads, width", .ops = {TILE_HEADS("0", "1")}),
    {0},
};

static const ingot_tensor_rule delta_net[] = {
    CONVOLUTION("ssm_conv1d", "conv1d", "2 * keys + inner", TILE_HEADS("2 * keys", "state")),
    TENSOR("ssm_dt.bias", "dt_bias", "value_heads", .ops = {TILE_HEADS("0", "1")}),
    TENSOR("ssm_a", "A_log", "value_heads", .ops = {TILE_HEADS("0", "1"), NEGATIVE_EXP}),
    WEIGHT("ssm_norm", "norm", "state"), /* The one norm to which transformers adds nothing. */
    WEIGHT("ssm_out", "out_proj", "width, inner", .ops = {TILE_HEADS("0", "state", .axis = 1)}),
    {0},
};

/* Each head's queries are followed by its gate. */
static const ingot_tensor_rule attention[] = {
    WEIGHT("attn_q", "q_proj", "2 * heads * head, width"),
    WEIGHT("attn_k", "k_proj", "kv_heads * head, width"),
    WEIGHT("attn_v", "v_proj", "kv_heads * head, width"),
    NORM("attn_q_norm", "q_norm", "head"),
    NORM("attn_k_norm", "k_norm", "head"),
    WEIGHT("attn_output", "o_proj", "width, heads * head"),
    {0},
};

#define TENSORS(inputs, mlp) \
    RULES(WITH(ingot_outer_tensors), \
          LAYERS("layers", NORM("attn_norm", "input_layernorm", "width"), \
                 NORM("post_attention_norm", "post_attention_layernorm", "width"), \
                 UNDER("self_attn.", attention, .when = "attends"), \
                 UNDER("linear_attn.", RULES(WITH(inputs), WITH(delta_net)), .when = "!attends"), UNDER("mlp.", mlp)))

#define SIZES "context=32768, heads=16, head=256, norm_offset=1, partial_rope=1, rotary_share=0.25, "
#define EXPERTS "width=2048, kv_heads=2, expert_ff=512, shared_ff=512, "
#define HARMLESS "mtp_* use_sliding_window mlp_only_layers"
#define QWEN35 \
    .prefix = "model.", .rope = INGOT_ROPE_USUAL | INGOT_ROPE_SECTIONS, .default_sections = "11, 11, 10", \
    .harmless = HARMLESS

const ingot_family ingot_qwen_delta_families[] = {
    {.name = "qwen3next", .classes = {"Qwen3NextForCausalLM"}, .model_types = {"qwen3_next"}, .prefix = "model.",
     .defaults = SIZES EXPERTS "layers=48, experts=512, experts_used=10, tiles_heads=0", .settings = moe_settings,
     .tensors = TENSORS(next_inputs, ingot_qwen_shared_experts), .rope = INGOT_ROPE_USUAL, .harmless = HARMLESS},
    {.name = "qwen35", .classes = {"Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration"},
     .model_types = {"qwen3_5_text", "qwen3_5"}, QWEN35,
     .defaults = SIZES "layers=32, width=4096, ff=12288, kv_heads=4", .settings = settings,
     .tensors = TENSORS(qwen35_inputs, ingot_gated_mlp)},
    {.name = "qwen35moe", .classes = {"Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration"},
     .model_types = {"qwen3_5_moe_text", "qwen3_5_moe"}, QWEN35,
     .defaults = SIZES EXPERTS "layers=40, experts=256, experts_used=8", .settings = moe_settings,
     .tensors = TENSORS(qwen35_inputs, ingot_qwen_shared_experts)},
    {0},
};
/* clang-format on */
