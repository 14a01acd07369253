#include "os/memory.h"

#include <malloc.h>

#include "os/pages.h"
#include "os/windows/native.h"

size_t ingot_os_mapping_alignment(void) { return 64 << 10; }

/* A borrower who writes gets a private copy of the page. Windows sets memory aside for that, and may not have it. */
int ingot_os_map(ingot_os_file file, uint64_t offset, size_t size, void **out) {
    HANDLE section = CreateFileMappingW(handle_of(file), NULL, PAGE_WRITECOPY, 0, 0, NULL);
    if (!section) return ingot_windows_cause();
    *out = MapViewOfFile(section, FILE_MAP_COPY, (DWORD)(offset >> 32), (DWORD)offset, size);
    if (!*out) *out = MapViewOfFile(section, FILE_MAP_READ, (DWORD)(offset >> 32), (DWORD)offset, size);
    const int cause = cause_unless(*out != NULL);
    CloseHandle(section);
    return cause;
}

void ingot_os_unmap(void *mapping, size_t size) {
    (void)size;
    UnmapViewOfFile(mapping);
}

void *ingot_os_allocate_aligned(size_t alignment, size_t size) { return _aligned_malloc(size, alignment); }
void ingot_os_free_aligned(void *memory) { _aligned_free(memory); }

void ingot_os_prefer_huge_pages(void *memory, size_t size) { (void)memory, (void)size; }

void *ingot_os_allocate_pages(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void ingot_os_free_pages(void *pages, size_t size) {
    (void)size;
    VirtualFree(pages, 0, MEM_RELEASE);
}
