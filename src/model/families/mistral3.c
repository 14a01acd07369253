/* Ministral 3, and the vision model that wraps it or Mistral. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("original_context", "rope.original_max_position_embeddings", "rope.scaling.original_context_length", COUNT,
            .otherwise = "context"),
    WITH(ingot_kept_window_settings),
    SETTING("temperature_scale", "rope.llama_4_scaling_beta", "attention.temperature_scale", REAL, .otherwise = "0"),
    SETTING("mscale_all_dim", "rope.mscale_all_dim", "rope.scaling.yarn_log_multiplier", REAL, .otherwise = "0",
            .when = "mscale_all_dim"),
    SETTING("mscale", "rope.mscale", NULL, REAL, .otherwise = "0", .back = "1", .when = "mscale_all_dim"),
    DERIVED("assumed_mscale", "1"),
    {0},
};

const ingot_family ingot_mistral3_families[] = {
    {.name = "mistral3", .classes = {"Ministral3ForCausalLM"}, .model_types = {"ministral3"}, .prefix = "model.",
     .defaults = "pairs_rows=1, layers=34, context=262144, width=4096, ff=14336, heads=32, kv_heads=8, head=128, "
                 "epsilon=1e-5",
     .settings = settings, .tensors = ingot_llama_tensors, .rope = INGOT_ROPE_USUAL | INGOT_ROPE_BETAS,
     .default_rope = "{\"type\": \"yarn\", \"rope_theta\": 1e6, \"factor\": 16, \"mscale\": 1, \"mscale_all_dim\": 1, "
                     "\"original_max_position_embeddings\": 16384, \"llama_4_scaling_beta\": 0.1}",
     .has_default_padding = true},
    {.name = "llama", .classes = {"Mistral3ForConditionalGeneration"}, .model_types = {"mistral3"},
     .wrapped_type = "mistral", .defaults = "tied_above=1"},
    {0},
};
/* clang-format on */
