/* Reading and writing files at offsets. Messages give the cause alone. */
#ifndef INGOT_BASE_FILE_H
#define INGOT_BASE_FILE_H

#include <ingot/error.h>

#include "os/file.h"

/* Opens a regular file for reading. Anything else is refused, without waiting on a pipe. */
ingot_status ingot_file_open(const char *path, ingot_os_file *file, ingot_os_facts *facts, ingot_error *err);

/* All of `size` bytes. A file that ends sooner gives INGOT_ERR_TRUNCATED. */
ingot_status ingot_file_read_at(ingot_os_file file, uint64_t offset, void *dst, size_t size, ingot_error *err);
ingot_status ingot_file_write_at(ingot_os_file file, uint64_t offset, const void *src, size_t size, ingot_error *err);

#endif
