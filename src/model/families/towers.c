/* The settings of every vision tower, from config.json and from the image processor's file. */
#include "model/families/towers.h"

#include <math.h>

#include "base/settings.h"
#include "model/config.h"
#include "source/load.h"

/* clang-format off */
const ingot_setting_rule ingot_tower_settings[] = {
    SETTING("has_vision", NULL, "has_vision_encoder", FLAG, .otherwise = "1"),
    SETTING("layers", VISION("num_hidden_layers"), "vision.block_count", COUNT),
    SETTING("width", VISION("hidden_size"), "vision.embedding_length", COUNT),
    SETTING("ff", VISION("intermediate_size"), "vision.feed_forward_length", COUNT),
    SETTING("heads", VISION("num_attention_heads"), "vision.attention.head_count", COUNT),
    SETTING("patch", VISION("patch_size"), "vision.patch_size", COUNT),
    SETTING("image", VISION("image_size"), "vision.image_size", COUNT),
    SETTING("epsilon", VISION("layer_norm_eps"), "vision.attention.layer_norm_epsilon", NUMBER),
    SETTING("text_width", "hidden_size", "vision.projection_dim", COUNT),
    SETTING("activation", VISION("hidden_act"), NULL, CHOICE, .choices = "quick_gelu," ANY_GELU ",silu|swish"),
    SETTING("use_gelu", NULL, "use_gelu", FLAG, .otherwise = "1", .when = "activation == 1"),
    SETTING("use_silu", NULL, "use_silu", FLAG, .otherwise = "1", .when = "activation == 2"),
    SETTING("colours", VISION("num_channels") "|" VISION("in_channels"), NULL, COUNT, .only = "3"),
    DERIVED("head", "width / heads"),
    DERIVED("side", "floor(image / patch)"),
    DERIVED("clip_colours", "1"),
    NEEDS("width % heads == 0", "the tower's {heads} heads do not divide its hidden_size of {width}"),
    NEEDS("layers <= 512", "the tower's {layers} layers are past the limit of 512"),
    {0},
};

const ingot_setting_rule ingot_tower_rope_settings[] = {
    SETTING("theta", VISION("rope_parameters.rope_theta") "|" VISION("rope_theta"), NULL, NUMBER, .only = "10000"),
    SETTING("rope_type", VISION("rope_scaling.rope_type") "|" VISION("rope_scaling.type") "|"
            VISION("rope_parameters.rope_type"), NULL, CHOICE, .choices = "axial|default", .otherwise = "0"),
    {0},
};

const ingot_setting_rule ingot_llava_settings[] = {
    SETTING("projector_activation", "top.projector_hidden_act", NULL, CHOICE, .choices = ANY_GELU, .otherwise = "0"),
    SETTING("projector_bias", "top.multimodal_projector_bias", NULL, FLAG),
    SETTING("stated_feature_layer", "top.vision_feature_layer", NULL, REAL),
    /* How many layers run. */
    DERIVED("feature_layer", "stated_feature_layer < 0 ? layers + 1 + stated_feature_layer : stated_feature_layer"),
    {0},
};
/* clang-format on */

enum { COLOURS = 3 };

/* A list with a number for each colour, or one number for them all. Leaves `out` alone if the key is absent. */
static ingot_status read_colours(const ingot_json *processor, const char *key, double out[COLOURS], ingot_error *err) {
    const ingot_json *value = ingot_setting(processor, key);
    const bool is_list = ingot_json_is(value, INGOT_JSON_ARRAY) && value->length == COLOURS;
    for (size_t i = 0; value && i < COLOURS; i++) {
        if (ingot_json_double(is_list ? value + 1 + i : value, &out[i])) continue;
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "%s must be three numbers, not %s", key,
                          ingot_excerpt_of(value).text);
    }
    return INGOT_OK;
}

static ingot_status set_colours(ingot_metadata *metadata, const char *key, const double values[COLOURS], double unit,
                                ingot_error *err) {
    ingot_value items[COLOURS];
    for (size_t i = 0; i < COLOURS; i++) items[i] = (ingot_value){INGOT_VALUE_F32, .as.f = values[i] / unit};
    return ingot_metadata_set_array(metadata, key, INGOT_VALUE_F32, items, COLOURS, err);
}

/* llama.cpp always computes (byte / 255 - mean) / deviation, so any other scaling is folded into those two. */
static ingot_status add_normalization(ingot_config *config, const ingot_json *processor, ingot_metadata *metadata,
                                      ingot_error *err) {
    typedef struct {
        double mean[COLOURS], deviation[COLOURS];
    } colours;
    static const colours none = {{0, 0, 0}, {1, 1, 1}}, halves = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
                         clip = {{0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}};
    colours chosen = none;
    if (ingot_flag_or(processor, "do_normalize", true)) {
        chosen = ingot_config_holds(config, "clip_colours") ? clip : halves;
        INGOT_TRY(read_colours(processor, "image_mean", chosen.mean, err));
        INGOT_TRY(read_colours(processor, "image_std", chosen.deviation, err));
    }
    for (size_t i = 0; i < COLOURS; i++) {
        if (!isfinite(chosen.mean[i]) || !isnormal(chosen.deviation[i]))
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "image_mean and image_std must be finite, and image_std not 0");
    }
    double factor = 1.0 / UINT8_MAX;
    INGOT_TRY(ingot_optional_number(processor, "rescale_factor", &factor, err));
    const double unit = UINT8_MAX * (ingot_flag_or(processor, "do_rescale", true) ? factor : 1);
    INGOT_TRY(set_colours(metadata, "clip.vision.image_mean", chosen.mean, unit, err));
    return set_colours(metadata, "clip.vision.image_std", chosen.deviation, unit, err);
}

/* For a tower that sees a picture as tiles, after resizing it to this length. */
static ingot_status add_longest_edge(ingot_config *config, const ingot_json *processor, ingot_model *out,
                                     ingot_error *err) {
    uint64_t edge = (uint64_t)ingot_config_value(config, "usual_longest_edge");
    INGOT_TRY(ingot_optional_count(ingot_setting(processor, "size"), "longest_edge", &edge, err));
    if (!ingot_flag_or(processor, "do_image_splitting", true))
        ingot_warn(&out->notes, NULL, "llama.cpp ignores do_image_splitting, and always cuts a picture into tiles");
    return ingot_metadata_set_count(&out->metadata, "clip.vision.preproc_image_size", INGOT_VALUE_U32, edge, err);
}

static ingot_status add_processor_keys(ingot_config *config, const ingot_json *processor, ingot_model *out,
                                       ingot_error *err) {
    if (!processor) {
        return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                          "it is missing, and the projector needs it to normalize pictures; copy it from the model "
                          "that this one was tuned from");
    }
    if (ingot_flag_or(processor, "do_pan_and_scan", false))
        ingot_warn(&out->notes, NULL, "llama.cpp ignores do_pan_and_scan, and sees a picture only as a whole");
    INGOT_TRY(add_normalization(config, processor, &out->metadata, err));
    return ingot_config_rule(config, "usual_longest_edge") ? add_longest_edge(config, processor, out, err) : INGOT_OK;
}

/* As in transformers, settings inside the processor's file outrank the image processor's own. */
ingot_status ingot_tower_finish(ingot_config *config, ingot_model *out, ingot_error *err) {
    const ingot_source *folder = config->model->folder;
    const char *file = "processor_config.json";
    ingot_json_document json;
    INGOT_TRY(ingot_load_settings(folder, file, &json, err));
    const ingot_json *processor = ingot_setting(json.root, "image_processor");
    if (!ingot_json_is(processor, INGOT_JSON_OBJECT)) {
        ingot_json_free(&json);
        file = "preprocessor_config.json";
        INGOT_TRY(ingot_load_settings(folder, file, &json, err));
        processor = json.root;
    }
    const ingot_status status = add_processor_keys(config, processor, out, err);
    ingot_json_free(&json);
    return ingot_in_source(folder, file, status, err);
}
