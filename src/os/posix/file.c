#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/posix/particular.h"

enum { LARGEST_STEP = 1 << 30 }; /* macOS refuses to read or write 2 GiB at once. */

static size_t step_for(size_t left) { return left < LARGEST_STEP ? left : LARGEST_STEP; }

static int cause_if(bool has_failed) { return has_failed ? errno : 0; }

static int take_facts(int result, const struct stat *info, ingot_os_facts *out) {
    *out = (ingot_os_facts){0};
    if (result != 0) return errno;
    out->kind = S_ISREG(info->st_mode)   ? INGOT_OS_REGULAR
                : S_ISDIR(info->st_mode) ? INGOT_OS_FOLDER
                : S_ISLNK(info->st_mode) ? INGOT_OS_LINK
                                         : INGOT_OS_SPECIAL;
    out->size = (uint64_t)info->st_size;
    out->identity = (ingot_os_identity){(uint64_t)info->st_dev, (uint64_t)info->st_ino};
    out->changed = (uint64_t)info->CHANGE_TIME.tv_sec * 1000000000 + (uint64_t)info->CHANGE_TIME.tv_nsec;
    return 0;
}

/* ---- Names */

int ingot_os_path_facts(const char *path, ingot_os_facts *out) {
    struct stat info;
    return take_facts(stat(path, &info), &info, out);
}

int ingot_os_link_facts(const char *path, ingot_os_facts *out) {
    struct stat info;
    return take_facts(lstat(path, &info), &info, out);
}

int ingot_os_check_writable(const char *path) { return cause_if(faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0); }
int ingot_os_resolve(const char *path, char **out) { return cause_if(!(*out = realpath(path, NULL))); }

int ingot_os_absolute(const char *path, char **out) {
    char folder[PATH_MAX] = "";
    if (*path != '/' && !getcwd(folder, sizeof folder)) return errno;
    const size_t size = strlen(folder) + strlen(path) + sizeof "/";
    if (!(*out = malloc(size))) return ENOMEM;
    snprintf(*out, size, "%s%s%s", folder, *folder ? "/" : "", path);
    return 0;
}

int ingot_os_list(const char *folder, int (*visit)(void *context, const char *name), void *context) {
    DIR *names = opendir(folder);
    if (!names) return errno;
    const struct dirent *entry;
    int cause;
    do {
        errno = 0;
        entry = readdir(names);
        cause = entry ? visit(context, entry->d_name) : errno;
    } while (entry && !cause);
    closedir(names);
    return cause;
}

int ingot_os_make_folder(const char *path) { return cause_if(mkdir(path, 0777) != 0); }
int ingot_os_remove_folder(const char *path) { return cause_if(rmdir(path) != 0); }
int ingot_os_remove(const char *path) { return cause_if(unlink(path) != 0); }
int ingot_os_rename(const char *from, const char *to) { return cause_if(rename(from, to) != 0); }

/* File systems differ in which of these they offer. */
int ingot_os_rename_to_free_name(const char *from, const char *to) {
    if (ingot_posix_rename_if_free(from, to) == 0) return 0;
    if (errno != EEXIST && link(from, to) == 0) return ingot_os_remove(from);
    struct stat info;
    return lstat(to, &info) == 0 ? EEXIST : ingot_os_rename(from, to);
}

/* ---- Opening */

static int take_descriptor(int descriptor, ingot_os_file *out) {
    *out = descriptor;
    return cause_if(descriptor < 0);
}

int ingot_os_open(const char *path, ingot_os_file *out) {
    return take_descriptor(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), out);
}

int ingot_os_open_to_write(const char *path, ingot_os_file *out) {
    return take_descriptor(open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW), out);
}

int ingot_os_create(const char *path, ingot_os_file *out) {
    return take_descriptor(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666), out);
}

const char *ingot_os_temporary_folder(void) {
    const char *folder = ingot_posix_trusted_variable("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}

int ingot_os_create_temporary(const char *folder, ingot_os_file *out) {
    *out = INGOT_OS_NO_FILE;
    char *path;
    if (asprintf(&path, "%s/ingot-XXXXXX", folder) < 0) return ENOMEM;
    const int cause = take_descriptor(mkostemp(path, O_CLOEXEC), out);
    if (!cause) unlink(path);
    free(path);
    return cause;
}

/* A new descriptor gets the lowest number that is free. */
double ingot_os_share_of_files_open(ingot_os_file file) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? (double)file / (double)limit.rlim_cur : 0;
}

void ingot_os_close(ingot_os_file file) {
    if (file != INGOT_OS_NO_FILE) close((int)file);
}

/* The last holder may have removed the file since it was opened. Then it locks nothing. */
static bool is_at(ingot_os_file file, const char *path) {
    ingot_os_facts held, named;
    return ingot_os_file_facts(file, &held) == 0 && ingot_os_link_facts(path, &named) == 0 &&
           ingot_os_same_file(held.identity, named.identity);
}

/* NFS locks only a file that is open for writing. Another user's may be one that can only be read. */
int ingot_os_try_lock_path(const char *path, ingot_os_file *out) {
    const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int cause = take_descriptor(open(path, O_RDWR | O_CREAT | flags, 0666), out);
    if (cause == EACCES) cause = take_descriptor(open(path, O_RDONLY | flags), out);
    if (cause) return cause;
    cause = flock((int)*out, LOCK_EX | LOCK_NB) != 0 ? errno : is_at(*out, path) ? 0 : EAGAIN;
    if (!cause) return 0;
    if (cause != EAGAIN) unlink(path);
    ingot_os_close(*out);
    *out = INGOT_OS_NO_FILE;
    return cause;
}

/* Closing alone would leave it locked in a child that was forked meanwhile. */
void ingot_os_unlock_path(const char *path, ingot_os_file file) {
    if (file == INGOT_OS_NO_FILE) return;
    unlink(path);
    flock((int)file, LOCK_UN);
    ingot_os_close(file);
}

/* ---- Open files */

int ingot_os_file_facts(ingot_os_file file, ingot_os_facts *out) {
    struct stat info;
    return take_facts(fstat((int)file, &info), &info, out);
}

int ingot_os_read_at(ingot_os_file file, uint64_t offset, void *dst, size_t size, size_t *got) {
    for (*got = 0; *got < size;) {
        const ssize_t step = pread((int)file, (char *)dst + *got, step_for(size - *got), (off_t)(offset + *got));
        if (step < 0 && errno != EINTR) return errno;
        if (step == 0) break;
        if (step > 0) *got += (size_t)step;
    }
    return 0;
}

int ingot_os_write_at(ingot_os_file file, uint64_t offset, const void *src, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t step = pwrite((int)file, (const char *)src + done, step_for(size - done), (off_t)(offset + done));
        if (step < 0 && errno != EINTR) return errno;
        if (step == 0) return ENOSPC;
        if (step > 0) done += (size_t)step;
    }
    return 0;
}

int ingot_os_reserve(ingot_os_file file, uint64_t size) {
    if (size > INT64_MAX) return EFBIG;
    if (size == 0 || ingot_posix_allocate((int)file, (off_t)size) == 0) return 0;
    return cause_if(errno == ENOSPC || errno == EDQUOT || errno == EFBIG || ftruncate((int)file, (off_t)size) != 0);
}

/* A network file system may report a failed write only when a descriptor is closed. */
int ingot_os_flush(ingot_os_file file, bool to_disk) {
    const int result = to_disk ? ingot_posix_sync((int)file) : close(fcntl((int)file, F_DUPFD_CLOEXEC, 0));
    return cause_if(result != 0 && errno != EBADF);
}

void ingot_os_copy_permissions(ingot_os_file file, const char *path, bool stays_writable) {
    struct stat old;
    if (stat(path, &old) == 0) (void)fchmod((int)file, (old.st_mode & 0777) | (stays_writable ? S_IWUSR : 0));
}

void ingot_os_copy_owner(ingot_os_file file, const char *path) {
    struct stat old;
    if (stat(path, &old) != 0 || fchown((int)file, old.st_uid, old.st_gid) == 0) return;
    const int ignored = fchown((int)file, (uid_t)-1, old.st_gid); /* Only root may give a file away. */
    (void)ignored;
}
