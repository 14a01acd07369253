/* Sampling settings, which transformers keeps in generation_config.json and llama.cpp under general.sampling. */
#ifndef INGOT_MODEL_CARD_SAMPLING_H
#define INGOT_MODEL_CARD_SAMPLING_H

#include "base/json.h"
#include "format/model.h"

#define INGOT_GENERATION_FILE "generation_config.json"

/* `settings` may be NULL. One that is not a fit number is left out, with a warning. */
ingot_status ingot_sampling_to_llama(const ingot_json *settings, ingot_model *model, ingot_error *err);
/* Appends members of a JSON object, each on a line and followed by a comma. */
void ingot_sampling_to_hf(const ingot_metadata *metadata, ingot_bytes *out);

#endif
