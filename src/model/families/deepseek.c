/* DeepSeek V2 and V3, and GLM-4.7-Flash. llama.cpp attends in the latent space, with one key-value head. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule latent_settings[] = {
    SETTING("query_rank", "q_lora_rank", "attention.q_lora_rank", SIZE, .otherwise = "0", .flags = INGOT_NULLABLE),
    SETTING("latent_rank", "kv_lora_rank", "attention.kv_lora_rank", COUNT, .otherwise = "512"),
    SETTING("rotary", "qk_rope_head_dim", "rope.dimension_count", COUNT, .otherwise = "64"),
    SETTING("unrotated", "qk_nope_head_dim", NULL, COUNT, .otherwise = "128", .back = "head - rotary"),
    SETTING("head", NULL, "attention.key_length_mla", COUNT, .otherwise = "unrotated + rotary", .back = "latent_key"),
    SETTING("value_head", "v_head_dim", "attention.value_length_mla", COUNT, .otherwise = "128", .back = "latent_value"),
    SETTING("latent_key", NULL, "attention.key_length", COUNT, .otherwise = "latent_rank + rotary"),
    SETTING("latent_value", NULL, "attention.value_length", COUNT, .otherwise = "latent_rank"),
    SETTING("latent_heads", NULL, "attention.head_count_kv", COUNT, .otherwise = "1"),
    SETTING("kv_heads", "num_key_value_heads", NULL, COUNT, .only = "heads"),
    SETTING("rotary_share", "rope.partial_rotary_factor|partial_rotary_factor", NULL, NUMBER, .only = "1",
            .flags = INGOT_ONLY_READ),
    NEEDS("!query_rank == (layers == 26 || layers == 27 || layers == 48 && vocabulary == 128256)",
          "unsupported q_lora_rank: llama.cpp takes it to be null in a model of 26 or 27 layers, and in no other"),
    FIXED("rope_interleave", FLAG, "1"),
    FIXED("attention_bias", FLAG, "0"),

    SETTING("mscale_all_dim", "rope.mscale_all_dim", NULL, REAL, .otherwise = "0", .back = "log_multiplier / 0.1",
            .when = "mscale_all_dim"),
    SETTING("mscale", "rope.mscale", NULL, REAL, .otherwise = "0", .only = "mscale_all_dim", .when = "mscale_all_dim"),
    SETTING("log_multiplier", NULL, "rope.scaling.yarn_log_multiplier", REAL, .otherwise = "0.1 * mscale_all_dim",
            .back = "0", .when = "mscale_all_dim"),
    SETTING("is_yarn", "rope.rope_type|rope.type", NULL, CHOICE, .choices = "default|linear,yarn", .otherwise = "0",
            .back = "mscale_all_dim != 0", .flags = INGOT_ONLY_READ),
    DERIVED("assumed_mscale", "mscale_all_dim"),
    NEEDS("is_yarn == (mscale_all_dim != 0)", "llama.cpp runs this architecture with yarn only if it has an "
                                              "mscale_all_dim, and the reverse"),

    SETTING("gating", NULL, "expert_gating_func", COUNT,
            .back = "(layers == 47 || layers == 48) && vocabulary == 154880 ? 2 : 1"),
    WITH(ingot_decoder_settings),
    WITH(ingot_rope_settings),
    WITH(ingot_routed_settings),
    SETTING("stated_mlp_bias", "mlp_bias", NULL, FLAG, .only = "0", .flags = INGOT_ONLY_READ),
    {0},
};

static const ingot_setting_rule v2_settings[] = {
    SETTING("by_groups", "topk_method", NULL, CHOICE, .choices = "greedy,group_limited_greedy", .otherwise = "0",
            .back = "groups_used < groups"),
    DERIVED("is_grouped", "by_groups && groups_used < groups"),
    SETTING("normalizes", "norm_topk_prob", "expert_weights_norm", FLAG, .only = "0"),
    WITH(latent_settings),
    WARNS_UNLESS("!is_grouped", "llama.cpp ranks a group by its two best experts, and group_limited_greedy by its best, "
                                "so some tokens will go to other experts"),
    {0},
};

static const ingot_setting_rule v3_settings[] = {
    WITH(latent_settings),
    FIXED("topk_method", CHOICE, "0", .choices = "noaux_tc"),
    {0},
};

static const ingot_setting_rule glm_settings[] = {
    SETTING("sparse", "mlp_layer_types", NULL, CHOICE, .choices = "dense,sparse", .each = "layers",
            .otherwise = "layer > 0"),
    SETTING("dense_layers", NULL, "leading_dense_block_count", SIZE, .otherwise = "first(sparse)"),
    WITH(v3_settings),
    NEEDS("!any(layer > dense_layers && !sparse)", "unsupported mlp_layer_types: llama.cpp has the dense layers first"),
    {0},
};

static const ingot_tensor_rule attention[] = {
    WEIGHT("attn_q", "q_proj", "heads * head, width", .when = "!query_rank"),
    WITH(RULES(WEIGHT("attn_q_a", "q_a_proj", "query_rank, width"), NORM("attn_q_a_norm", "q_a_layernorm", "query_rank"),
               WEIGHT("attn_q_b", "q_b_proj", "heads * head, query_rank")),
         .when = "query_rank"),
    WEIGHT("attn_kv_a_mqa", "kv_a_proj_with_mqa", "latent_rank + rotary, width"),
    NORM("attn_kv_a_norm", "kv_a_layernorm", "latent_rank"),
    TENSOR(NULL, "kv_b_proj.weight", "heads * (unrotated + value_head), latent_rank",
           .ops = {RESHAPE("heads, unrotated + value_head, latent_rank")}, .axis = 1,
           .parts = RULES(PART("attn_k_b.weight", "unrotated", .ops = {TRANSPOSE}), PART("attn_v_b.weight", "value_head")),
           .when = "!has('blk.0.attn_kv_b.weight')"),
    WEIGHT("attn_kv_b", "kv_b_proj", "heads * (unrotated + value_head), latent_rank",
           .when = "has('blk.0.attn_kv_b.weight')"), /* Older files keep it whole. */
    WEIGHT("attn_output", "o_proj", "width, heads * value_head"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", attention), UNDER("mlp.", ingot_routed_mlp)),
    {0},
};

#define DEEPSEEK .name = "deepseek2", .prefix = "model.", .tensors = tensors, .rope = INGOT_ROPE_USUAL
#define HARMLESS "head_dim qk_head_dim ep_size seq_aux"

const ingot_family ingot_deepseek_families[] = {
    {DEEPSEEK, .classes = {"DeepseekV3ForCausalLM"}, .model_types = {"deepseek_v3", "kimi_k2"}, .when = "gating == 2",
     .defaults = "layers=61, context=4096, width=7168, ff=18432, heads=128, query_rank=1536, gating=2, experts=256, "
                 "experts_used=8, expert_ff=2048, shared_experts=1, routed_scaling_factor=2.5, groups=8, "
                 "groups_used=4, dense_layers=3, normalizes=1",
     .settings = v3_settings, .harmless = HARMLESS},
    {DEEPSEEK, .classes = {"DeepseekV2ForCausalLM"}, .model_types = {"deepseek_v2"}, .when = "gating == 1",
     .defaults = "layers=32, context=2048, width=4096, ff=11008, heads=32, query_rank=1536, gating=1, experts=64, "
                 "expert_ff=1407, shared_experts=2",
     .settings = v2_settings, .harmless = HARMLESS},
    {DEEPSEEK, .classes = {"Glm4MoeLiteForCausalLM"}, .model_types = {"glm4_moe_lite"},
     .defaults = "layers=47, context=202752, width=2048, ff=10240, heads=20, epsilon=1e-5, query_rank=768, "
                 "unrotated=192, value_head=256, gating=2, experts=64, experts_used=4, expert_ff=1536, "
                 "shared_experts=1, routed_scaling_factor=1.8, normalizes=1",
     .settings = glm_settings, .harmless = HARMLESS " first_k_dense_replace", .restored_as = "DeepseekV3ForCausalLM"},
    {0},
};
/* clang-format on */
