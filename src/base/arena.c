#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

union ingot_arena_link {
    union ingot_arena_link *older;
    max_align_t alignment;
};

void *ingot_arena_allocate(ingot_arena *arena, size_t count, size_t item_size) {
    uint64_t size;
    if (!ingot_checked_mul(count, item_size, &size) || size > PTRDIFF_MAX / 2) return NULL;
    union ingot_arena_link *link = calloc(1, sizeof *link + size);
    if (!link) return NULL;
    link->older = arena->newest;
    arena->newest = link;
    return link + 1;
}

void *ingot_arena_copy(ingot_arena *arena, const void *bytes, size_t size) {
    enum { BLOCK_BYTES = 1 << 14 };
    const size_t needed = ingot_round_up(size + 1, sizeof(uint64_t));
    if (needed > arena->spare_size) {
        const size_t block_size = ingot_max(needed, BLOCK_BYTES);
        char *block = ingot_arena_allocate(arena, block_size, 1);
        if (!block) return NULL;
        arena->spare = block;
        arena->spare_size = block_size;
    }
    char *copy = arena->spare;
    arena->spare += needed;
    arena->spare_size -= needed;
    return size > 0 ? memcpy(copy, bytes, size) : copy;
}

void ingot_arena_absorb(ingot_arena *arena, ingot_arena *other) {
    union ingot_arena_link **oldest = &other->newest;
    while (*oldest) oldest = &(*oldest)->older;
    *oldest = arena->newest;
    arena->newest = other->newest;
    *other = (ingot_arena){0};
}

void ingot_arena_free(ingot_arena *arena) {
    for (union ingot_arena_link *link = arena->newest, *older; link; link = older) {
        older = link->older;
        free(link);
    }
    *arena = (ingot_arena){0};
}
