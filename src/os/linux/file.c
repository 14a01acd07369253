#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/posix/particular.h"

int ingot_posix_rename_if_free(const char *from, const char *to) {
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
}

int ingot_posix_allocate(int file, off_t size) { return fallocate(file, 0, 0, size); }
int ingot_posix_sync(int file) { return fsync(file); }
const char *ingot_posix_trusted_variable(const char *name) { return secure_getenv(name); }

typedef struct {
    char text[32];
} descriptor_path;

static descriptor_path path_of(ingot_os_file file) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", (int)file);
    return path;
}

int ingot_os_create_unnamed(const char *folder, ingot_os_file *out) {
    *out = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
    if (*out == INGOT_OS_NO_FILE) return errno;
    if (access(path_of(*out).text, F_OK) == 0) return 0;
    ingot_os_close(*out); /* Without /proc it could never be given a name. */
    *out = INGOT_OS_NO_FILE;
    return ENOTSUP;
}

int ingot_os_give_name(ingot_os_file file, const char *path) {
    return linkat(AT_FDCWD, path_of(file).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static bool is_cached(ingot_os_file file, uint64_t offset) {
    char byte;
    return preadv2((int)file, &(const struct iovec){&byte, 1}, 1, (off_t)offset, RWF_NOWAIT) == 1;
}

/* Advice about cached pages costs a tenth as much as copying them. Linux takes only so much of it in one call. */
void ingot_os_start_reading(ingot_os_file file, uint64_t offset, uint64_t size) {
    enum { STEP = 128 << 10 };
    if (is_cached(file, offset + size - 1)) return;
    for (uint64_t done = 0; done < size; done += STEP)
        posix_fadvise((int)file, (off_t)(offset + done), (off_t)(size - done < STEP ? size - done : STEP),
                      POSIX_FADV_WILLNEED);
}

void ingot_os_start_flush(ingot_os_file file) { (void)sync_file_range((int)file, 0, 0, SYNC_FILE_RANGE_WRITE); }
