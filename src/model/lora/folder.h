/* The files beside a merged model's weights. */
#ifndef INGOT_MODEL_LORA_FOLDER_H
#define INGOT_MODEL_LORA_FOLDER_H

#include "base/json.h"
#include "model/lora/lora.h"

typedef struct {
    uint64_t vocabulary; /* 0 if it is as it was. */
    bool unties;
} ingot_lora_folder_changes;

/* Gives the model a folder that is the base's, but with the changes in its `config`, and with the tokenizer of the last
 * adapter that has one. A fine-tune's added tokens and chat template are only there. */
ingot_status ingot_lora_update_folder(ingot_model *merged, const ingot_json *config,
                                      const ingot_lora_folder_changes *changes, const ingot_lora *adapters,
                                      size_t count, ingot_error *err);

#endif
