/* Mamba and Mamba2, whose layer is in several hybrids too. */
#include "model/families/state_space.h"

/* clang-format off */
const ingot_setting_rule ingot_hybrid_settings[] = {
    SETTING("kv_heads", "num_key_value_heads", NULL, COUNT, .otherwise = "heads", .flags = INGOT_NULLABLE,
            .back = "any(layer_kv_heads) ? layer_kv_heads[first(layer_kv_heads)] : heads"),
    SETTING("layer_kv_heads", NULL, "attention.head_count_kv", SIZE, .each = "layers", .only = "attends ? kv_heads : 0",
            .back = "heads"),
    {0},
};

const ingot_setting_rule ingot_mamba2_requirements[] = {
    DERIVED("has_mamba", "1"),
    DERIVED("channels", "inner + 2 * state_groups * state"),
    NEEDS("!has_mamba || state_heads * state_head == inner",
          "{state_heads} Mamba heads of {state_head} do not make the layer's inner size of {inner}"),
    NEEDS("!has_mamba || state_heads % state_groups == 0",
          "{state_heads} Mamba heads cannot share {state_groups} groups evenly"),
    NEEDS("!has_mamba || inner % state == 0",
          "llama.cpp runs a Mamba2 layer only if its state size, {state}, divides its inner size, {inner}"),
    SETTING("least_step", "time_step_limit.0|mamba_dt_limit.0", NULL, REAL, .otherwise = "0"),
    SETTING("most_step", "time_step_limit.1|mamba_dt_limit.1", NULL, REAL, .otherwise = "1e38",
            .flags = INGOT_MAY_BE_INFINITE),
    NEEDS("!has_mamba || least_step <= 0 && most_step >= 100",
          "unsupported time_step_limit: llama.cpp does not clamp a Mamba layer's time step"),
    WARNS_UNLESS("!has_mamba || most_step >= 1e38",
                 "llama.cpp ignores time_step_limit, so its output differs wherever a time step passes {most_step}"),
    {0},
};

/* llama.cpp always adds the convolution's bias. */
#define BIASED_CONVOLUTION(channels_) \
    CONVOLUTION("ssm_conv1d", "conv1d", channels_, {0}), \
    TENSOR("ssm_conv1d.bias", "conv1d.bias", channels_, .when = "conv_bias ? 1 : zeroed")

const ingot_tensor_rule ingot_mamba2_mixer[] = {
    WEIGHT("ssm_in", "in_proj", "inner + channels + state_heads, width"),
    BIASED_CONVOLUTION("channels"),
    TENSOR("ssm_dt.bias", "dt_bias", "state_heads"),
    TENSOR("ssm_a", "A_log", "state_heads", .ops = {RESHAPE("state_heads, 1"), NEGATIVE_EXP}),
    TENSOR("ssm_d", "D", "state_heads", .ops = {RESHAPE("state_heads, 1")}),
    WEIGHT("ssm_norm", "norm", "inner", .ops = {RESHAPE("state_groups, inner / state_groups")}),
    WEIGHT("ssm_out", "out_proj", "width, inner"),
    {0},
};

static const ingot_tensor_rule mamba_mixer[] = {
    WEIGHT("ssm_in", "in_proj", "2 * inner, width"),
    BIASED_CONVOLUTION("inner"),
    WEIGHT("ssm_x", "x_proj", "step_rank + 2 * state, inner"),
    WEIGHT("ssm_dt", "dt_proj", "inner, step_rank", .bias = "1"),
    TENSOR("ssm_a", "A_log", "inner, state", .ops = {NEGATIVE_EXP}),
    TENSOR("ssm_d", "D", "inner"),
    WEIGHT("ssm_out", "out_proj", "width, inner"),
    {0},
};

#define TENSORS(mixer) \
    RULES(EMBEDDING("(embeddings|embedding)", "lm_head"), NORM("output_norm", "norm_f", "width"), HEAD(), \
          LAYERS("layers", NORM("attn_norm", "norm", "width"), UNDER("mixer.", mixer)))

/* There is no attention, no MLP and no end to the context, but llama.cpp wants their keys. */
static const ingot_setting_rule settings[] = {
    SETTING("context", NULL, "context_length", COUNT, .otherwise = "1048576"),
    SETTING("ff", NULL, "feed_forward_length", SIZE, .otherwise = "0"),
    SETTING("heads", NULL, "attention.head_count", SIZE, .otherwise = "0"),
    DERIVED("kv_heads", "0"),
    DERIVED("head", "0"),
    DERIVED("value_head", "0"),
    SETTING("epsilon", "layer_norm_epsilon", "attention.layer_norm_rms_epsilon", NUMBER, .otherwise = "1e-5"),
    WITH(ingot_decoder_settings),
    SETTING("expand", "expand", NULL, COUNT, .only = "2"),
    SETTING("inner", NULL, "ssm.inner_size", COUNT, .only = "2 * width"),
    SETTING("state", "state_size", "ssm.state_size", COUNT),
    SETTING("kernel", "conv_kernel", "ssm.conv_kernel", COUNT, .otherwise = "4"),
    SETTING("conv_bias", "use_conv_bias", NULL, FLAG, .otherwise = "1"),
    FIXED("use_bias", FLAG, "0"),
    {0},
};

static const ingot_setting_rule mamba_settings[] = {
    WITH(settings),
    SETTING("step_rank", "time_step_rank", "ssm.time_step_rank", COUNT, .otherwise = "floor((width + 15) / 16)"),
    SETTING("norms_inputs", NULL, "ssm.dt_b_c_rms", FLAG, .only = "0"), /* FalconMamba's. */
    {0},
};

/* Some releases of llama.cpp size the layer by the heads of attention. */
static const ingot_setting_rule mamba2_settings[] = {
    WITH(settings),
    SETTING("state_heads", "num_heads", "ssm.time_step_rank", COUNT),
    SETTING("state_head", "head_dim", NULL, COUNT, .otherwise = "64", .back = "inner / state_heads"),
    SETTING("state_groups", "n_groups", "ssm.group_count", COUNT),
    WITH(ingot_mamba2_requirements),
    {0},
};

/* The others are the original code's names for what transformers has too. */
#define HARMLESS MAMBA_HARMLESS " use_associative_scan intermediate_size d_inner d_model n_layer fused_add_norm " \
                 "pad_vocab_size_multiple rms_norm ssm_cfg norm_before_gate"

const ingot_family ingot_mamba_families[] = {
    {.name = "mamba", .classes = {"MambaForCausalLM"}, .model_types = {"mamba"}, .prefix = "backbone.",
     .defaults = "layers=32, width=768, state=16, tied=1", .settings = mamba_settings, .tensors = TENSORS(mamba_mixer),
     .head = INGOT_HEAD_SPARED, .harmless = HARMLESS},
    {.name = "mamba2", .classes = {"Mamba2ForCausalLM"}, .model_types = {"mamba2"}, .prefix = "backbone.",
     .defaults = "layers=64, width=4096, state=128, state_heads=128, state_groups=8, heads=state_heads",
     .settings = mamba2_settings, .tensors = TENSORS(ingot_mamba2_mixer), .harmless = HARMLESS},
    {0},
};
/* clang-format on */
