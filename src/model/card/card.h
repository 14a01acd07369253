/* What a folder says about its model, as llama.cpp's general.* keys. All of them are optional. */
#ifndef INGOT_MODEL_CARD_H
#define INGOT_MODEL_CARD_H

#include "format/model.h"

/* Adds the keys of the model card, the name and the sampling settings to `model`, which has its tensors, sizes and
 * general.name. What cannot be read is left out, with a note. */
ingot_status ingot_card_to_llama(const ingot_source *folder, ingot_model *model, ingot_error *err);

#endif
