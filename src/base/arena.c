#include "base/arena.h"

#include <stdlib.h>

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

void ingot_arena_free(ingot_arena *arena) {
    while (arena->newest) {
        union ingot_arena_link *link = arena->newest;
        arena->newest = link->older;
        free(link);
    }
}
