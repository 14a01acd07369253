/* Finding which scheme a model is in, from the configuration beside its weights. */
#ifndef INGOT_CHECKPOINT_DETECT_H
#define INGOT_CHECKPOINT_DETECT_H

#include "checkpoint/scheme.h"

typedef struct {
    const ingot_scheme *scheme; /* NULL if the model is not quantized. */
    const ingot_json *config;   /* Within `document`. */
    ingot_json_document document;
} ingot_detection;

/* A scheme that is not known is an error. The caller frees the document, whatever the result. */
ingot_status ingot_detect_scheme(const ingot_model *model, const ingot_source *folder, ingot_detection *out,
                                 ingot_error *err);

/* The first tensor whose name ends so, or NULL. */
const ingot_entry *ingot_find_suffix(const ingot_model *model, const char *suffix);

/* Adds, to a failure that is about the whole model, the first tensor that it spoils. */
ingot_status ingot_in_first_codes(const ingot_model *model, ingot_status status, ingot_error *err);

#endif
