/* Model folders. One means what its own loader makes of it. */
#ifndef INGOT_OPEN_FOLDER_H
#define INGOT_OPEN_FOLDER_H

#include "base/json.h"
#include "format/model.h"

/* ---- folder.c */

/* As ingot_open_weights(), for the weights of the folder at `path`. */
ingot_status ingot_open_folder(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err);
/* The same for a folder that holds its weights itself, and not in a subfolder. */
ingot_status ingot_open_inner_folder(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err);

/* ---- pipeline.c. Each takes the contents of its file, which may be NULL. `*out` is NULL, and stays so unless the
 * folder `outer` has its weights in subfolders. */

#define INGOT_PIPELINE_FILE "model_index.json"
#define INGOT_MODULES_FILE "modules.json"

ingot_status ingot_open_pipeline(const ingot_model *like, const ingot_source *outer, const ingot_json *index,
                                 ingot_model **out, ingot_error *err);
ingot_status ingot_open_first_module(const ingot_model *like, const ingot_source *outer, const ingot_json *modules,
                                     ingot_model **out, ingot_error *err);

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
