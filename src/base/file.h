/* Reading and writing files whole or at offsets. Messages give the cause alone, unless a function says otherwise. */
#ifndef INGOT_BASE_FILE_H
#define INGOT_BASE_FILE_H

#include <sys/stat.h>

#include <ingot/error.h>

/* Opens a regular file for reading. Anything else is refused, without waiting on a pipe. */
ingot_status ingot_file_open(const char *path, int *fd, struct stat *info, ingot_error *err);

/* All of `size` bytes. A file that ends sooner gives INGOT_ERR_TRUNCATED. */
ingot_status ingot_file_read_at(int fd, uint64_t offset, void *dst, size_t size, ingot_error *err);
ingot_status ingot_file_write_at(int fd, uint64_t offset, const void *src, size_t size, ingot_error *err);

/* Fails, naming the cause, if a file that starts with these bytes is what a download leaves when it goes wrong: empty,
 * a Git LFS pointer or an HTML page. */
ingot_status ingot_file_check_download(const char *head, size_t length, ingot_error *err);

/* The whole of a file of at most `limit` bytes, with a NUL after it, for the caller to free. Errors name the file,
 * and a failed download is refused as such. */
ingot_status ingot_file_load(const char *path, size_t limit, char **out, size_t *size, ingot_error *err);
/* The same for text, which may be empty. It loses any byte-order mark, and CRLF becomes LF. */
ingot_status ingot_file_load_text(const char *path, size_t limit, char **out, size_t *length, ingot_error *err);

/* The names in a folder, in byte order, without hidden ones. Errors name the folder. */
ingot_status ingot_folder_list(const char *folder, char ***names, size_t *count, ingot_error *err);
void ingot_folder_list_free(char **names, size_t count);

#endif
