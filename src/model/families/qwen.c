/* Qwen2 and Qwen3, and the text models of Qwen2.5-VL and Qwen3-VL. */
#include "model/families/qwen.h"

/* clang-format off */
static const ingot_setting_rule qwen2_settings[] = {WITH(ingot_unwindowed_settings), HEADS_FILL_WIDTH, {0}};

const ingot_setting_rule ingot_qwen3_settings[] = {
    WITH(ingot_unwindowed_settings),
    FIXED("attention_bias", FLAG, "0"),
    {0},
};

const ingot_setting_rule ingot_deepstack_settings[] = {
    SETTING("deepstack", "top.vision_config.deepstack_visual_indexes", "n_deepstack_layers", LENGTH, .otherwise = "3"),
    {0},
};

static const ingot_tensor_rule qwen3_tensors[] = {
    WITH(ingot_outer_tensors),
    LAYERS("layers", WITH(ingot_pre_norms), UNDER("self_attn.", ingot_normed_attention),
           UNDER("mlp.", ingot_gated_mlp)),
    {0},
};

#define SIZES "layers=32, context=32768, width=4096, ff=22016, heads=32, " QWEN_WINDOW

/* With no picture the three parts of a position are equal, so a vision model's text goes back as a plain one. */
const ingot_family ingot_qwen_families[] = {
    {.name = "qwen2", .classes = {"Qwen2ForCausalLM"}, .model_types = {"qwen2"}, .prefix = "model.",
     .defaults = SIZES ", terse=1, qkv_bias=1", .settings = qwen2_settings, .tensors = ingot_llama_tensors,
     .rope = INGOT_ROPE_USUAL, .harmless = "use_mrope attention_bias"},
    {.name = "qwen3", .classes = {"Qwen3ForCausalLM"}, .model_types = {"qwen3"}, .prefix = "model.",
     .defaults = SIZES ", terse=1, head=128", .settings = ingot_qwen3_settings, .tensors = qwen3_tensors,
     .rope = INGOT_ROPE_USUAL},
    {.name = "qwen2vl", .classes = {"Qwen2_5_VLForConditionalGeneration", "Qwen2VLForConditionalGeneration"},
     .model_types = {"qwen2_5_vl", "qwen2_vl", "qwen2_5_vl_text"}, .prefix = "model.",
     .defaults = "layers=80, context=32768, width=8192, ff=29568, heads=64, kv_heads=8, epsilon=1e-5, theta=1e6, "
                 "qkv_bias=1, " QWEN_WINDOW,
     .settings = qwen2_settings, .tensors = ingot_llama_tensors, .rope = INGOT_ROPE_USUAL | INGOT_ROPE_SECTIONS,
     .default_sections = "16, 24, 24", .restored_as = "Qwen2ForCausalLM"},
    {.name = "qwen3vl", .classes = {"Qwen3VLForConditionalGeneration"}, .model_types = {"qwen3_vl", "qwen3_vl_text"},
     .prefix = "model.language_model.", .defaults = SIZES ", context=128000, head=128, theta=500000",
     .settings = SETTINGS(WITH(ingot_qwen3_settings), WITH(ingot_deepstack_settings)), .tensors = qwen3_tensors,
     .rope = INGOT_ROPE_USUAL | INGOT_ROPE_SECTIONS, .default_sections = "24, 20, 20",
     .restored_as = "Qwen3ForCausalLM"},
    {0},
};
/* clang-format on */
