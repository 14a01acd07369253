/* A vision model's tower, as the projector file that llama.cpp loads beside the text model. */
#ifndef INGOT_MODEL_PROJECTOR_H
#define INGOT_MODEL_PROJECTOR_H

#include "model/translate.h"

bool ingot_has_projector(const ingot_model *model);

/* Views of the tower's tensors, with their keys. `*out` is NULL if the model has no tower, and one that is not
 * supported is an error. */
ingot_status ingot_translate_projector(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                       ingot_error *err);

#endif
