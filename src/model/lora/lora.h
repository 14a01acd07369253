/* What can be done with LoRA adapters: merging them into their base, and giving one llama.cpp's form. Both work from
 * headers. Errors name the adapter and its tensor. */
#ifndef INGOT_MODEL_LORA_LORA_H
#define INGOT_MODEL_LORA_LORA_H

#include "base/sha256.h"
#include "format/model.h"

enum { INGOT_MOST_ADAPTERS = 16 };

typedef struct {
    const ingot_model *file;
    double weight; /* What its sums are multiplied by. */
} ingot_lora;

/* A model that stands for `base` in all but the tensors that the adapters change, in turn, and the files of its folder
 * that go with those. Its tensors are worked out as they are read. It must be closed before the base, but may outlast
 * the adapters. Unless `hash` is NULL, it gets what tells this merge from another. */
ingot_status ingot_lora_merge(const ingot_model *base, const ingot_lora *adapters, size_t count, ingot_sha256 *hash,
                              ingot_model **out, ingot_error *err);

/* A merged tensor is F32, so that it is rounded only once. This is the type that it had in the base, if the tensor is
 * a merged one or a view of one, and that type is a plain float. Otherwise it is the tensor's own. */
ingot_dtype ingot_lora_base_dtype(const ingot_tensor *tensor);

/* The adapter as llama.cpp loads it, with its factors in memory. It may outlast both of the others. */
ingot_status ingot_lora_to_llama(const ingot_model *file, const ingot_model *base, ingot_model **out, ingot_error *err);

#endif
