#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/api.h>

#include "base/checked.h"
#include "os/memory.h"

void ingot_free(void *memory) { free(memory); }

/* On Windows, aligned memory that is given to free() damages the heap. With a lead, a sanitizer sees that anywhere. */
#if defined(INGOT_ASSERTIONS)
enum { LEAD = INGOT_ALIGNMENT };
#else
enum { LEAD = 0 };
#endif

void *ingot_allocate_aligned(size_t size) {
    if (size > PTRDIFF_MAX) return NULL;
    char *start =
        ingot_os_allocate_aligned(INGOT_ALIGNMENT, LEAD + ingot_round_up(ingot_max(size, 1), INGOT_ALIGNMENT));
    return start ? start + LEAD : NULL;
}

void ingot_free_aligned(void *memory) {
    if (memory) ingot_os_free_aligned((char *)memory - LEAD);
}

char *ingot_copy_text(const char *text, size_t length) {
    char *copy = malloc(length + 1);
    if (!copy) return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void *ingot_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    enum { FIRST_CAPACITY = 16 };
    if (items && needed <= *capacity) return items;
    const size_t wanted = ingot_max(needed, ingot_max(*capacity * 2, FIRST_CAPACITY));
    uint64_t bytes;
    if (!ingot_checked_mul(wanted, item_size, &bytes) || bytes > PTRDIFF_MAX) return NULL;
    void *grown = realloc(items, bytes);
    if (grown) *capacity = wanted;
    return grown;
}

uint8_t *ingot_scratch_take(ingot_scratch *scratch, size_t size) {
    if (scratch->data && size <= scratch->capacity) return scratch->data;
    ingot_free_aligned(scratch->data);
    scratch->data = ingot_allocate_aligned(size);
    scratch->capacity = size;
    if (scratch->data) ingot_os_prefer_huge_pages(scratch->data, size);
    return scratch->data;
}

void ingot_scratch_free(ingot_scratch *scratch) {
    ingot_free_aligned(scratch->data);
    *scratch = (ingot_scratch){0};
}
