/* Output that appears whole or not at all. It is written with no name where the file system allows, so that even
 * SIGKILL leaves nothing behind, and otherwise under a hidden one. Errors name the file. */
#ifndef INGOT_BASE_STAGED_FILE_H
#define INGOT_BASE_STAGED_FILE_H

#include <ingot/error.h>

#include "os/file.h"

typedef struct {
    const char *path; /* Borrowed. NULL until it is staged, so start from zero. */
    ingot_os_file handle;
    char *hidden_path; /* NULL while it has no name. */
    bool replaces;     /* Something was at `path` when it was staged. */
} ingot_staged_file;

/* Makes a file of `size` zeros, with its space reserved where the file system can. It takes the permissions of the
 * file that it replaces. Fails if `path` exists and may not be replaced, or is not a regular file. */
ingot_status ingot_staged_open(ingot_staged_file *file, const char *path, uint64_t size, bool may_replace,
                               ingot_error *err);

/* Gives the files their names, last to first, so that the first is the one that makes a set whole. If any replaces
 * a file, all are synced first. A file that has appeared since staging is never replaced. */
ingot_status ingot_staged_publish(ingot_staged_file *files, size_t count, ingot_error *err);

/* Always needed. It discards a file that was not published. */
void ingot_staged_close(ingot_staged_file *file);

#endif
