/* Pixtral's tower, as Mistral 3 has it, and as Pixtral itself does under LLaVA's class. */
#include <string.h>

#include "model/config.h"
#include "model/families/towers.h"
#include "model/keys.h"
#include "model/tokenizer/tokenizer.h"

#define BREAK_TOKEN "[IMG_BREAK]"

/* clang-format off */
static const ingot_setting_rule settings[] = {
    PROJECTOR_TYPE("pixtral"),
    SETTING("epsilon", NULL, "vision.attention.layer_norm_epsilon", NUMBER, .otherwise = "1e-5"),
    WITH(ingot_tower_settings),
    WITH(ingot_tower_rope_settings),
    WITH(ingot_llava_settings),
    DERIVED("pairs_rows", "1"),
    NEEDS("feature_layer == layers",
          "unsupported vision_feature_layer {stated_feature_layer}: llama.cpp runs all of this tower's layers"),
    {0},
};

static const ingot_setting_rule mistral3_settings[] = {
    SETTING("tower", VISION("model_type"), NULL, CHOICE, .choices = "pixtral", .otherwise = "0"),
    WITH(settings),
    SETTING("merge", "top.spatial_merge_size", "vision.spatial_merge_size", COUNT, .otherwise = "2"),
    SETTING("merge_epsilon", "rms_norm_eps", NULL, NUMBER, .otherwise = "epsilon"),
    WARNS_UNLESS("merge_epsilon <= 1e-4", "llama.cpp norms the tower's output with 1e-5, and not rms_norm_eps"),
    {0},
};

static const ingot_setting_rule pixtral_settings[] = {
    SETTING("tower", VISION("model_type"), NULL, CHOICE, .choices = "clip_vision_model,pixtral", .otherwise = "0"),
    SETTING("keeps_first", "top.vision_feature_select_strategy", NULL, CHOICE, .choices = "default,full",
            .otherwise = "0", .only = "1"),
    WITH(settings),
    DERIVED("merge", "0"),
    {0},
};

static const ingot_tensor_rule tensors[] = {
    WEIGHT("v.patch_embd", "vision_tower.patch_conv", "width, 3, patch, patch"),
    WEIGHT("v.pre_ln", "vision_tower.ln_pre", "width"),
    TOWER_LAYERS("vision_tower.transformer.layers",
        WEIGHT("ln1", "attention_norm", "width"),
        WEIGHT("attn_q", "attention.q_proj", "width, width", .ops = {PAIR_ROWS("heads")}),
        WEIGHT("attn_k", "attention.k_proj", "width, width", .ops = {PAIR_ROWS("heads")}),
        WEIGHT("attn_v", "attention.v_proj", "width, width"),
        WEIGHT("attn_out", "attention.o_proj", "width, width"),
        WEIGHT("ln2", "ffn_norm", "width"),
        WEIGHT("ffn_gate", "feed_forward.gate_proj", "ff, width"),
        WEIGHT("ffn_up", "feed_forward.up_proj", "ff, width"),
        WEIGHT("ffn_down", "feed_forward.down_proj", "width, ff")),
    WEIGHT("mm.input_norm", "multi_modal_projector.norm", "width", .when = "merge > 0"),
    WEIGHT("mm.patch_merger", "multi_modal_projector.patch_merger.merging_layer", "width, width * merge * merge",
           .when = "merge > 0"),
    WEIGHT("mm.1", "multi_modal_projector.linear_1", "text_width, width", .bias = "projector_bias"),
    WEIGHT("mm.2", "multi_modal_projector.linear_2", "text_width, text_width", .bias = "projector_bias"),
    {0},
};
/* clang-format on */

/* The vocabulary is read as for the text model. How it cuts words does not matter here. */
static ingot_status find_break_token(const ingot_config *config, uint64_t rows, uint64_t *id, ingot_error *err) {
    const ingot_source *folder = config->model->folder;
    ingot_model *keys;
    INGOT_TRY(ingot_model_create(&keys, err));
    ingot_status status = ingot_metadata_set_string(&keys->metadata, INGOT_ARCHITECTURE_KEY, "llama", err);
    if (status == INGOT_OK) status = ingot_tokenizer_to_llama(folder, config->top, rows, "default", keys, err);
    if (status == INGOT_OK && !(ingot_token_id(&keys->metadata, BREAK_TOKEN, id) && *id < rows)) {
        status =
            ingot_fail(err, INGOT_ERR_NOT_FOUND, "its tokenizer lacks " BREAK_TOKEN ", which ends a picture's lines");
        ingot_in_file(config->model->path, status, err);
    }
    ingot_model_close(keys);
    return status;
}

/* The projector, and not the text model, puts that token's embedding between the lines of a picture. */
static ingot_status add_break_embedding(ingot_config *config, ingot_model *out, ingot_error *err) {
    static const char name[] = "v.token_embd.img_break";
    const ingot_entry *table = ingot_bare_names_find(config->names, "(embed_tokens|lm_head).weight");
    const uint64_t width = (uint64_t)ingot_config_value(config, "text_width");
    if (!table || table->info.rank != 2 || table->info.shape[1] != width) {
        const ingot_status status =
            ingot_fail(err, INGOT_ERR_NOT_FOUND, "the projector needs the text model's embed_tokens");
        return ingot_in_file(config->model->path, status, err);
    }
    uint64_t id;
    INGOT_TRY(find_break_token(config, table->info.shape[0], &id, err));
    ingot_tensor *embeddings, *row, *vector;
    INGOT_TRY(ingot_entry_tensor(table, &embeddings, err));
    INGOT_TRY(ingot_tensor_slice(embeddings, 0, id, 1, 1, &row, err));
    const ingot_status status = ingot_tensor_reshape(row, &width, 1, &vector, err);
    ingot_tensor_release(row);
    INGOT_TRY(status);
    INGOT_TRY(ingot_model_adopt(out, name, strlen(name), vector, table->file, err));
    return ingot_tower_finish(config, out, err);
}

/* clang-format off */
#define DEFAULTS "layers=24, width=1024, ff=4096, heads=16, patch=16, image=1024, activation=1, text_width=4096, "

const ingot_family ingot_tower_pixtral_families[] = {
    {.name = "clip", .classes = {"Mistral3ForConditionalGeneration"}, .model_types = {"mistral3"},
     .defaults = DEFAULTS "projector_bias=0, stated_feature_layer=-1",
     .settings = mistral3_settings, .tensors = tensors, .claimed = "vision_tower.* multi_modal_projector.*",
     .finish = add_break_embedding},
    {.name = "clip", .classes = {"LlavaForConditionalGeneration"}, .model_types = {"llava"}, .when = "tower == 1",
     .defaults = DEFAULTS "projector_bias=1, stated_feature_layer=-2",
     .settings = pixtral_settings, .tensors = tensors, .claimed = "vision_tower.* multi_modal_projector.*",
     .finish = add_break_embedding},
    {0},
};
/* clang-format on */
