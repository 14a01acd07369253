/* Choosing a model's family. */
#ifndef INGOT_MODEL_ARCHITECTURES_H
#define INGOT_MODEL_ARCHITECTURES_H

#include "model/config.h"

/* These open `config` with the family that they find, and leave its family NULL if there is none. It is closed whatever
 * the result. */

/* By a folder's class, or else by its model_type. `names` is indexed from `model` if there is a family. */
ingot_status ingot_find_folder_family(const ingot_model *model, const ingot_json *json, bool wants_projector,
                                      ingot_bare_names *names, ingot_config *config, ingot_error *err);
/* By a GGUF's architecture. */
void ingot_find_gguf_family(const ingot_model *model, ingot_config *config);

/* config.json's first class, or NULL. */
const char *ingot_class_of(const ingot_json *json);
bool ingot_is_known_class(const char *hf_class);
bool ingot_has_projector_family(const ingot_json *json);

#endif
