/* The towers of Qwen2.5-VL, and of Qwen3-VL and Qwen3.5. */
#include <stdio.h>

#include "model/config.h"
#include "model/families/towers.h"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    SETTING("layers", VISION("num_hidden_layers") "|" VISION("depth"), "vision.block_count", COUNT),
    SETTING("heads", VISION("num_attention_heads") "|" VISION("num_heads"), "vision.attention.head_count", COUNT),
    SETTING("epsilon", NULL, "vision.attention.layer_norm_epsilon", NUMBER, .otherwise = "1e-6"),
    SETTING("image", NULL, "vision.image_size", COUNT),
    SETTING("out_width", VISION("out_hidden_size"), NULL, COUNT, .otherwise = "3584"),
    SETTING("text_width", "hidden_size", "vision.projection_dim", COUNT, .otherwise = "out_width"),
    SETTING("merge", VISION("spatial_merge_size"), "vision.spatial_merge_size", COUNT, .only = "2"),
    SETTING("frames", VISION("temporal_patch_size"), NULL, COUNT, .only = "2"),
    WITH(ingot_tower_settings),
    WITH(ingot_tower_rope_settings),
    {0},
};

/* A picture is two equal frames, and llama.cpp has a kernel for each. */
#define FRAME(gguf_) PART(gguf_, "1", .ops = {RESHAPE("width, 3, patch, patch")})
#define PATCH_KERNEL \
    TENSOR("v.patch_embd.weight", "visual.patch_embed.proj.weight", "width, 3, 2, patch, patch", .axis = 2, \
           .parts = RULES(FRAME("v.patch_embd.weight"), FRAME("v.patch_embd.weight.1")))

static const ingot_setting_rule qwen25_settings[] = {
    PROJECTOR_TYPE("qwen2.5vl_merger"),
    WITH(settings),
    SETTING("window", VISION("window_size"), NULL, COUNT, .only = "112"),
    SETTING("full_layers", VISION("fullatt_block_indexes"), NULL, LENGTH, .otherwise = "4"),
    SETTING("full_layer", VISION("fullatt_block_indexes"), NULL, SIZE, .each = "full_layers", .otherwise = "8 * layer + 7"),
    SETTING("period", NULL, "vision.n_wa_pattern", COUNT, .otherwise = "full_layers ? full_layer[0] + 1 : layers + 1"),
    NEEDS("full_layers >= floor(layers / period) && !any(layer < full_layers && full_layer != (layer + 1) * period - 1)",
          "unsupported fullatt_block_indexes: llama.cpp attends in full at the end of every {period} layers, and only there"),
    MLP_IS_NOT_SQUARE,
    {0},
};

static const ingot_tensor_rule qwen25_tensors[] = {
    PATCH_KERNEL,
    TOWER_LAYERS("visual.blocks",
        WEIGHT("ln1", "norm1", "width"),
        BIASED("attn_qkv", "attn.qkv", "3 * width, width",
               .parts = RULES(PART("attn_q.weight", "width"), PART("attn_k.weight", "width"), PART("attn_v.weight", "width"))),
        BIASED("attn_out", "attn.proj", "width, width"),
        WEIGHT("ln2", "norm2", "width"),
        BIASED("ffn_gate", "mlp.gate_proj", "ff, width"),
        BIASED("ffn_up", "mlp.up_proj", "ff, width"),
        BIASED("ffn_down", "mlp.down_proj", "width, ff")),
    WEIGHT("v.post_ln", "visual.merger.ln_q", "width"),
    BIASED("mm.0", "visual.merger.mlp.0", "4 * width, 4 * width"),
    BIASED("mm.2", "visual.merger.mlp.2", "text_width, 4 * width"),
    {0},
};

/* A deepstack merger projects what one layer gives, for an early layer of the text model. */
static const ingot_setting_rule qwen3_settings[] = {
    PROJECTOR_TYPE("qwen3vl_merger"),
    WITH(settings),
    SETTING("positions", VISION("num_position_embeddings"), NULL, COUNT, .otherwise = "2304"),
    SETTING("deepstacks", VISION("deepstack_visual_indexes"), NULL, LENGTH, .otherwise = "3"),
    SETTING("deepstack_layer", VISION("deepstack_visual_indexes"), NULL, SIZE, .each = "deepstacks",
            .otherwise = "8 * layer + 8"),
    NEEDS("sqrt(positions) == floor(sqrt(positions))", "num_position_embeddings is {positions}, which is not a square"),
    NEEDS("deepstacks <= layers && !any(layer < deepstacks && deepstack_layer >= layers)",
          "deepstack_visual_indexes names a layer past the tower's {layers}"),
    {0},
};

/* transformers ignores its deepstack_visual_indexes. */
static const ingot_setting_rule qwen35_settings[] = {DERIVED("deepstacks", "0"), WITH(qwen3_settings), {0}};

static const ingot_tensor_rule qwen3_tensors[] = {
    PATCH_KERNEL,
    TENSOR("v.patch_embd.bias", "visual.patch_embed.proj.bias", "width"),
    WEIGHT("v.position_embd", "visual.pos_embed", "positions, width"),
    TOWER_LAYERS("visual.blocks",
        BIASED("ln1", "norm1", "width"),
        BIASED("attn_qkv", "attn.qkv", "3 * width, width"),
        BIASED("attn_out", "attn.proj", "width, width"),
        BIASED("ln2", "norm2", "width"),
        BIASED("ffn_up", "mlp.linear_fc1", "ff, width"),
        BIASED("ffn_down", "mlp.linear_fc2", "width, ff")),
    {.gguf = "v.deepstack.{deepstack_layer}.", .hf = "visual.deepstack_merger_list.{layer}.", .each = "deepstacks",
     .rules = RULES(BIASED("norm", "norm", "4 * width"),
                    BIASED("fc1", "linear_fc1", "4 * width, 4 * width"),
                    BIASED("fc2", "linear_fc2", "text_width, 4 * width"))},
    BIASED("v.post_ln", "visual.merger.norm", "width"),
    BIASED("mm.0", "visual.merger.linear_fc1", "4 * width, 4 * width"),
    BIASED("mm.2", "visual.merger.linear_fc2", "text_width, 4 * width"),
    {0},
};
/* clang-format on */

static ingot_status mark_deepstack_layers(ingot_config *config, ingot_model *out, ingot_error *err) {
    ingot_value marks[INGOT_MOST_LAYERS];
    const size_t layers = (size_t)ingot_config_value(config, "layers");
    for (size_t layer = 0; layer < layers; layer++) {
        ingot_name name;
        snprintf(name.text, sizeof name.text, "v.deepstack.%zu.norm.weight", layer);
        marks[layer] = (ingot_value){INGOT_VALUE_BOOL, .as.b = ingot_model_find(out, name.text, NULL)};
    }
    INGOT_TRY(ingot_metadata_set_array(&out->metadata, "clip.vision.is_deepstack_layers", INGOT_VALUE_BOOL, marks,
                                       layers, err));
    return ingot_tower_finish(config, out, err);
}

/* clang-format off */
#define QWEN3_DEFAULTS "layers=27, width=1152, ff=4304, heads=16, patch=16, activation=1, image=patch * sqrt(positions)"

const ingot_family ingot_tower_qwen_families[] = {
    {.name = "clip", .classes = {"Qwen2_5_VLForConditionalGeneration"}, .model_types = {"qwen2_5_vl"},
     .defaults = "layers=32, width=3584, ff=3420, heads=16, patch=14, activation=2, image=560",
     .settings = qwen25_settings, .tensors = qwen25_tensors, .claimed = "visual.*", .finish = ingot_tower_finish},
    {.name = "clip", .classes = {"Qwen3VLForConditionalGeneration", "Qwen3VLMoeForConditionalGeneration"},
     .model_types = {"qwen3_vl", "qwen3_vl_moe"}, .prefix = "model.", .defaults = QWEN3_DEFAULTS,
     .settings = qwen3_settings, .tensors = qwen3_tensors, .claimed = "visual.*", .finish = mark_deepstack_layers},
    {.name = "clip", .classes = {"Qwen3_5ForConditionalGeneration", "Qwen3_5MoeForConditionalGeneration"},
     .model_types = {"qwen3_5", "qwen3_5_moe"}, .prefix = "model.", .defaults = QWEN3_DEFAULTS,
     .settings = qwen35_settings, .tensors = qwen3_tensors, .claimed = "visual.*", .finish = mark_deepstack_layers},
    {0},
};
/* clang-format on */
