/* Opening one file, whatever set it belongs to. Errors name the file. */
#ifndef INGOT_OPEN_FILE_H
#define INGOT_OPEN_FILE_H

#include "format/container.h"

/* An empty model with the source and the options of another. */
ingot_status ingot_start_model(const ingot_model *like, ingot_model **out, ingot_error *err);

/* The folder that holds `path`. */
ingot_status ingot_folder_of(const ingot_source *source, const char *path, ingot_source **out, ingot_error *err);

/* Whether Hugging Face's loaders read this container, which may be NULL, and so whether an index may list it. */
bool ingot_has_hf_shards(const ingot_container *container);

/* Reads the file at `path` into an empty model, by its content. With `is_json`, a JSON file is no error: that is set,
 * and the model has the file as an input and nothing else. */
ingot_status ingot_open_file(const char *path, ingot_model *model, bool *is_json, ingot_error *err);

/* Fails, with the remedy, if the name is that of a piece of a file that was cut up, or of an unfinished download. */
ingot_status ingot_check_whole_name(const char *name, ingot_status status, ingot_error *err);

/* A new model of one part of a set. It must be in the set's container, or if that is NULL, in one that an index may
 * list. `listed_by` is the file that led to it. */
ingot_status ingot_open_part(const ingot_model *set, const char *path, const char *listed_by, ingot_model **out,
                             ingot_error *err);

/* Moves a part's tensors to the set. The first gives the set its container and metadata; the others must be from the
 * same plan. */
ingot_status ingot_join_part(ingot_model *set, ingot_model *part, bool is_first, ingot_error *err);
/* As ingot_join_part(), for Hugging Face's shards, where keys that only a later one has are the model's too. */
ingot_status ingot_join_shard(ingot_model *set, ingot_model *shard, bool is_first, ingot_error *err);

/* The path of part `number` of the set that the part at `path` belongs to, or NULL if memory runs out. */
char *ingot_find_sibling(const ingot_source *source, const char *path, size_t number);

#endif
