/* llama.cpp's conventions for tensors: which are quantized, and what stands in for a type that does not fit. */
#ifndef INGOT_MODEL_RECIPE_WEIGHTS_H
#define INGOT_MODEL_RECIPE_WEIGHTS_H

#include "format/model.h"
#include "model/keys.h"

/* What a weight does. They are bits, so that a set of them is one number. */
typedef enum {
    INGOT_ROLE_OUTPUT = 1 << 0,
    INGOT_ROLE_EMBEDDING = 1 << 1,
    INGOT_ROLE_QUERY = 1 << 2,
    INGOT_ROLE_KEY = 1 << 3,
    INGOT_ROLE_VALUE = 1 << 4, /* Also when it is fused with the others. */
    INGOT_ROLE_ATTENTION_OUTPUT = 1 << 5,
    INGOT_ROLE_GATE = 1 << 6,
    INGOT_ROLE_UP = 1 << 7,
    INGOT_ROLE_DOWN = 1 << 8,
    INGOT_ROLE_OTHER = 1 << 9
} ingot_role;

enum { INGOT_ROLE_COUNT = 10 };

ingot_role ingot_role_of(const char *name);

/* For a name that is PREFIX, a number, a dot and more: sets `*number` and returns the rest. Otherwise NULL. */
const char *ingot_number_after(const char *name, const char *prefix, uint64_t *number);
static inline const char *ingot_layer_of(const char *name, uint64_t *layer) {
    return ingot_number_after(name, "blk.", layer);
}

/* llama.cpp's order: tensors outside the layers, then layer by layer, and by name within each. */
int ingot_compare_llama_names(const char *a, const char *b);

/* How many matrices a tensor stacks, such as experts: ggml's third dimension. */
static inline uint64_t ingot_matrix_count(const ingot_tensor_info *info) {
    return info->rank >= 3 ? info->shape[info->rank - 3] : 1;
}

/* Whether the metadata is that of a model, or a projector, that llama.cpp runs. */
bool ingot_is_for_llama(const ingot_metadata *metadata);

/* Whether only a model with llama.cpp's names would have this one. */
bool ingot_is_llama_name(const char *name);

/* Whether llama.cpp quantizes this tensor of a model with this metadata. It computes with the others as F32. */
bool ingot_is_llama_weight(const ingot_metadata *metadata, const ingot_tensor_info *info);

/* Whether this weight must be of a float type, since llama.cpp transposes it as it runs. */
bool ingot_takes_no_blocks(const char *name);

/* Whether the tensor is a stack of experts. */
bool ingot_is_expert_name(const char *name);

/* Whether every mix gives this weight Q8_0, because of its architecture. */
bool ingot_is_delicate(const ingot_metadata *metadata, const char *name);

/* The type with blocks of 32 that replaces one with blocks of 256. False if there is none. */
bool ingot_narrow_block_type(ingot_dtype dtype, ingot_dtype *out);

/* The general.file_type of a model whose weights are all `dtype`. False if there is none. */
bool ingot_file_type_of(ingot_dtype dtype, uint32_t *out);

#endif
