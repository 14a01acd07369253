/* Nemotron-H, in which a layer is just one of Mamba2, attention, an MLP or experts. It has no rope. */
#include "model/families/state_space.h"

/* clang-format off */
#define LAYER_KINDS "layers_block_type|layer_types|hybrid_override_pattern"

static const ingot_setting_rule settings[] = {
    SETTING("layers", LAYER_KINDS, "block_count", LENGTH),
    SETTING("kind", LAYER_KINDS, NULL, CHOICE, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .choices = "mamba|linear_attention|M,attention|full_attention|*,mlp|-,moe|E",
            .back = "layer_kv_heads ? 1 : layer_ff ? 2 + has_experts : 0"),
    NEEDS("layers", "it lacks layers_block_type or hybrid_override_pattern"),
    SETTING("attends", NULL, NULL, FLAG, .each = "layers", .otherwise = "kind == 1"),
    DERIVED("has_experts", "0"),
    WITH(ingot_hybrid_settings),
    SETTING("ff", "intermediate_size", NULL, COUNT, .otherwise = "21504",
            .back = "any(layer_ff) ? layer_ff[first(layer_ff)] : width"),
    SETTING("layer_ff", NULL, "feed_forward_length", SIZE, .each = "layers", .only = "kind < 2 ? 0 : block_ff",
            .back = "0"),
    DERIVED("block_ff", "ff"),
    SETTING("epsilon", "layer_norm_epsilon", "attention.layer_norm_rms_epsilon", NUMBER, .otherwise = "1e-5"),
    ACTIVATION("mlp_hidden_act", "relu2"),
    SETTING("mlp_bias", "mlp_bias", NULL, FLAG, .otherwise = "0", .back = "any(has('blk.{layer}.ffn_up.bias'))"),
    WITH(ingot_decoder_settings),
    FIXED("attention_bias", FLAG, "0"),

    SETTING("inner", NULL, "ssm.inner_size", COUNT, .otherwise = "state_heads * state_head"),
    SETTING("state", "ssm_state_size", "ssm.state_size", COUNT, .otherwise = "128"),
    SETTING("kernel", "mamba_d_conv|conv_kernel", "ssm.conv_kernel", COUNT, .otherwise = "4"),
    SETTING("state_groups", "mamba_n_groups|n_groups", "ssm.group_count", COUNT, .otherwise = "8"),
    SETTING("state_heads", "mamba_num_heads", "ssm.time_step_rank", COUNT, .otherwise = "128"),
    SETTING("state_head", "mamba_head_dim", NULL, COUNT, .otherwise = "64", .back = "inner / state_heads"),
    SETTING("conv_bias", "mamba_conv_bias|use_conv_bias", NULL, FLAG, .otherwise = "1", .flags = INGOT_ONLY_READ),
    FIXED("use_bias", FLAG, "0"),
    FIXED("mamba_hidden_act", CHOICE, "0", .choices = "silu|swish"),
    WITH(ingot_mamba2_requirements),
    {0},
};

static const ingot_setting_rule moe_settings[] = {
    WITH(settings),
    DERIVED("dense_layers", "0"),
    SETTING("shared_ff", "moe_shared_expert_intermediate_size", "expert_shared_feed_forward_length", COUNT),
    SETTING("latent", "moe_latent_size", "moe_latent_size", SIZE, .otherwise = "0", .flags = INGOT_NULLABLE,
            .when = "latent"),
    DERIVED("expert_width", "latent ? latent : width"),
    WITH(ingot_routed_settings),
    NEEDS("!any(kind == 2)", "unsupported layers: llama.cpp runs this architecture with MLPs or experts, not both"),
    NEEDS("!mlp_bias", "unsupported mlp_bias: llama.cpp has no biases for this architecture's experts"),
    {0},
};

static const ingot_tensor_rule mlp[] = {
    WEIGHT("ffn_up", "up_proj", "ff, width", .bias = "mlp_bias"),
    WEIGHT("ffn_down", "down_proj", "width, ff", .bias = "mlp_bias"),
    {0},
};

#define EXPERTS(before, after) \
    WITH(RULES(TENSOR("ffn_up_exps.weight", before "up_proj" after, "experts, expert_ff, expert_width"), \
               TENSOR("ffn_down_exps.weight", before "down_proj" after, "experts, expert_width, expert_ff")))

static const ingot_tensor_rule experts[] = {
    WEIGHT("ffn_gate_inp", "gate", "experts, width"),
    TENSOR("exp_probs_b.bias", "gate.e_score_correction_bias", "experts"),
    WEIGHT("ffn_latent_down", "fc1_latent_proj", "latent, width", .when = "latent > 0"),
    WEIGHT("ffn_latent_up", "fc2_latent_proj", "width, latent", .when = "latent > 0"),
    ONE_OF(EXPERTS("experts.#.", ".weight"), EXPERTS("experts.", "(|.weight)")),
    WEIGHT("ffn_up_shexp", "shared_experts.up_proj", "shared_ff, width"),
    WEIGHT("ffn_down_shexp", "shared_experts.down_proj", "width, shared_ff"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    EMBEDDING("(embeddings|embedding)", "lm_head"),
    NORM("output_norm", "norm_f", "width"),
    HEAD(),
    LAYERS("layers", NORM("attn_norm", "norm", "width"), UNDER("mixer.", ingot_mamba2_mixer, .when = "kind == 0"),
           UNDER("mixer.", ingot_attention, .when = "kind == 1"), UNDER("mixer.", mlp, .when = "kind == 2"),
           UNDER("mixer.", experts, .when = "kind == 3")),
    {0},
};

#define SIZES "context=4096, width=4096, heads=32, kv_heads=8, head=128"

/* transformers reads none of these, and saves the settings of experts whether or not there are any. */
#define NEMOTRON \
    .classes = {"NemotronHForCausalLM"}, .model_types = {"nemotron_h"}, .prefix = "backbone.", .tensors = tensors, \
    .harmless = MAMBA_HARMLESS " num_hidden_layers *expand mamba_dt_* mamba_proj_bias mamba_state_dim " \
                "mamba_num_groups attention_head_dim num_query_groups sliding_window *norm_eps rope_theta " \
                "partial_rotary_factor mtp_* moe_* n_*_experts num_experts_per_tok n_group topk_group norm_topk_prob " \
                "routed_scaling_factor num_nextn_predict_layers"

const ingot_family ingot_nemotron_h_families[] = {
    {.name = "nemotron_h", NEMOTRON, .when = "!any(kind == 3)", .defaults = SIZES, .settings = settings},
    {.name = "nemotron_h_moe", NEMOTRON, .settings = moe_settings,
     .defaults = SIZES ", has_experts=1, block_ff=expert_ff, experts=8, experts_used=2, expert_ff=7688, "
                       "shared_ff=7688, shared_experts=1, normalizes=1"},
    {0},
};
/* clang-format on */
