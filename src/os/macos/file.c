#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/posix/particular.h"

int ingot_posix_rename_if_free(const char *from, const char *to) { return renamex_np(from, to, RENAME_EXCL); }

int ingot_posix_allocate(int file, off_t size) {
    fstore_t space = {.fst_flags = F_ALLOCATEALL, .fst_posmode = F_PEOFPOSMODE, .fst_length = size};
    return fcntl(file, F_PREALLOCATE, &space) == -1 ? -1 : ftruncate(file, size);
}

/* fsync() alone lets the drive reorder what it holds. Not every file system has the barrier. */
int ingot_posix_sync(int file) { return fcntl(file, F_BARRIERFSYNC) != -1 ? 0 : fsync(file); }

const char *ingot_posix_trusted_variable(const char *name) { return issetugid() ? NULL : getenv(name); }

int ingot_os_create_unnamed(const char *folder, ingot_os_file *out) {
    (void)folder;
    *out = INGOT_OS_NO_FILE;
    return ENOTSUP;
}

int ingot_os_give_name(ingot_os_file file, const char *path) {
    (void)file, (void)path;
    return ENOTSUP;
}

void ingot_os_start_reading(ingot_os_file file, uint64_t offset, uint64_t size) {
    struct radvisory range = {.ra_offset = (off_t)offset, .ra_count = size < INT_MAX ? (int)size : INT_MAX};
    (void)fcntl((int)file, F_RDADVISE, &range);
}

void ingot_os_start_flush(ingot_os_file file) { (void)file; }
