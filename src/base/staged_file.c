#include "base/staged_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"

typedef struct {
    char text[32];
} descriptor_path;

static descriptor_path path_of_descriptor(int fd) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static ingot_status fail_exists(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_EXISTS, "already exists; use --force to replace it");
}

static ingot_status check_target(const char *path, bool may_replace, ingot_error *err) {
    struct stat info;
    if (lstat(path, &info) != 0) return errno == ENOENT ? INGOT_OK : ingot_fail_os(err, errno, "cannot create");
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        return ingot_fail(err, INGOT_ERR_IO, "exists and is not a regular file, so it cannot be replaced");
    }
    return may_replace ? INGOT_OK : fail_exists(err);
}

/* Gives the file a hidden name beside its final one: by creating it, or by linking it if it is open already. */
static ingot_status take_hidden_name(ingot_staged_file *file, ingot_error *err) {
    static atomic_uint serial;
    for (;;) {
        char name[64];
        snprintf(name, sizeof name, ".ingot-%ld-%u.tmp", (long)getpid(), atomic_fetch_add(&serial, 1));
        char *path = ingot_path_beside(file->path, name);
        if (!path) return ingot_fail_memory(err);
        const int result = file->fd < 0
                               ? (file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666))
                               : linkat(AT_FDCWD, path_of_descriptor(file->fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
        if (result >= 0) {
            file->hidden_path = path;
            return INGOT_OK;
        }
        const int cause = errno;
        free(path);
        if (cause != EEXIST) return ingot_fail_os(err, cause, "cannot create");
    }
}

static ingot_status create(ingot_staged_file *file, const char *folder, ingot_error *err) {
    if (!ingot_path_is_folder(folder)) {
        return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                          "the output directory '%.300s' does not exist; create that folder first", folder);
    }
    file->fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
    if (file->fd >= 0) {
        if (access(path_of_descriptor(file->fd).text, F_OK) == 0) return INGOT_OK;
        close(file->fd); /* Without /proc it could never be given a name. */
        file->fd = -1;
    }
    return take_hidden_name(file, err);
}

/* Reserving shows a full disk at once, and makes the writes faster. */
static ingot_status set_size(int fd, uint64_t size, ingot_error *err) {
    if (size > INT64_MAX) return ingot_fail_os(err, EFBIG, "cannot write");
    if (size == 0 || fallocate(fd, 0, 0, (off_t)size) == 0) return INGOT_OK;
    if (errno != ENOSPC && errno != EDQUOT && errno != EFBIG && ftruncate(fd, (off_t)size) == 0) return INGOT_OK;
    const int cause = errno;
    char action[64];
    snprintf(action, sizeof action, "cannot write %" PRIu64 " bytes", size);
    return ingot_fail_os(err, cause, action);
}

static ingot_status stage(ingot_staged_file *file, uint64_t size, ingot_error *err) {
    char *folder = ingot_path_folder(file->path);
    if (!folder) return ingot_fail_memory(err);
    const ingot_status status = create(file, folder, err);
    free(folder);
    INGOT_TRY(status);
    struct stat old;
    if (stat(file->path, &old) == 0) (void)fchmod(file->fd, old.st_mode & 0777); /* Some file systems have no modes. */
    return set_size(file->fd, size, err);
}

ingot_status ingot_staged_open(ingot_staged_file *file, const char *path, uint64_t size, bool may_replace,
                               ingot_error *err) {
    INGOT_TRY(ingot_in_file(path, check_target(path, may_replace, err), err));
    *file = (ingot_staged_file){.path = path, .fd = -1, .replaces = may_replace && ingot_path_exists(path)};
    return ingot_in_file(path, stage(file, size, err), err);
}

/* File systems differ in which of these they offer. Returns as rename() does. */
static int rename_to_free_name(const char *from, const char *to) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return 0;
    if (errno != EEXIST && link(from, to) == 0) return unlink(from);
    if (!ingot_path_exists(to)) return rename(from, to);
    errno = EEXIST;
    return -1;
}

static ingot_status give_name(ingot_staged_file *file, ingot_error *err) {
    int result;
    if (file->replaces) {
        if (!file->hidden_path) INGOT_TRY(take_hidden_name(file, err));
        result = rename(file->hidden_path, file->path);
    } else if (file->hidden_path) {
        result = rename_to_free_name(file->hidden_path, file->path);
    } else {
        result = linkat(AT_FDCWD, path_of_descriptor(file->fd).text, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW);
    }
    if (result != 0) return errno == EEXIST ? fail_exists(err) : ingot_fail_os(err, errno, "cannot create");
    free(file->hidden_path);
    file->hidden_path = NULL;
    return INGOT_OK;
}

static ingot_status give_names(ingot_staged_file *files, size_t count, ingot_error *err) {
    for (size_t i = count; i-- > 0;) {
        const ingot_status status = ingot_in_file(files[i].path, give_name(&files[i], err), err);
        if (status == INGOT_OK) continue;
        while (++i < count) {
            if (!files[i].replaces) unlink(files[i].path);
        }
        return status;
    }
    return INGOT_OK;
}

/* A network file system may report a failed write only when a descriptor is closed. */
static ingot_status flush(int fd, bool sync, ingot_error *err) {
    const int result = sync ? fsync(fd) : close(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    return result == 0 || errno == EBADF ? INGOT_OK : ingot_fail_os(err, errno, "cannot write");
}

ingot_status ingot_staged_publish(ingot_staged_file *files, size_t count, ingot_error *err) {
    bool replaces = false;
    for (size_t i = 0; i < count; i++) replaces |= files[i].replaces;
    for (size_t i = 0; i < count; i++) INGOT_TRY(ingot_in_file(files[i].path, flush(files[i].fd, replaces, err), err));

    sigset_t all, callers; /* A signal now would leave a hidden name, or half of a set. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &callers);
    const ingot_status status = give_names(files, count, err);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return status;
}

void ingot_staged_close(ingot_staged_file *file) {
    if (!file->path) return;
    if (file->fd >= 0) close(file->fd);
    if (file->hidden_path) unlink(file->hidden_path);
    free(file->hidden_path);
    *file = (ingot_staged_file){0};
}
