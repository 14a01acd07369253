#include "os/pages.h"

#include <sys/mman.h>

void *ingot_os_allocate_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void ingot_os_free_pages(void *pages, size_t size) { munmap(pages, size); }
