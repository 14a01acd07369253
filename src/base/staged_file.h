/* Output that is written before it has its name, which publish.h then gives it. It has no name at all where the file
 * system and the supply of descriptors allow, so that even SIGKILL leaves nothing behind, and otherwise a hidden one.
 * Errors name the file. */
#ifndef INGOT_BASE_STAGED_FILE_H
#define INGOT_BASE_STAGED_FILE_H

#include <stdatomic.h>

#include <ingot/error.h>

#include "base/write_windows.h"

typedef struct {
    /* The caller fills these, and leaves the rest zero. */
    const char *path; /* Borrowed. */
    bool may_replace;
    bool may_make_folders; /* Those that `path` lacks. They appear with the file. */
    /* NULL, or the file that this is an edit of. It passes on its owner, and must still be at `path` in the end. */
    const ingot_os_facts *original;

    char *folder;         /* The nearest that exists, where it is staged. NULL until it is opened. */
    ingot_os_file handle; /* INGOT_OS_NO_FILE if none could be spared. Then each use opens the hidden name. */
    char *hidden_path;    /* NULL while it has no name. */
    bool will_be_synced;
    atomic_uint_fast64_t written;
} ingot_staged_file;

/* Fails if something is at the file's path that it may not replace. `*is_taken` says whether something is there. */
ingot_status ingot_staged_check_path(const ingot_staged_file *file, bool *is_taken, ingot_error *err);
/* That, and whatever else can be known to stop the file from being made. It changes nothing. */
ingot_status ingot_staged_check(const ingot_staged_file *file, ingot_error *err);

/* Makes a file of `size` zeros, with its space reserved where the file system can. It takes the permissions of the
 * file that it replaces. */
ingot_status ingot_staged_open(ingot_staged_file *file, uint64_t size, ingot_error *err);
/* Threads may call it at once. `windows` may be NULL. */
ingot_status ingot_staged_write_through(ingot_write_windows *windows, ingot_staged_file *file, uint64_t offset,
                                        const void *src, size_t size, ingot_error *err);
static inline ingot_status ingot_staged_write(ingot_staged_file *file, uint64_t offset, const void *src, size_t size,
                                              ingot_error *err) {
    return ingot_staged_write_through(NULL, file, offset, src, size, err);
}
/* Ends the writing. With `to_disk`, it waits for the medium. */
ingot_status ingot_staged_finish(ingot_staged_file *file, bool to_disk, ingot_error *err);
/* Gives the file its name in one step. Without `replaces`, it fails if that is taken. */
ingot_status ingot_staged_name(ingot_staged_file *file, bool replaces, ingot_error *err);

/* Always needed. It discards a file that was not given its name. */
void ingot_staged_close(ingot_staged_file *file);

/* A new hidden path in `folder` that ends in `ending`, or NULL. The caller frees it. */
char *ingot_hidden_path(const char *folder, const char *ending);

#endif
