/* Paths as text. Links are never resolved: in a Hugging Face cache, a file's siblings lie beside its link.
 * New paths are NULL if memory runs out, and the caller frees them. */
#ifndef INGOT_BASE_PATH_H
#define INGOT_BASE_PATH_H

#include <ingot/error.h>

/* What follows the last separator. */
const char *ingot_path_name(const char *path);
/* What comes before it: "." if there is none. */
char *ingot_path_folder(const char *path);
bool ingot_path_is_rooted(const char *path); /* It starts with a separator or, on Windows, a drive. */
bool ingot_path_is_top(const char *path);    /* That would give the same again. */
char *ingot_path_join(const char *folder, const char *name);
/* `name`, in the folder that holds `path`. */
char *ingot_path_beside(const char *path, const char *name);

bool ingot_path_has_extension(const char *path, const char *extension); /* In any letter case. */
bool ingot_path_exists(const char *path);                               /* A broken link counts. */
bool ingot_path_is_folder(const char *path);
bool ingot_path_means_folder(const char *path); /* It is one, or ends in a separator. */

/* For a name that a file gives to another file: refuses one that is empty, absolute or has a ".." step. */
ingot_status ingot_path_check_inside(const char *name, ingot_error *err);

#endif
