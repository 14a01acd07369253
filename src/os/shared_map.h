/* Writing to a file through a mapping. Linux's usual file systems take one write to a file at a time, and any number
 * this way. Other systems have no such mappings here. */
#ifndef INGOT_OS_SHARED_MAP_H
#define INGOT_OS_SHARED_MAP_H

#include "os/file.h"

#if defined(__linux__)

/* Part of a file, for ingot_os_copy_to_mapping() alone. `offset` is aligned for a mapping. NULL
 * if it fails, or if the file system is not known to gain by it. */
void *ingot_os_map_shared(ingot_os_file file, uint64_t offset, size_t size);
void ingot_os_unmap_shared(void *mapping, size_t size);
/* The system copies, so a full or failing disk gives false, where a store would raise SIGBUS. */
bool ingot_os_copy_to_mapping(void *dst, const void *src, size_t size);

#else

static inline void *ingot_os_map_shared(ingot_os_file file, uint64_t offset, size_t size) {
    (void)file, (void)offset, (void)size;
    return NULL;
}

static inline void ingot_os_unmap_shared(void *mapping, size_t size) { (void)mapping, (void)size; }

static inline bool ingot_os_copy_to_mapping(void *dst, const void *src, size_t size) {
    (void)dst, (void)src, (void)size;
    return false;
}

#endif

#endif
