#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

ingot_status ingot_file_open(const char *path, int *fd, struct stat *info, ingot_error *err) {
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (*fd < 0) return ingot_fail_os(err, errno, "cannot open");
    ingot_status status = INGOT_OK;
    if (fstat(*fd, info) != 0) {
        status = ingot_fail_os(err, errno, "cannot open");
    } else if (!S_ISREG(info->st_mode)) {
        status = ingot_fail(err, INGOT_ERR_IO, "%s",
                            S_ISDIR(info->st_mode) ? "is a folder, not a file" : "is not a regular file");
    }
    if (status != INGOT_OK) close(*fd);
    return status;
}

ingot_status ingot_file_read_at(int fd, uint64_t offset, void *dst, size_t size, ingot_error *err) {
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(fd, (char *)dst + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR) return ingot_fail_os(err, errno, "cannot read");
        if (got == 0) {
            return ingot_fail(err, INGOT_ERR_TRUNCATED, "truncated while being read: byte %" PRIu64 " is gone",
                              offset + done);
        }
        if (got > 0) done += (size_t)got;
    }
    return INGOT_OK;
}

ingot_status ingot_file_write_at(int fd, uint64_t offset, const void *src, size_t size, ingot_error *err) {
    for (size_t done = 0; done < size;) {
        const ssize_t put = pwrite(fd, (const char *)src + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR) return ingot_fail_os(err, errno, "cannot write");
        if (put == 0) return ingot_fail_os(err, ENOSPC, "cannot write");
        if (put > 0) done += (size_t)put;
    }
    return INGOT_OK;
}

static bool opens_with(const char *text, size_t length, const char *word) {
    return length >= strlen(word) && ingot_same_ignoring_case(text, word, strlen(word));
}

ingot_status ingot_file_check_download(const char *head, size_t length, ingot_error *err) {
    if (length == 0) return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "the file is empty; download it again");
    size_t at = ingot_byte_order_mark_length(head, length);
    while (at < length && head[at] && strchr(" \t\r\n", head[at])) at++;
    head += at;
    length -= at;
    if (opens_with(head, length, "version https://git-lfs")) {
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "this is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'");
    }
    if (opens_with(head, length, "<!doctype") || opens_with(head, length, "<html") ||
        opens_with(head, length, "<?xml")) {
        return ingot_fail(
            err, INGOT_ERR_UNKNOWN_FORMAT,
            "this is an HTML page, not the file itself; check the address and your access, and download it again");
    }
    return INGOT_OK;
}

static ingot_status load_open_file(int fd, size_t size, size_t limit, bool may_be_empty, char **out, ingot_error *err) {
    if (size > limit)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %zu bytes are past the limit of %zu", size, limit);
    char *data = malloc(size + 1);
    if (!data) return ingot_fail_memory(err);
    data[size] = '\0';
    ingot_status status = ingot_file_read_at(fd, 0, data, size, err);
    if (status == INGOT_OK && (size > 0 || !may_be_empty)) status = ingot_file_check_download(data, size, err);
    if (status == INGOT_OK) {
        *out = data;
    } else {
        free(data);
    }
    return status;
}

static ingot_status load(const char *path, size_t limit, bool may_be_empty, char **out, size_t *size,
                         ingot_error *err) {
    *out = NULL;
    int fd;
    struct stat info;
    INGOT_TRY(ingot_in_file(path, ingot_file_open(path, &fd, &info, err), err));
    *size = (size_t)info.st_size;
    const ingot_status status = load_open_file(fd, *size, limit, may_be_empty, out, err);
    close(fd);
    return ingot_in_file(path, status, err);
}

ingot_status ingot_file_load(const char *path, size_t limit, char **out, size_t *size, ingot_error *err) {
    return load(path, limit, false, out, size, err);
}

ingot_status ingot_file_load_text(const char *path, size_t limit, char **out, size_t *length, ingot_error *err) {
    size_t size;
    INGOT_TRY(load(path, limit, true, out, &size, err));
    char *text = *out;
    *length = 0;
    for (size_t i = ingot_byte_order_mark_length(text, size); i < size; i++) {
        if (text[i] != '\r' || text[i + 1] != '\n') text[(*length)++] = text[i];
    }
    text[*length] = '\0';
    return INGOT_OK;
}

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static ingot_status read_names(DIR *folder, char ***names, size_t *count, ingot_error *err) {
    for (size_t capacity = 0;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) return errno ? ingot_fail_os(err, errno, "cannot read") : INGOT_OK;
        if (entry->d_name[0] == '.') continue;
        char **grown = ingot_grow(*names, &capacity, *count + 1, sizeof *grown);
        if (grown) *names = grown;
        if (!grown || !(grown[*count] = strdup(entry->d_name))) return ingot_fail_memory(err);
        ++*count;
    }
}

ingot_status ingot_folder_list(const char *folder, char ***names, size_t *count, ingot_error *err) {
    *names = NULL;
    *count = 0;
    DIR *open_folder = opendir(folder);
    if (!open_folder) return ingot_in_file(folder, ingot_fail_os(err, errno, "cannot open"), err);
    const ingot_status status = read_names(open_folder, names, count, err);
    closedir(open_folder);
    if (status != INGOT_OK) ingot_folder_list_free(*names, *count);
    if (status == INGOT_OK && *count > 0) qsort(*names, *count, sizeof **names, compare_names);
    return ingot_in_file(folder, status, err);
}

void ingot_folder_list_free(char **names, size_t count) {
    for (size_t i = 0; i < count; i++) free(names[i]);
    free(names);
}
