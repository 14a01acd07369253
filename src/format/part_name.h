/* The names of a set's parts: STEM-00001-of-00003.EXTENSION. Others' sets may have numbers of any width, an underscore
 * or a dot before them, and more than one extension. New paths are NULL if memory runs out. */
#ifndef INGOT_FORMAT_PART_NAME_H
#define INGOT_FORMAT_PART_NAME_H

#include <stdbool.h>
#include <stddef.h>

enum { INGOT_MAX_PARTS = 65535 }; /* GGUF counts them in 16 bits. */

/* Part `number`, from 1, of the set that takes the place of `whole`, which is STEM.EXTENSION. */
char *ingot_part_path(const char *whole, size_t number, size_t count);

/* False if `path` is not named as a part. */
bool ingot_part_numbers(const char *path, size_t *number, size_t *count);

/* The rest are for a path that is. */

/* STEM.EXTENSION */
char *ingot_part_whole(const char *path);
/* Whether either of its numbers has a leading zero. */
bool ingot_part_is_padded(const char *path);
/* Another part's path. Its number is as wide as this one's if `is_padded`. */
char *ingot_part_sibling(const char *path, size_t number, bool is_padded);

#endif
