/* GGUF, the container of llama.cpp. Versions 2 and 3 are read, in either byte order; little-endian 3 is written. */
#ifndef INGOT_FORMAT_GGUF_H
#define INGOT_FORMAT_GGUF_H

#include "format/container.h"

#define INGOT_GGUF_MAGIC "GGUF"
#define INGOT_GGUF_ALIGNMENT_KEY "general.alignment"
#define INGOT_GGUF_PART_NUMBER_KEY "split.no" /* From 0. */
#define INGOT_GGUF_PART_COUNT_KEY "split.count"
#define INGOT_GGUF_TOTAL_TENSORS_KEY "split.tensors.count"
/* Followed by a tensor's name: the shape, outermost first, that was folded to fit ggml's four dimensions. */
#define INGOT_GGUF_SHAPE_KEY_PREFIX "ingot.shape."

enum { INGOT_GGUF_DEFAULT_ALIGNMENT = 32, INGOT_GGML_MAX_NAME = 63, INGOT_GGML_MAX_RANK = 4 };

extern const ingot_container ingot_gguf;

ingot_status ingot_gguf_read(const ingot_input *input, ingot_model *model, ingot_error *err);
ingot_status ingot_gguf_lay_out(ingot_output *output, ingot_error *err);
uint64_t ingot_gguf_part_overhead(const ingot_output *output, bool is_first);
uint64_t ingot_gguf_tensor_overhead(const ingot_output *output, const ingot_tensor_info *info);
ingot_status ingot_gguf_check_change(const char *key, const ingot_value *value, ingot_error *err);
ingot_status ingot_gguf_rewrite(const ingot_buffer *file, const ingot_metadata *metadata, ingot_rewrite *out,
                                ingot_error *err);

/* Whether a key is about how the files are laid out, and not about the model. */
bool ingot_gguf_describes_files(const char *key);

/* Refuses to write a header that could not be read. */
ingot_status ingot_gguf_check_limits(size_t header_bytes, size_t key_count, ingot_error *err);

/* Appends every key with its type and value. */
void ingot_gguf_write_metadata(ingot_bytes *out, const ingot_metadata *metadata);

/* These warn of what the format allows and ggml cannot load. The first is for a tensor as it is stored. */
void ingot_ggml_check_tensor(const ingot_tensor_info *stored, ingot_notes *notes);
void ingot_ggml_check_metadata(const ingot_metadata *metadata, ingot_notes *notes);

#endif
