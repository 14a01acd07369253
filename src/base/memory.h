/* Allocation helpers and reference counts. */
#ifndef INGOT_BASE_MEMORY_H
#define INGOT_BASE_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INGOT_ALIGNMENT = 64 }; /* A cache line, and the widest vector. */

/* Uninitialised. NULL only on failure, whatever the size. */
void *ingot_allocate_aligned(size_t size);
void ingot_free_aligned(void *memory); /* Windows cannot give it to free(). Takes NULL. */

/* A copy of `length` bytes, with a NUL after them. */
char *ingot_copy_text(const char *text, size_t length);

/* Makes room for `needed` items in an array that holds `*capacity`. Returns the array, which may have moved, or NULL,
 * leaving it as it was. */
void *ingot_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Aligned working memory, kept from one use to the next. Start from zero. */
typedef struct {
    uint8_t *data;
    size_t capacity;
} ingot_scratch;

/* At least `size` bytes with no particular contents, or NULL. */
uint8_t *ingot_scratch_take(ingot_scratch *scratch, size_t size);
void ingot_scratch_free(ingot_scratch *scratch);

typedef atomic_size_t ingot_refcount;

static inline void ingot_refcount_add(ingot_refcount *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* True for the last holder, who then sees the writes of all the others. */
static inline bool ingot_refcount_drop(ingot_refcount *count) {
    return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
