/* The names of a set's parts: STEM-00001-of-00003.EXTENSION. New paths are NULL if memory runs out. */
#ifndef INGOT_FORMAT_PART_NAME_H
#define INGOT_FORMAT_PART_NAME_H

#include <stdbool.h>
#include <stddef.h>

enum { INGOT_MAX_PARTS = 65535 }; /* GGUF counts them in 16 bits. */

/* Part `number`, from 1, of the set that takes the place of `whole`, which is STEM.EXTENSION. */
char *ingot_part_path(const char *whole, size_t number, size_t count);

/* False if `path` is not named as a part. */
bool ingot_part_numbers(const char *path, size_t *number, size_t *count);
/* STEM.EXTENSION, for a path that is. */
char *ingot_part_whole(const char *path);

#endif
