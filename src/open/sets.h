/* Models that span several files. Unless it says otherwise, a function fills a model that has no tensors or metadata.
 */
#ifndef INGOT_OPEN_SETS_H
#define INGOT_OPEN_SETS_H

#include "open/file.h"

/* ---- sets.c */

/* A new model of the file at `path`, or of the whole set that it belongs to. `like` gives the source and the options.
 * The caller closes `*out` whatever the result. */
ingot_status ingot_open_weights(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err);

/* ---- gguf_set.c */

/* Whether a GGUF says that it is one of several parts. */
bool ingot_is_gguf_part(const ingot_model *file);
/* The split set that the file at `path`, opened as `part`, belongs to. */
ingot_status ingot_open_gguf_set(const char *path, const ingot_model *part, ingot_model *set, ingot_error *err);

/* ---- index.c */

/* The safetensors or PyTorch shards that an index lists. */
ingot_status ingot_open_index(const char *path, ingot_model *set, ingot_error *err);
/* Whether it can be read, and none of them is there. */
bool ingot_index_is_stale(const ingot_source *source, const char *path);
/* Their names, each once, for the caller to free. A failure leaves `*out` empty. */
ingot_status ingot_index_files(const ingot_source *source, const char *path, ingot_name_list *out, ingot_error *err);

/* ---- shards.c */

/* Whether the file at `path` is a safetensors or PyTorch shard, by its name and its neighbours. If that is in doubt, it
 * is not, and `file` gets a warning. */
bool ingot_is_numbered_shard(const char *path, ingot_model *file);
/* The shards that are numbered like it: by their index if there is one, else by their names. */
ingot_status ingot_open_numbered_shards(const char *path, const ingot_model *shard, ingot_model *set, ingot_error *err);

/* ---- slices.c */

/* Whether the file at `path` is one of Meta's consolidated.NN.pth, each of which has a slice of every tensor. */
bool ingot_is_slice(const char *path, const ingot_model *file);
bool ingot_is_slice_name(const char *name);
ingot_status ingot_open_slices(const char *path, ingot_model *set, ingot_error *err);

#endif
