#include "os/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

size_t ingot_os_mapping_alignment(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* The library never writes to a mapping, but a borrower may ignore that it is read-only, as PyTorch does. Such a write
 * then gets a private copy of its page instead of a SIGSEGV. A limit on writable memory can rule that out. */
int ingot_os_map(ingot_os_file file, uint64_t offset, size_t size, void **out) {
    *out = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, (int)file, (off_t)offset);
    if (*out == MAP_FAILED) *out = mmap(NULL, size, PROT_READ, MAP_PRIVATE, (int)file, (off_t)offset);
    return *out == MAP_FAILED ? errno : 0;
}

void ingot_os_unmap(void *mapping, size_t size) { munmap(mapping, size); }

void *ingot_os_allocate_aligned(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }
void ingot_os_free_aligned(void *memory) { free(memory); }

void ingot_os_prefer_huge_pages(void *memory, size_t size) {
#if defined(MADV_HUGEPAGE)
    enum { HUGE_PAGE = 2 << 20 };
    if (size < 2 * HUGE_PAGE) return;
    const size_t lead = -(uintptr_t)memory % HUGE_PAGE;
    (void)madvise((char *)memory + lead, (size - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
    (void)memory, (void)size;
#endif
}
