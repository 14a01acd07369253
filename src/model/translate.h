/* A model as transformers has it, seen as llama.cpp has it, and the reverse.
 *
 * The new model is made of views, and must be closed before the old one. With nothing to translate it is NULL. */
#ifndef INGOT_MODEL_TRANSLATE_H
#define INGOT_MODEL_TRANSLATE_H

#include "format/model.h"

typedef struct {
    const char *pre_tokenizer; /* NULL to tell it from the tokenizer's structure. */
    ingot_notes *notes;        /* Told of a folder that is left as it is. */
} ingot_translation;

bool ingot_has_llama_names(const ingot_model *model);

/* Whether a translation failed for the kind of model, and not for a file that is damaged or cannot be read. */
static inline bool ingot_is_misfit(ingot_status status) {
    return status == INGOT_ERR_UNSUPPORTED || status == INGOT_ERR_NOT_FOUND || status == INGOT_ERR_SHAPE_MISMATCH;
}

/* For a folder whose config.json names a supported architecture. With `how` NULL, it gives only tensors and sizes.
 * Otherwise it gives all that llama.cpp needs, and a language model of another architecture is an error. */
ingot_status ingot_translate_to_llama(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                      ingot_error *err);

/* The vision tower of such a folder, as llama.cpp's projector. One that is not supported is an error. */
ingot_status ingot_translate_projector(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                       ingot_error *err);
/* Whether the model has a tower of a kind that is supported. */
bool ingot_has_projector(const ingot_model *model);

/* For a model with llama.cpp's names. An architecture that is not supported is an error. */
ingot_status ingot_translate_to_hf(const ingot_model *model, ingot_model **out, ingot_error *err);
/* The config.json that goes with that, for weights of `dtype`. */
ingot_status ingot_translate_config(const ingot_model *model, ingot_dtype dtype, ingot_bytes *out, ingot_error *err);

#endif
