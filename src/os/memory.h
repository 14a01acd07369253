/* Pages of memory. */
#ifndef INGOT_OS_MEMORY_H
#define INGOT_OS_MEMORY_H

#include "os/file.h"

/* A mapping starts at a multiple of this many bytes in its file. */
size_t ingot_os_mapping_alignment(void);

/* Maps part of a file, which may then be closed. Writes never reach the file. Returns 0 or an errno value. */
int ingot_os_map(ingot_os_file file, uint64_t offset, size_t size, void **out);
void ingot_os_unmap(void *mapping, size_t size);

/* As aligned_alloc() and free(). */
void *ingot_os_allocate_aligned(size_t alignment, size_t size);
void ingot_os_free_aligned(void *memory);

/* Says that fresh memory will all be filled, which costs far less with one page fault for each huge page. */
void ingot_os_prefer_huge_pages(void *memory, size_t size);

#endif
