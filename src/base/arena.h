/* Many allocations that are freed together. Start from zero. */
#ifndef INGOT_BASE_ARENA_H
#define INGOT_BASE_ARENA_H

#include <stddef.h>

typedef struct {
    union ingot_arena_link *newest;
    char *spare; /* What ingot_arena_copy() has left of its last block. */
    size_t spare_size;
} ingot_arena;

/* Zero-filled. NULL only on failure, whatever the count. */
void *ingot_arena_allocate(ingot_arena *arena, size_t count, size_t item_size);
/* A copy with a NUL after it, aligned for uint64_t. Small ones share blocks, which makes them cheap. */
void *ingot_arena_copy(ingot_arena *arena, const void *bytes, size_t size);
/* Moves all that `other` holds into `arena`. */
void ingot_arena_absorb(ingot_arena *arena, ingot_arena *other);
void ingot_arena_free(ingot_arena *arena);

#endif
