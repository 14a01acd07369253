/* Taking a family's tensors between transformers' names and layouts and llama.cpp's. Each call adds to `to` views of
 * the config's model. A tensor that is missing, stray or of the wrong shape is an error. */
#ifndef INGOT_MODEL_TENSOR_MAP_H
#define INGOT_MODEL_TENSOR_MAP_H

#include "model/config.h"

/* Patterns of the bare names of what a multimodal model has beside its text model. */
#define INGOT_TOWER_NAMES                                                                                      \
    "visual.* vision_tower.* vision_model.* multi_modal_projector.* connector.* audio_tower.* embed_vision.* " \
    "embed_audio.* image_newline"

ingot_status ingot_map_tensors(ingot_config *config, ingot_model *to, ingot_error *err);

/* tensor_map_back.c */
ingot_status ingot_map_tensors_back(ingot_config *config, ingot_model *to, ingot_error *err);

#endif
