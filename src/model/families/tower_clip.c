/* CLIP's tower and SigLIP's, as Gemma 3, SmolVLM and LLaVA have them. */
#include "model/families/towers.h"

/* clang-format off */
#define TOWER "vision_tower.(vision_model.|)"
#define SIGLIP_DEFAULTS "layers=12, ff=3072, image=224, epsilon=1e-6, activation=1, clip_colours=0"

static const ingot_setting_rule settings[] = {
    WITH(ingot_tower_settings),
    DERIVED("has_class_token", "0"),
    DERIVED("post_norm", "1"),
    MLP_IS_NOT_SQUARE,
    {0},
};

static const ingot_tensor_rule encoder[] = {
    TENSOR("v.class_embd", "embeddings.class_embedding", "width", .when = "has_class_token"),
    WEIGHT("v.patch_embd", "embeddings.patch_embedding", "width, 3, patch, patch"),
    TENSOR("v.patch_embd.bias", "embeddings.patch_embedding.bias", "width", .when = "!has_class_token"),
    /* llama.cpp puts the class token after the patches. */
    WEIGHT("v.position_embd", "embeddings.position_embedding", "side * side + has_class_token, width",
           .ops = {ROTATE("1", .when = "has_class_token")}),
    WEIGHT("v.pre_ln", "pre_layrnorm", "width", .when = "has_class_token", .bias = "has_class_token"),
    TOWER_LAYERS("encoder.layers",
        BIASED("ln1", "layer_norm1", "width"),
        BIASED("attn_q", "self_attn.q_proj", "width, width"),
        BIASED("attn_k", "self_attn.k_proj", "width, width"),
        BIASED("attn_v", "self_attn.v_proj", "width, width"),
        BIASED("attn_out", "self_attn.out_proj", "width, width"),
        BIASED("ln2", "layer_norm2", "width"),
        BIASED("ffn_up", "mlp.fc1", "ff, width"),
        BIASED("ffn_down", "mlp.fc2", "width, ff")),
    WEIGHT("v.post_ln", "post_layernorm", "width", .when = "post_norm", .bias = "post_norm"),
    {0},
};

static const ingot_setting_rule gemma3_settings[] = {
    PROJECTOR_TYPE("gemma3"),
    WITH(settings),
    SETTING("tokens", "top.mm_tokens_per_image", NULL, COUNT, .otherwise = "256"),
    SETTING("pool", NULL, "vision.projector.scale_factor", COUNT, .otherwise = "side / sqrt(tokens)"),
    NEEDS("pool >= 1 && pool == floor(pool)",
          "unsupported mm_tokens_per_image {tokens}: the picture's {side} by {side} patches do not pool to that many"),
    {0},
};

static const ingot_tensor_rule gemma3_tensors[] = {
    UNDER(TOWER, encoder),
    WEIGHT("mm.soft_emb_norm", "multi_modal_projector.mm_soft_emb_norm", "width", .ops = {ADD("1")}),
    TENSOR("mm.input_projection.weight", "multi_modal_projector.mm_input_projection_weight", "width, text_width"),
    {0},
};

static const ingot_setting_rule idefics3_settings[] = {
    PROJECTOR_TYPE("idefics3"),
    WITH(settings),
    SETTING("shuffle", "top.scale_factor", "vision.projector.scale_factor", COUNT, .otherwise = "2"),
    DERIVED("usual_longest_edge", "4 * 364"),
    NEEDS("side % shuffle == 0", "the scale_factor {shuffle} does not divide the picture's {side} patches a side"),
    {0},
};

static const ingot_tensor_rule idefics3_tensors[] = {
    UNDER("vision_model.", encoder),
    WEIGHT("mm.model.fc", "connector.modality_projection.proj", "text_width, width * shuffle * shuffle"),
    {0},
};

/* llama.cpp runs all layers but the last unless it is told otherwise, and drops one token if there is a class token. */
static const ingot_setting_rule llava_settings[] = {
    PROJECTOR_TYPE("mlp"),
    SETTING("is_siglip", VISION("model_type"), NULL, CHOICE, .choices = "clip_vision_model,siglip_vision_model",
            .otherwise = "0"),
    SETTING("keeps_first", "top.vision_feature_select_strategy", NULL, CHOICE, .choices = "default,full",
            .otherwise = "0", .only = "is_siglip"),
    WITH(settings),
    WITH(ingot_llava_settings),
    SETTING("feature_key", NULL, "vision.feature_layer", SIZE, .otherwise = "feature_layer", .flags = INGOT_ALWAYS_LIST,
            .when = "feature_layer != layers - 1"),
    NEEDS("feature_layer >= 0 && feature_layer <= layers",
          "vision_feature_layer {stated_feature_layer} is not among the tower's {layers} layers"),
    WARNS_UNLESS("is_siglip", "llama.cpp gives the text model the class token in place of a picture's first patch"),
    {0},
};

static const ingot_tensor_rule llava_tensors[] = {
    UNDER(TOWER, encoder),
    WEIGHT("mm.0", "multi_modal_projector.linear_1", "text_width, width", .bias = "projector_bias ? 1 : zeroed"),
    WEIGHT("mm.2", "multi_modal_projector.linear_2", "text_width, text_width", .bias = "projector_bias ? 1 : zeroed"),
    {0},
};

const ingot_family ingot_tower_clip_families[] = {
    {.name = "clip", .classes = {"Gemma3ForConditionalGeneration"}, .model_types = {"gemma3"},
     .defaults = SIGLIP_DEFAULTS ", width=768, heads=12, patch=16, text_width=2304",
     .settings = gemma3_settings, .tensors = gemma3_tensors, .claimed = "vision_tower.* multi_modal_projector.*",
     .ignored = "vision_tower.*head.*", .finish = ingot_tower_finish},
    {.name = "clip", .classes = {"SmolVLMForConditionalGeneration", "Idefics3ForConditionalGeneration"},
     .model_types = {"smolvlm", "idefics3"}, .prefix = "model.",
     .defaults = SIGLIP_DEFAULTS ", width=1152, heads=16, patch=32, text_width=4096",
     .settings = idefics3_settings, .tensors = idefics3_tensors, .claimed = "vision_model.* connector.*",
     .finish = ingot_tower_finish},
    {.name = "clip", .classes = {"LlavaForConditionalGeneration"}, .model_types = {"llava"},
     .defaults = "layers=12, width=768, ff=3072, heads=12, image=224, patch=is_siglip ? 16 : 32, text_width=4096, "
                 "epsilon=is_siglip ? 1e-6 : 1e-5, activation=is_siglip, clip_colours=!is_siglip, "
                 "has_class_token=!is_siglip, post_norm=unused, projector_bias=1, stated_feature_layer=-2",
     .settings = llava_settings, .tensors = llava_tensors, .claimed = "vision_tower.* multi_modal_projector.*",
     .ignored = "vision_tower.*head.*", .finish = ingot_tower_finish},
    {0},
};
/* clang-format on */
