/* Quantized Hugging Face checkpoints, which store each module's weight as several tensors: its components. */
#ifndef INGOT_CHECKPOINT_CHECKPOINT_H
#define INGOT_CHECKPOINT_CHECKPOINT_H

#include "base/json.h"
#include "format/model.h"

#define INGOT_QUANTIZATION_KEY "quantization_config"

/* If the configuration in `folder` says that the model is quantized, puts each module's weight in place of its
 * components, and leaves the activation scales out. Errors name the module and the scheme. */
ingot_status ingot_checkpoint_decode(ingot_model *model, const ingot_source *folder, ingot_error *err);

/* Whether a file beside the weights, or a key of config.json, is there to describe their quantization. */
bool ingot_is_quantization_file(const char *name);
bool ingot_is_quantization_member(const ingot_json *key);

#endif
