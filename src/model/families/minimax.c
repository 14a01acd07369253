/* MiniMax-M2. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("expert_ff", NULL, "expert_feed_forward_length", COUNT, .only = "ff"),
    WITH(ingot_unwindowed_settings),
    WITH(ingot_expert_settings),
    SETTING("stated_rotary", "rotary_dim", NULL, COUNT, .otherwise = "head", .back = "rotary"),
    SETTING("gating", NULL, "expert_gating_func", COUNT, .only = "2"),
    FIXED("scoring_func", CHOICE, "0", .choices = "sigmoid"),
    FIXED("qk_norm_type", CHOICE, "0", .choices = "per_layer"),
    FIXED("use_qk_norm", FLAG, "1"),
    FIXED("use_routing_bias", FLAG, "1"),
    FIXED("shared_intermediate_size", SIZE, "0"),
    FIXED("attn_type_list", SIZE, "1", .each = "layers"),
    FIXED("norm_topk_prob", FLAG, "1"),
    SETTING("draft_layers", "num_mtp_modules", NULL, SIZE, .otherwise = "0", .flags = INGOT_ONLY_READ),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_attention),
           UNDER("self_attn.", ingot_wide_qk_norms), UNDER("(block_sparse_moe|mlp).", ingot_mixtral_experts),
           TENSOR("exp_probs_b.bias", "(block_sparse_moe|mlp).e_score_correction_bias", "experts")),
    {0},
};

const ingot_family ingot_minimax_families[] = {
    {.name = "minimax-m2", .classes = {"MiniMaxM2ForCausalLM"}, .model_types = {"minimax_m2"}, .prefix = "model.",
     .defaults = "layers=62, context=196608, width=3072, ff=1536, heads=48, kv_heads=8, head=128, theta=5e6, "
                 "experts=256, experts_used=8, partial_rope=1, rotary_share=stated_rotary / head",
     .settings = settings, .tensors = tensors, .head = INGOT_HEAD_REQUIRED, .rope = INGOT_ROPE_USUAL,
     .harmless = "use_mtp mtp_* mlp_intermediate_size shared_moe_mode layernorm_*_beta"},
    {0},
};
/* clang-format on */
