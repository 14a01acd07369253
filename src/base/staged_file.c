#include "base/staged_file.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/path.h"
#include "os/thread.h"

static ingot_status fail_exists(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_EXISTS, "already exists; use --force to replace it");
}

static ingot_status check_target(const char *path, bool may_replace, ingot_error *err) {
    ingot_os_facts facts;
    const int cause = ingot_os_link_facts(path, &facts);
    if (cause) return cause == ENOENT ? INGOT_OK : ingot_fail_os(err, cause, "cannot create");
    if (ingot_os_path_facts(path, &facts) == 0 && facts.kind != INGOT_OS_REGULAR) {
        return ingot_fail(err, INGOT_ERR_IO, "exists and is not a regular file, so it cannot be replaced");
    }
    return may_replace ? INGOT_OK : fail_exists(err);
}

/* Gives the file a hidden name beside its final one: by creating it, or by linking it if it is open already. */
static ingot_status take_hidden_name(ingot_staged_file *file, ingot_error *err) {
    static atomic_uint serial;
    for (;;) {
        char name[64];
        snprintf(name, sizeof name, ".ingot-%" PRIu64 "-%u.tmp", ingot_os_process_id(), atomic_fetch_add(&serial, 1));
        char *path = ingot_path_beside(file->path, name);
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

static ingot_status create(ingot_staged_file *file, const char *folder, ingot_error *err) {
    if (!ingot_path_is_folder(folder)) {
        return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                          "the output directory '%.300s' does not exist; create that folder first", folder);
    }
    return ingot_os_create_unnamed(folder, &file->handle) == 0 ? INGOT_OK : take_hidden_name(file, err);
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
    char *folder = ingot_path_folder(file->path);
    if (!folder) return ingot_fail_memory(err);
    const ingot_status status = create(file, folder, err);
    free(folder);
    INGOT_TRY(status);
    ingot_os_copy_permissions(file->handle, file->path);
    return set_size(file->handle, size, err);
}

ingot_status ingot_staged_open(ingot_staged_file *file, const char *path, uint64_t size, bool may_replace,
                               ingot_error *err) {
    INGOT_TRY(ingot_in_file(path, check_target(path, may_replace, err), err));
    *file = (ingot_staged_file){
        .path = path, .handle = INGOT_OS_NO_FILE, .replaces = may_replace && ingot_path_exists(path)};
    return ingot_in_file(path, stage(file, size, err), err);
}

static ingot_status give_name(ingot_staged_file *file, ingot_error *err) {
    int cause;
    if (file->replaces) {
        if (!file->hidden_path) INGOT_TRY(take_hidden_name(file, err));
        cause = ingot_os_rename(file->hidden_path, file->path);
    } else if (file->hidden_path) {
        cause = ingot_os_rename_to_free_name(file->hidden_path, file->path);
    } else {
        cause = ingot_os_give_name(file->handle, file->path);
    }
    if (cause) return cause == EEXIST ? fail_exists(err) : ingot_fail_os(err, cause, "cannot create");
    free(file->hidden_path);
    file->hidden_path = NULL;
    return INGOT_OK;
}

static ingot_status give_names(ingot_staged_file *files, size_t count, ingot_error *err) {
    for (size_t i = count; i-- > 0;) {
        const ingot_status status = ingot_in_file(files[i].path, give_name(&files[i], err), err);
        if (status == INGOT_OK) continue;
        while (++i < count) {
            if (!files[i].replaces) ingot_os_remove(files[i].path);
        }
        return status;
    }
    return INGOT_OK;
}

ingot_status ingot_staged_publish(ingot_staged_file *files, size_t count, ingot_error *err) {
    bool replaces = false;
    for (size_t i = 0; i < count; i++) replaces |= files[i].replaces;
    for (size_t i = 0; i < count; i++)
        INGOT_TRY(ingot_in_file(files[i].path,
                                ingot_check_os(ingot_os_flush(files[i].handle, replaces), "cannot write", err), err));

    ingot_os_signals callers; /* A signal now would leave a hidden name, or half of a set. */
    ingot_os_hold_signals(&callers);
    const ingot_status status = give_names(files, count, err);
    ingot_os_release_signals(&callers);
    return status;
}

void ingot_staged_close(ingot_staged_file *file) {
    if (!file->path) return;
    ingot_os_close(file->handle);
    if (file->hidden_path) ingot_os_remove(file->hidden_path);
    free(file->hidden_path);
    *file = (ingot_staged_file){0};
}
