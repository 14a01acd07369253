/* Granite 4: Mamba2 or attention in each layer, and then an MLP with or without experts beside it. */
#include "model/families/granite.h"
#include "model/families/state_space.h"

/* clang-format off */
#define MAMBA(name_, hf_, gguf_, ...) SETTING(name_, hf_, gguf_, COUNT, .when = "has_mamba", __VA_ARGS__)

static const ingot_setting_rule settings[] = {
    SETTING("attends", "layer_types|layers_block_type", NULL, CHOICE, .each = "layers", .flags = INGOT_ALWAYS_LIST,
            .choices = "mamba|linear_attention,attention|full_attention", .otherwise = "0",
            .back = "layer_kv_heads > 0"),
    WITH(ingot_hybrid_settings),
    SETTING("ff", NULL, "feed_forward_length", COUNT, .otherwise = "experts ? expert_ff : shared_ff"),
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    WITH(ingot_granite_scales),
    SETTING("positions", "position_embedding_type", NULL, CHOICE, .choices = "nope,rope", .otherwise = "0",
            .back = "has_rope"),
    SETTING("has_rope", NULL, "rope.scaling.finetuned", FLAG, .otherwise = "positions", .back = "1"),
    SETTING("attention_bias", "attention_bias", NULL, FLAG, .otherwise = "0",
            .back = "any(has('blk.{layer}.attn_q.bias'))"),

    SETTING("experts", "num_local_experts|num_experts", "expert_count", SIZE, .otherwise = "8", .back = "0"),
    SETTING("experts_used", "num_experts_per_tok", NULL, SIZE, .otherwise = "2", .back = "stated_experts_used"),
    SETTING("stated_experts_used", NULL, "expert_used_count", SIZE, .otherwise = "experts ? experts_used : 0",
            .back = "0"),
    NEEDS("!experts || experts_used > 0 && experts_used <= experts && experts <= 512",
          "llama.cpp cannot run a num_experts_per_tok of {experts_used} with {experts} experts"),
    SETTING("expert_ff", "intermediate_size", NULL, SIZE, .otherwise = "11008", .back = "ff"),
    SETTING("shared_ff", "shared_intermediate_size", NULL, SIZE, .otherwise = "1024",
            .back = "experts ? stated_shared_ff : ff"),
    SETTING("stated_shared_ff", NULL, "expert_shared_feed_forward_length", SIZE, .otherwise = "shared_ff", .back = "0",
            .when = "experts"),

    DERIVED("has_mamba", "any(!attends)"),
    MAMBA("expand", "mamba_expand", NULL, .only = "2"),
    MAMBA("inner", NULL, "ssm.inner_size", .only = "2 * width"),
    MAMBA("state", "mamba_d_state", "ssm.state_size", .otherwise = "256"),
    MAMBA("kernel", "mamba_d_conv", "ssm.conv_kernel", .otherwise = "4"),
    MAMBA("state_groups", "mamba_n_groups", "ssm.group_count", .otherwise = "1"),
    MAMBA("state_heads", "mamba_n_heads", "ssm.time_step_rank", .otherwise = "128"),
    MAMBA("state_head", "mamba_d_head", NULL, .otherwise = "inner / state_heads"),
    SETTING("conv_bias", "mamba_conv_bias", NULL, FLAG, .otherwise = "1"),
    FIXED("mamba_proj_bias", FLAG, "0", .when = "has_mamba"),
    FIXED("normalization_function", CHOICE, "0", .choices = "rmsnorm"),
    WITH(ingot_mamba2_requirements),
    {0},
};

#define SHARED_MLP(suffix_, when_) \
    UNDER("shared_mlp.", \
          RULES(TENSOR(NULL, "input_linear.weight", "2 * shared_ff, width", \
                       .parts = RULES(PART("ffn_gate" suffix_ ".weight", "shared_ff"), \
                                      PART("ffn_up" suffix_ ".weight", "shared_ff"))), \
                WEIGHT("ffn_down" suffix_, "output_linear", "width, shared_ff")), \
          .when = when_)

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention, .when = "attends"),
           UNDER("mamba.", ingot_mamba2_mixer, .when = "!attends"),
           UNDER("block_sparse_moe.", ingot_granite_experts, .when = "experts > 0"),
           SHARED_MLP("_shexp", "experts && shared_ff"), SHARED_MLP("", "!experts")),
    {0},
};

#define HYBRID \
    .classes = {"GraniteMoeHybridForCausalLM"}, .model_types = {"granitemoehybrid"}, .prefix = "model.", \
    .defaults = GRANITE_SIZES ", ff=experts ? expert_ff : shared_ff, qkv_bias=attention_bias, out_bias=attention_bias", \
    .settings = settings, .tensors = tensors, .rope = INGOT_ROPE_USUAL | INGOT_ROPE_LLAMA3, .harmless = MAMBA_HARMLESS

/* With no Mamba layer it is a plain Granite to llama.cpp, and goes back as one unless only this class can hold it. */
#define NEEDS_THIS_CLASS \
    "!has_mamba && (has('layers.0.input_layernorm.weight') || has('blk.0.ffn_up_shexp.weight') || !has_rope)"

const ingot_family ingot_granite_hybrid_families[] = {
    {.name = "granite", HYBRID, .when = "!experts && " NEEDS_THIS_CLASS},
    {.name = "granitemoe", HYBRID, .when = NEEDS_THIS_CLASS},
    {.name = "granitehybrid", HYBRID},
    {0},
};
/* clang-format on */
