#include "base/publish.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/name_list.h"
#include "base/path.h"
#include "base/text.h"
#include "os/thread.h"

typedef struct {
    bool is_taken;  /* By an old file. */
    char *old_path; /* NULL, or where that has been moved. */
    bool is_named;
} change;

/* Runs take turns in a folder by way of a file, which is there only meanwhile. */
typedef struct {
    ingot_os_identity folder;
    char *path;
    ingot_os_file handle;
} folder_lock;

typedef struct {
    ingot_staged_file *files;
    size_t count;
    change *changes;    /* One for each file. */
    folder_lock *locks; /* There is room for as many. */
    size_t lock_count;
    ingot_name_list made_folders;
} publisher;

/* ---- Folders */

static ingot_status make_folders_to(publisher *p, const char *path, ingot_error *err) {
    char *folder = ingot_path_folder(path);
    if (!folder) return ingot_fail_memory(err);
    ingot_status status = INGOT_OK;
    if (!ingot_path_is_folder(folder) && !ingot_path_is_top(folder)) {
        status = make_folders_to(p, folder, err);
        const int cause = status == INGOT_OK ? ingot_os_make_folder(folder) : EEXIST;
        if (cause && cause != EEXIST)
            status = ingot_in_file(folder, ingot_fail_os(err, cause, "cannot create the folder"), err);
        if (!cause && !ingot_name_list_add(&p->made_folders, folder)) {
            ingot_os_remove_folder(folder);
            status = ingot_fail_memory(err);
        }
    }
    free(folder);
    return status;
}

static ingot_status add_lock(publisher *p, const char *path, ingot_error *err) {
    char *folder = ingot_path_folder(path);
    if (!folder) return ingot_fail_memory(err);
    ingot_os_facts facts;
    const int cause = ingot_os_path_facts(folder, &facts);
    free(folder);
    INGOT_TRY(ingot_in_file(path, ingot_check_os(cause, "cannot create", err), err));
    for (size_t i = 0; i < p->lock_count; i++) {
        if (ingot_os_same_file(p->locks[i].folder, facts.identity)) return INGOT_OK;
    }
    folder_lock *lock = &p->locks[p->lock_count++];
    *lock = (folder_lock){facts.identity, ingot_path_beside(path, ".ingot-lock"), INGOT_OS_NO_FILE};
    return lock->path ? INGOT_OK : ingot_fail_memory(err);
}

static void unlock_folders(publisher *p, size_t count) {
    for (size_t i = 0; i < count; i++) ingot_os_unlock_path(p->locks[i].path, p->locks[i].handle);
}

/* All or none, so that two runs never wait for each other. Where locks cannot be had, it goes on without. */
static bool lock_folders(publisher *p) {
    for (size_t i = 0; i < p->lock_count; i++) {
        if (ingot_os_try_lock_path(p->locks[i].path, &p->locks[i].handle) != EAGAIN) continue;
        unlock_folders(p, i);
        return false;
    }
    return true;
}

/* ---- Names */

static ingot_status check_paths(publisher *p, bool *replaces, ingot_error *err) {
    *replaces = false;
    for (size_t i = 0; i < p->count; i++) {
        INGOT_TRY(ingot_staged_check_path(&p->files[i], &p->changes[i].is_taken, err));
        *replaces |= p->changes[i].is_taken;
    }
    return INGOT_OK;
}

static ingot_status move_aside(const ingot_staged_file *file, change *c, ingot_error *err) {
    char *hidden = ingot_hidden_path(file->folder, ingot_path_name(file->path));
    if (!hidden) return ingot_fail_memory(err);
    const int cause = ingot_os_rename(file->path, hidden);
    if (cause) {
        free(hidden);
        /* Where letter case does not count, two of the paths may be one. Naming the second then fails. */
        return cause == ENOENT ? INGOT_OK : ingot_in_file(file->path, ingot_fail_os(err, cause, "cannot replace"), err);
    }
    c->old_path = hidden;
    return INGOT_OK;
}

static ingot_status change_names(publisher *p, ingot_error *err) {
    bool replaces;
    INGOT_TRY(check_paths(p, &replaces, err));
    if (p->count == 1) return ingot_staged_name(p->files, replaces, err);
    for (size_t i = 0; i < p->count; i++) {
        if (p->changes[i].is_taken) INGOT_TRY(move_aside(&p->files[i], &p->changes[i], err));
    }
    for (size_t i = p->count; i-- > 0;) {
        INGOT_TRY(ingot_staged_name(&p->files[i], false, err));
        p->changes[i].is_named = true;
    }
    return INGOT_OK;
}

/* It stops at a step that fails, since to go on could make a mixed set whole. */
static void undo_names(const publisher *p, ingot_error *err) {
    int cause = 0;
    for (size_t i = 0; !cause && i < p->count; i++) {
        if (p->changes[i].is_named) cause = ingot_os_remove(p->files[i].path);
    }
    for (size_t i = p->count; i-- > 0;) {
        const char *old_path = p->changes[i].old_path;
        if (!old_path || (!cause && !(cause = ingot_os_rename(old_path, p->files[i].path)))) continue;
        if (!err) return;
        INGOT_APPEND(err->message, "; old files could not be put back, and are kept under names such as %s", old_path);
        return;
    }
}

/* A signal meanwhile would leave a hidden name, or half of a set. */
static ingot_status try_names(publisher *p, bool *is_busy, ingot_error *err) {
    ingot_os_signals callers;
    ingot_os_hold_signals(&callers);
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < p->count; i++) {
        if (p->files[i].may_make_folders) status = make_folders_to(p, p->files[i].path, err);
        /* One name that is to be free is taken in one step, or not at all. */
        if (status == INGOT_OK && (p->count > 1 || p->files->may_replace)) status = add_lock(p, p->files[i].path, err);
    }
    *is_busy = status == INGOT_OK && !lock_folders(p);
    if (status == INGOT_OK && !*is_busy) {
        status = change_names(p, err);
        if (status != INGOT_OK) undo_names(p, err);
        unlock_folders(p, p->lock_count);
        for (size_t i = 0; status == INGOT_OK && i < p->count; i++) {
            if (p->changes[i].old_path) ingot_os_remove(p->changes[i].old_path);
        }
    }
    ingot_os_release_signals(&callers);
    return status;
}

static ingot_status publish(publisher *p, ingot_watch confirm, void *context, ingot_error *err) {
    bool replaces, is_busy = true;
    INGOT_TRY(check_paths(p, &replaces, err));
    for (size_t i = 0; i < p->count; i++) INGOT_TRY(ingot_staged_finish(&p->files[i], replaces, err));
    for (double pause = 0.001; is_busy; pause = pause < INGOT_WATCH_SECONDS ? 2 * pause : pause) {
        if (confirm) INGOT_TRY(confirm(context, err));
        INGOT_TRY(try_names(p, &is_busy, err));
        if (is_busy) ingot_os_sleep(pause);
    }
    return INGOT_OK;
}

ingot_status ingot_publish(ingot_staged_file *files, size_t count, ingot_watch confirm, void *context,
                           ingot_error *err) {
    publisher p = {files, count, calloc(count + 1, sizeof *p.changes), .locks = calloc(count + 1, sizeof *p.locks)};
    const ingot_status status = p.changes && p.locks ? publish(&p, confirm, context, err) : ingot_fail_memory(err);
    for (size_t i = p.made_folders.count; status != INGOT_OK && i-- > 0;)
        ingot_os_remove_folder(p.made_folders.names[i]);
    for (size_t i = 0; p.changes && i < count; i++) free(p.changes[i].old_path);
    for (size_t i = 0; i < p.lock_count; i++) free(p.locks[i].path);
    ingot_name_list_free(&p.made_folders);
    free(p.changes);
    free(p.locks);
    return status;
}
