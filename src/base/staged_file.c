#include "base/staged_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <ingot/hub.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "os/thread.h"

/* ---- Checks */

static ingot_status fail_exists(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_EXISTS, "already exists; use --force to replace it");
}

static ingot_status check_path(const ingot_staged_file *file, bool *is_taken, ingot_error *err) {
    if (ingot_is_address(file->path))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "an address cannot be written to; give a path on this machine");
    ingot_os_facts facts;
    const int cause = ingot_os_link_facts(file->path, &facts);
    *is_taken = !cause;
    if (cause && cause != ENOENT) return ingot_fail_os(err, cause, "cannot create");
    const bool leads_somewhere = ingot_os_path_facts(file->path, &facts) == 0;
    const ingot_os_facts *original = file->original;
    if (original && !(ingot_os_same_file(facts.identity, original->identity) && facts.changed == original->changed))
        return ingot_fail(err, INGOT_ERR_IO, "it was replaced during the edit; try again");
    if (leads_somewhere && facts.kind != INGOT_OS_REGULAR)
        return ingot_fail(err, INGOT_ERR_IO, "exists and is not a regular file, so it cannot be replaced");
    return cause || file->may_replace ? INGOT_OK : fail_exists(err);
}

ingot_status ingot_staged_check_path(const ingot_staged_file *file, bool *is_taken, ingot_error *err) {
    return ingot_in_file(file->path, check_path(file, is_taken, err), err);
}

/* The caller frees `*out`, whatever the result. */
static ingot_status find_folder(const ingot_staged_file *file, char **out, ingot_error *err) {
    *out = ingot_path_folder(file->path);
    while (*out && file->may_make_folders && !ingot_path_exists(*out) && !ingot_path_is_top(*out)) {
        char *parent = ingot_path_folder(*out);
        free(*out);
        *out = parent;
    }
    if (!*out) return ingot_fail_memory(err);
    if (ingot_path_is_folder(*out)) return ingot_check_os(ingot_os_check_writable(*out), "cannot create", err);
    return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                      "the output directory '%.300s' does not exist; create that folder first", *out);
}

ingot_status ingot_staged_check(const ingot_staged_file *file, ingot_error *err) {
    bool is_taken;
    INGOT_TRY(ingot_staged_check_path(file, &is_taken, err));
    char *folder;
    const ingot_status status = find_folder(file, &folder, err);
    free(folder);
    return ingot_in_file(file->path, status, err);
}

/* ---- Opening */

char *ingot_hidden_path(const char *folder, const char *ending) {
    static atomic_uint serial;
    for (;;) {
        char name[256];
        snprintf(name, sizeof name, ".ingot-%" PRIu64 "-%u.%.200s", ingot_os_process_id(), serial++, ending);
        char *path = ingot_path_join(folder, name);
        if (!path || !ingot_path_exists(path)) return path;
        free(path);
    }
}

/* By creating the file, or by linking it if it is open already. */
static ingot_status take_hidden_name(ingot_staged_file *file, ingot_error *err) {
    for (;;) {
        char *path = ingot_hidden_path(file->folder, "tmp");
        if (!path) return ingot_fail_memory(err);
        const int cause = file->handle == INGOT_OS_NO_FILE ? ingot_os_create(path, &file->handle)
                                                           : ingot_os_give_name(file->handle, path);
        if (!cause) {
            file->hidden_path = path;
            return INGOT_OK;
        }
        free(path);
        if (cause != EEXIST) return ingot_fail_os(err, cause, "cannot create");
    }
}

/* Reserving shows a full disk at once, and makes the writes faster. */
static ingot_status set_size(ingot_os_file file, uint64_t size, ingot_error *err) {
    const int cause = ingot_os_reserve(file, size);
    if (!cause) return INGOT_OK;
    char action[64];
    snprintf(action, sizeof action, "cannot write %" PRIu64 " bytes", size);
    return ingot_fail_os(err, cause, action);
}

static ingot_status stage(ingot_staged_file *file, uint64_t size, ingot_error *err) {
    INGOT_TRY(check_path(file, &file->will_be_synced, err));
    INGOT_TRY(find_folder(file, &file->folder, err));
    if (ingot_os_create_unnamed(file->folder, &file->handle) != 0) INGOT_TRY(take_hidden_name(file, err));
    ingot_os_copy_permissions(file->handle, file->path, true);
    INGOT_TRY(set_size(file->handle, size, err));
    /* Inputs keep up to half. */
    if (ingot_os_share_of_files_open(file->handle) < 0.75) return INGOT_OK;
    if (!file->hidden_path) INGOT_TRY(take_hidden_name(file, err));
    ingot_os_close(file->handle);
    file->handle = INGOT_OS_NO_FILE;
    return INGOT_OK;
}

ingot_status ingot_staged_open(ingot_staged_file *file, uint64_t size, ingot_error *err) {
    file->handle = INGOT_OS_NO_FILE;
    return ingot_in_file(file->path, stage(file, size, err), err);
}

void ingot_staged_close(ingot_staged_file *file) {
    if (file->folder) ingot_os_close(file->handle);
    if (file->hidden_path) ingot_os_remove(file->hidden_path);
    free(file->hidden_path);
    free(file->folder);
    *file = (ingot_staged_file){0};
}

/* ---- Writing */

static int borrow_handle(const ingot_staged_file *file, ingot_os_file *out) {
    *out = file->handle;
    return *out == INGOT_OS_NO_FILE ? ingot_os_open_to_write(file->hidden_path, out) : 0;
}

static ingot_status return_handle(const ingot_staged_file *file, ingot_os_file handle, int cause, ingot_error *err) {
    if (handle != file->handle) {
        if (!cause) cause = ingot_os_flush(handle, false);
        ingot_os_close(handle);
    }
    return ingot_in_file(file->path, ingot_check_os(cause, "cannot write", err), err);
}

/* The disk starts on a file that will be synced while the rest is still being made. */
ingot_status ingot_staged_write_through(ingot_write_windows *windows, ingot_staged_file *file, uint64_t offset,
                                        const void *src, size_t size, ingot_error *err) {
    enum { WRITE_BACK_BYTES = 16 << 20 };
    const bool may_map = windows && file->handle != INGOT_OS_NO_FILE;
    const size_t done = may_map ? ingot_windows_write(windows, file->handle, offset, src, size) : 0;
    ingot_os_file handle;
    int cause = borrow_handle(file, &handle);
    if (!cause) cause = ingot_os_write_at(handle, offset + done, (const uint8_t *)src + done, size - done);
    if (!cause && file->will_be_synced &&
        atomic_fetch_add(&file->written, size) % WRITE_BACK_BYTES + size >= WRITE_BACK_BYTES)
        ingot_os_start_flush(handle);
    return return_handle(file, handle, cause, err);
}

ingot_status ingot_staged_finish(ingot_staged_file *file, bool to_disk, ingot_error *err) {
    ingot_os_file handle;
    int cause = borrow_handle(file, &handle);
    if (!cause) {
        ingot_os_copy_permissions(handle, file->path, false);
        if (file->original) ingot_os_copy_owner(handle, file->path);
        cause = ingot_os_flush(handle, to_disk);
    }
    return return_handle(file, handle, cause, err);
}

static ingot_status give_name(ingot_staged_file *file, bool replaces, ingot_error *err) {
    if (replaces && !file->hidden_path) INGOT_TRY(take_hidden_name(file, err));
    const int cause = replaces            ? ingot_os_rename(file->hidden_path, file->path)
                      : file->hidden_path ? ingot_os_rename_to_free_name(file->hidden_path, file->path)
                                          : ingot_os_give_name(file->handle, file->path);
    if (cause) return cause == EEXIST ? fail_exists(err) : ingot_fail_os(err, cause, "cannot create");
    free(file->hidden_path);
    file->hidden_path = NULL;
    return INGOT_OK;
}

ingot_status ingot_staged_name(ingot_staged_file *file, bool replaces, ingot_error *err) {
    return ingot_in_file(file->path, give_name(file, replaces, err), err);
}
