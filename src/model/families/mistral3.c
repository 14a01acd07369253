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

static const ingot_setting_rule vision_settings[] = {
    SETTING("is_ministral", "model_type", NULL, CHOICE, .choices = "mistral|mistral3,ministral3", .otherwise = "0"),
    WITH(settings),
    {0},
};

#define MISTRAL3 .name = "mistral3", .prefix = "model.", .tensors = ingot_llama_tensors, \
                 .rope = INGOT_ROPE_USUAL | INGOT_ROPE_BETAS
#define VISION .classes = {"Mistral3ForConditionalGeneration"}, .model_types = {"mistral3"}, .settings = vision_settings
#define SIZES "pairs_rows=1, width=4096, ff=14336, heads=32, kv_heads=8, "
#define MINISTRAL_SIZES SIZES "layers=34, context=262144, head=128, epsilon=1e-5"
#define MINISTRAL_ROPE "{\"type\": \"yarn\", \"rope_theta\": 1e6, \"factor\": 16, \"mscale\": 1, \"mscale_all_dim\": 1, " \
                       "\"original_max_position_embeddings\": 16384, \"llama_4_scaling_beta\": 0.1}"

const ingot_family ingot_mistral3_families[] = {
    {MISTRAL3, .classes = {"Ministral3ForCausalLM"}, .model_types = {"ministral3"}, .defaults = MINISTRAL_SIZES,
     .settings = settings, .default_rope = MINISTRAL_ROPE, .has_default_ids = true},
    {MISTRAL3, VISION, .when = "is_ministral", .defaults = MINISTRAL_SIZES ", tied_above=1",
     .default_rope = MINISTRAL_ROPE},
    {MISTRAL3, VISION, .defaults = SIZES "layers=32, context=131072, window=4096, tied_above=1"},
    {0},
};
/* clang-format on */
