/* SmolLM3: Llama, with no rope in every fourth layer. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    WITH(ingot_unwindowed_settings),
    SETTING("rope_period", "no_rope_layer_interval", NULL, COUNT, .otherwise = "4", .flags = INGOT_ONLY_READ),
    FIXED("no_rope_layers", FLAG, "(layer + 1) % 4 != 0", .each = "layers",
          .otherwise = "(layer + 1) % rope_period != 0"),
    FIXED("attention_bias", FLAG, "0"),
    SETTING("stated_mlp_bias", "mlp_bias", NULL, FLAG, .only = "0"),
    {0},
};

const ingot_family ingot_smollm3_families[] = {
    {.name = "smollm3", .classes = {"SmolLM3ForCausalLM"}, .model_types = {"smollm3"}, .prefix = "model.",
     .defaults = "pairs_rows=1, layers=36, context=32768, width=2048, ff=11008, heads=16, kv_heads=4, theta=2e6, "
                 "tied=1, uses_window=0",
     .settings = settings, .tensors = ingot_llama_tensors, .rope = INGOT_ROPE_USUAL, .has_default_ids = true},
    {0},
};
/* clang-format on */
