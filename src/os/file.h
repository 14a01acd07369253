/* Files and folders. Paths are UTF-8. A function that returns an int gives 0, or an errno value. */
#ifndef INGOT_OS_FILE_H
#define INGOT_OS_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An open file, which child processes do not inherit. */
typedef intptr_t ingot_os_file;
#define INGOT_OS_NO_FILE ((ingot_os_file)-1)

typedef enum { INGOT_OS_REGULAR, INGOT_OS_FOLDER, INGOT_OS_LINK, INGOT_OS_SPECIAL } ingot_os_kind;

/* The same for every name of one file. */
typedef struct {
    uint64_t volume, number;
} ingot_os_identity;

typedef struct {
    ingot_os_kind kind;
    uint64_t size;
    ingot_os_identity identity;
    uint64_t changed; /* When its contents, names or rights last changed, in the system's own units. */
} ingot_os_facts;

static inline bool ingot_os_same_file(ingot_os_identity a, ingot_os_identity b) {
    return a.volume == b.volume && a.number == b.number;
}

/* ---- Names */

#if defined(_WIN32)
#define INGOT_OS_SEPARATORS "/\\"
#define INGOT_OS_HAS_DRIVES true
#else
#define INGOT_OS_SEPARATORS "/"
#define INGOT_OS_HAS_DRIVES false
#endif

/* Of what `path` leads to. */
int ingot_os_path_facts(const char *path, ingot_os_facts *out);
/* Of `path` itself, which may be a link. */
int ingot_os_link_facts(const char *path, ingot_os_facts *out);
/* Whether this user may write to it. */
int ingot_os_check_writable(const char *path);
/* The same path from the root, with its links kept, for the caller to free. */
int ingot_os_absolute(const char *path, char **out);
/* The absolute path with no link in it and "/" between its steps, for the caller to free. */
int ingot_os_resolve(const char *path, char **out);

/* Gives `visit` each name in a folder, "." and ".." perhaps among them, until it returns an errno value. */
int ingot_os_list(const char *folder, int (*visit)(void *context, const char *name), void *context);
int ingot_os_make_folder(const char *path);
int ingot_os_remove_folder(const char *path); /* Only if it is empty. */
int ingot_os_remove(const char *path);

/* Replaces `to` in one step, if it exists. */
int ingot_os_rename(const char *from, const char *to);
/* Gives EEXIST if `to` exists. */
int ingot_os_rename_to_free_name(const char *from, const char *to);

/* ---- Opening. On failure `*out` is INGOT_OS_NO_FILE. */

/* For reading. It does not wait on a pipe. */
int ingot_os_open(const char *path, ingot_os_file *out);
/* For writing to a file that exists, and is no link. */
int ingot_os_open_to_write(const char *path, ingot_os_file *out);
/* A new file, to read and write. Gives EEXIST if the name is taken. */
int ingot_os_create(const char *path, ingot_os_file *out);
/* A new file in `folder` that has no name until ingot_os_give_name(). Not every file system can. */
int ingot_os_create_unnamed(const char *folder, ingot_os_file *out);
/* Gives EEXIST if the name is taken. */
int ingot_os_give_name(ingot_os_file file, const char *path);
/* Where the user wants temporary files. */
const char *ingot_os_temporary_folder(void);
/* A private file in `folder`, which is gone once it is closed. */
int ingot_os_create_temporary(const char *folder, ingot_os_file *out);
/* About how much, from 0 to 1, of the process's allowance of open files was in use when `file` was opened. */
double ingot_os_share_of_files_open(ingot_os_file file);
void ingot_os_close(ingot_os_file file); /* Takes INGOT_OS_NO_FILE. */

/* Takes a lock that other threads and processes respect, and that ends with the process. A file is at `path` for as
 * long as it is held. Gives EAGAIN if it is taken. */
int ingot_os_try_lock_path(const char *path, ingot_os_file *out);
void ingot_os_unlock_path(const char *path, ingot_os_file file); /* Takes INGOT_OS_NO_FILE. */

/* ---- Open files. Threads may read and write one at once. */

int ingot_os_file_facts(ingot_os_file file, ingot_os_facts *out);
/* `*got` is less than `size` only where the file ends. */
int ingot_os_read_at(ingot_os_file file, uint64_t offset, void *dst, size_t size, size_t *got);
/* Has the system fetch a range, which is not empty, into its cache, where it can. It does not wait for that. */
void ingot_os_start_reading(ingot_os_file file, uint64_t offset, uint64_t size);
int ingot_os_write_at(ingot_os_file file, uint64_t offset, const void *src, size_t size);
/* Lengthens a new file with zeros, and reserves its space where the file system can. */
int ingot_os_reserve(ingot_os_file file, uint64_t size);
/* Has the medium start on what was written so far, where the system can. */
void ingot_os_start_flush(ingot_os_file file);
/* Reports a write that failed late, as on a network file system. With `to_disk`, it also waits for the medium. */
int ingot_os_flush(ingot_os_file file, bool to_disk);

/* These make `file` like the one at `path`, as far as the file system and the user's rights allow. */
void ingot_os_copy_permissions(ingot_os_file file, const char *path, bool stays_writable);
void ingot_os_copy_owner(ingot_os_file file, const char *path);

#endif
