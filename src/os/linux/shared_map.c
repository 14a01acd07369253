#include "os/shared_map.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Not network file systems, which would fetch each page before it is written, nor those that copy on write. */
static bool gains_by_mapping(ingot_os_file file) {
    enum { EXT4 = 0xEF53, XFS = 0x58465342, TMPFS = 0x01021994 };
    struct statfs facts;
    return fstatfs((int)file, &facts) == 0 && (facts.f_type == EXT4 || facts.f_type == XFS || facts.f_type == TMPFS);
}

void *ingot_os_map_shared(ingot_os_file file, uint64_t offset, size_t size) {
    if (!gains_by_mapping(file)) return NULL;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, (int)file, (off_t)offset);
    return mapping == MAP_FAILED ? NULL : mapping;
}

/* Dropping the pages is most of the work, and madvise() does it without shutting out other threads' faults. */
void ingot_os_unmap_shared(void *mapping, size_t size) {
    (void)madvise(mapping, size, MADV_DONTNEED);
    munmap(mapping, size);
}

/* The mapping is the local side, which is written as read() would write it. process_vm_writev() is a little quicker,
 * but pins the file's pages, and ext4 can lose what is put in a pinned page during writeback. */
bool ingot_os_copy_to_mapping(void *dst, const void *src, size_t size) {
    const struct iovec to = {dst, size}, from = {(void *)src, size};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}
