/* llama.cpp's metadata keys. Those of a model's sizes follow the name of its architecture: "llama.block_count". */
#ifndef INGOT_MODEL_KEYS_H
#define INGOT_MODEL_KEYS_H

#include "format/metadata.h"

#define INGOT_ARCHITECTURE_KEY "general.architecture"
#define INGOT_FILE_TYPE_KEY "general.file_type"
#define INGOT_QUANTIZATION_VERSION_KEY "general.quantization_version"

#define INGOT_BLOCK_COUNT_KEY "block_count"
#define INGOT_HEAD_COUNT_KEY "attention.head_count"
#define INGOT_KV_HEAD_COUNT_KEY "attention.head_count_kv"
#define INGOT_EXPERT_COUNT_KEY "expert_count"

enum { INGOT_QUANTIZATION_VERSION = 2 };

typedef struct {
    char text[160];
} ingot_key;

/* `suffix`, after the architecture that the metadata names. */
ingot_key ingot_architecture_key(const ingot_metadata *metadata, const char *suffix);

/* Whether the architecture is among the words (base/words.h). */
bool ingot_architecture_is(const ingot_metadata *metadata, const char *words);

/* The count under an architecture's key, or `otherwise`. Of one that is given layer by layer, the first. */
uint64_t ingot_architecture_count(const ingot_metadata *metadata, const char *suffix, uint64_t otherwise);
/* The same for a float. */
double ingot_architecture_float(const ingot_metadata *metadata, const char *suffix, double otherwise);

/* These set an architecture's key to a u32 and an f32: llama.cpp loads no other width. */
ingot_status ingot_architecture_set_count(ingot_metadata *metadata, const char *suffix, uint64_t count,
                                          ingot_error *err);
ingot_status ingot_architecture_set_float(ingot_metadata *metadata, const char *suffix, double value, ingot_error *err);

/* Whether the metadata names an architecture and gives its size, without which llama.cpp loads nothing. */
bool ingot_describes_architecture(const ingot_metadata *metadata);

#endif
