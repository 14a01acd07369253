/* Finding which scheme a model is in, from the configuration beside its weights or from the tensors themselves. */
#ifndef INGOT_CHECKPOINT_DETECT_H
#define INGOT_CHECKPOINT_DETECT_H

#include "checkpoint/scheme.h"

/* Start from zero. The caller frees the document, whatever the result of a call. */
typedef struct {
    const ingot_scheme *scheme; /* NULL if nothing names one. */
    const ingot_json *config;   /* NULL, or the quantization's settings within `document`. */
    ingot_json_document document;
} ingot_detection;

/* Finds the settings, and a scheme only if the name of their file gives one. */
ingot_status ingot_find_settings(const ingot_source *folder, ingot_detection *out, ingot_error *err);
/* Finds both. A scheme that is not known is an error. */
ingot_status ingot_detect_scheme(const ingot_model *model, const ingot_source *folder, ingot_detection *out,
                                 ingot_error *err);
/* NULL, or the scheme that the tensors' names suggest. */
const ingot_scheme *ingot_guess_scheme(const ingot_model *model);

/* NULL, or a setting under which even plain floats are not the weights that the model runs with. */
const char *ingot_setting_that_changes_floats(const ingot_json *config);

/* Whether it is the tensor by which ComfyUI marks a whole file. */
bool ingot_is_comfyui_marker(const ingot_entry *entry);

/* Adds, to a failure that is about the whole model, the first tensor that it spoils. */
ingot_status ingot_in_first_codes(const ingot_model *model, ingot_status status, ingot_error *err);

#endif
