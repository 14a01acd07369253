/* What a model's name says by custom, as in SmolLM2-135M-Instruct. */
#ifndef INGOT_MODEL_CARD_NAME_H
#define INGOT_MODEL_CARD_NAME_H

#include "format/model.h"

/* Adds general.basename, finetune and version from general.name, and size_label from that or else from the tensors. */
ingot_status ingot_name_to_llama(ingot_model *model, ingot_error *err);

#endif
