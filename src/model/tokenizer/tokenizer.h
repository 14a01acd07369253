/* From a Hugging Face folder's tokenizer to llama.cpp's keys. */
#ifndef INGOT_MODEL_TOKENIZER_H
#define INGOT_MODEL_TOKENIZER_H

#include "model/config.h"

/* Adds keys and notes to `model`. `json` is the folder's config.json. `pre_tokenizer` may be NULL. */
ingot_status ingot_tokenizer_to_llama(const ingot_source *folder, const ingot_config *config, const ingot_json *json,
                                      const char *pre_tokenizer, ingot_model *model, ingot_error *err);

#endif
