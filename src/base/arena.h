/* Many allocations that are freed together. Start from zero. */
#ifndef INGOT_BASE_ARENA_H
#define INGOT_BASE_ARENA_H

#include <stddef.h>

typedef struct {
    union ingot_arena_link *newest;
} ingot_arena;

/* Zero-filled. NULL only on failure, whatever the count. */
void *ingot_arena_allocate(ingot_arena *arena, size_t count, size_t item_size);
void ingot_arena_free(ingot_arena *arena);

#endif
