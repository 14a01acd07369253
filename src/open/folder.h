/* Model folders. One means what its own loader makes of it. */
#ifndef INGOT_OPEN_FOLDER_H
#define INGOT_OPEN_FOLDER_H

#include "format/model.h"

/* ---- folder.c */

/* As ingot_open_weights(), for the weights of the folder at `path`. */
ingot_status ingot_open_folder(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err);

/* ---- loaders.c, which goes by names alone */

typedef enum { INGOT_LOADER_TRANSFORMERS, INGOT_LOADER_DIFFUSERS, INGOT_LOADER_PEFT } ingot_loader;

/* The file that opens the weights, among a folder's, as `loader` would choose it or else as the others would. `*out` is
 * NULL if there is none. Fails if several are equally good. */
ingot_status ingot_choose_weights(const ingot_name_list *files, ingot_loader loader, const char **out,
                                  ingot_error *err);

/* Whether a loader looks for a file of just this name. */
bool ingot_is_usual_weights_name(const char *name);
bool ingot_is_index_name(const char *name);
/* The safetensors file that the loader of these weights looks for. It is static. */
const char *ingot_weights_name_for(const char *path);

#endif
