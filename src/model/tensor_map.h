/* Taking an architecture's tensors between transformers' names and layouts and llama.cpp's. */
#ifndef INGOT_MODEL_TENSOR_MAP_H
#define INGOT_MODEL_TENSOR_MAP_H

#include "model/config.h"

typedef enum { INGOT_TO_LLAMA, INGOT_TO_HF } ingot_direction;

/* Adds to `to` a view of each tensor of `from`. One that is missing, stray or of the wrong shape is an error. */
ingot_status ingot_map_tensors(const ingot_config *config, ingot_direction direction, const ingot_model *from,
                               ingot_model *to, ingot_error *err);

#endif
