/* EXAONE 4. llama.cpp knows the model that has a window by its depth. */
#include "model/families/shared.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("usual_period", "sliding_window_pattern", NULL, LENGTH, .otherwise = "4"), /* It may be "LLLG". */
    SETTING("window", "sliding_window", "attention.sliding_window", SIZE, .otherwise = "0",
            .back = "layers == 64 ? 4096 : 0", .flags = INGOT_NULLABLE),
    WITH(ingot_windowed_settings),
    NEEDS("(window != 0) == (layers == 64) && (window != 0) == any(sliding)",
          "unsupported sliding_window: llama.cpp gives EXAONE 4 one if it has 64 layers, and otherwise none"),
    HEADS_FILL_WIDTH,
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_post_norms), UNDER("self_attn.", ingot_normed_attention),
           UNDER("mlp.", ingot_gated_mlp)),
    {0},
};

const ingot_family ingot_exaone_families[] = {
    {.name = "exaone4", .classes = {"Exaone4ForCausalLM"}, .model_types = {"exaone4"}, .prefix = "model.",
     .defaults = "layers=32, context=2048, width=4096, ff=16384, heads=32, kv_heads=32, epsilon=1e-5, window=4096, "
                 "window_is_optional=1",
     .settings = settings, .tensors = tensors, .rope = INGOT_ROPE_USUAL | INGOT_ROPE_LLAMA3},
    {0},
};
/* clang-format on */
