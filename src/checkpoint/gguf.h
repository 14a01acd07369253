/* What a GGUF says of a tensor outside the tensor, where no reader of another container would look. */
#ifndef INGOT_CHECKPOINT_GGUF_H
#define INGOT_CHECKPOINT_GGUF_H

#include "format/model.h"

/* A model like this one, in which each X.weight has been multiplied by llama.cpp's X.scale, and each tensor has the
 * shape that ComfyUI recorded. `*out` is NULL if that changes nothing. With `is_for_transformers`, a scale that
 * transformers' model has as a parameter stays one. */
ingot_status ingot_gguf_resolve(const ingot_model *model, bool is_for_transformers, ingot_model **out,
                                ingot_error *err);

#endif
