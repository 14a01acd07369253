/* llama.cpp's conventions for tensors: which are quantized, and what stands in for a type that does not fit. */
#ifndef INGOT_MODEL_WEIGHTS_H
#define INGOT_MODEL_WEIGHTS_H

#include "format/model.h"

#define INGOT_ARCHITECTURE_KEY "general.architecture"
#define INGOT_FILE_TYPE_KEY "general.file_type"
#define INGOT_QUANTIZATION_VERSION_KEY "general.quantization_version"

enum { INGOT_QUANTIZATION_VERSION = 2 };

/* Whether only a model with llama.cpp's names would have this one. */
bool ingot_is_llama_name(const char *name);

/* Whether llama.cpp quantizes this tensor. It computes with the others as F32. */
bool ingot_is_llama_weight(const ingot_tensor_info *info);

/* The type with blocks of 32 that replaces one with blocks of 256. False if there is none. */
bool ingot_narrow_block_type(ingot_dtype dtype, ingot_dtype *out);

/* The general.file_type of a model whose weights are all `dtype`. False if there is none. */
bool ingot_file_type_of(ingot_dtype dtype, uint32_t *out);

/* Whether the metadata names an architecture and gives its size, without which llama.cpp loads nothing. */
bool ingot_describes_architecture(const ingot_metadata *metadata);

#endif
