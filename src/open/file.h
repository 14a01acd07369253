/* Opening one file, whatever set it belongs to. Errors name the file. */
#ifndef INGOT_OPEN_FILE_H
#define INGOT_OPEN_FILE_H

#include "format/container.h"

/* Reads the file at `path` into an empty model, by its content. With `is_json`, a JSON file is no error: that is set,
 * and the model has the file as an input and nothing else. */
ingot_status ingot_open_file(const char *path, ingot_model *model, bool *is_json, ingot_error *err);

/* A new model of one part of a set, which must be in the set's container. `listed_by` is the file that led to it. */
ingot_status ingot_open_part(const ingot_source *source, const char *path, const ingot_container *container,
                             const char *listed_by, ingot_model **out, ingot_error *err);

/* Moves a part's tensors to the set. The first gives the set its metadata; the others must be from the same plan. */
ingot_status ingot_join_part(ingot_model *set, ingot_model *part, bool is_first, ingot_error *err);

#endif
