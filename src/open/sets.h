/* Models that span several files. Each function fills a model that has no tensors or metadata yet. */
#ifndef INGOT_OPEN_SETS_H
#define INGOT_OPEN_SETS_H

#include "open/file.h"

/* Whether a GGUF says that it is one of several parts. */
bool ingot_is_gguf_part(const ingot_model *file);
/* The split set that the file at `path`, opened as `part`, belongs to. */
ingot_status ingot_open_gguf_set(const char *path, const ingot_model *part, ingot_model *set, ingot_error *err);

/* The safetensors shards that an index lists. */
ingot_status ingot_open_index(const char *path, ingot_model *set, ingot_error *err);
/* The shards that are numbered like the one at `path`: by their index if there is one, else by their names. */
ingot_status ingot_open_numbered_shards(const char *path, ingot_model *set, ingot_error *err);

/* The file in a model folder that opens its weights. The caller frees `*out`. */
ingot_status ingot_find_weights(const ingot_source *source, const char *folder, char **out, ingot_error *err);

#endif
