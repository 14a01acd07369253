/* A repository on the Hugging Face hub, as a source. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "source/http/connection.h"
#include "source/hub/heads.h"
#include "source/protocol.h"

typedef struct {
    ingot_repository repository;
    _Atomic(const char *) last_opened;
} hub;

/* The first file whose path is not before `path`. */
static size_t first_from(const ingot_repository *repository, const char *path) {
    size_t low = 0, high = repository->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(repository->files[middle].path, path) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* What a path leads to. */
typedef struct {
    ingot_source_kind kind;
    size_t index; /* Of the file, or of the folder's first. */
    char *text;   /* The path in the snapshot if there is one, or else what the paths of a folder's files start with. */
} target;

static target locate(const ingot_repository *repository, const char *path) {
    char *inner = ingot_hub_inner_path(&repository->address, path);
    target t = {INGOT_SOURCE_ABSENT, 0, NULL};
    if (inner && repository->snapshot) {
        t.text = ingot_path_join(repository->snapshot, inner);
        t.kind = t.text ? ingot_local_protocol.find(NULL, t.text) : INGOT_SOURCE_FILE;
    } else if (inner) {
        t.index = first_from(repository, inner);
        const bool is_file = t.index < repository->count && strcmp(repository->files[t.index].path, inner) == 0;
        if (!is_file) t.text = *inner ? ingot_path_join(inner, "") : strdup("");
        if (t.text) t.index = first_from(repository, t.text);
        const bool has_files =
            t.text && t.index < repository->count && ingot_starts_with(repository->files[t.index].path, t.text);
        t.kind = is_file ? INGOT_SOURCE_FILE : has_files || !*inner ? INGOT_SOURCE_FOLDER : INGOT_SOURCE_ABSENT;
    }
    free(inner);
    return t;
}

static ingot_source_kind find(void *context, const char *path) {
    const target t = locate(&((hub *)context)->repository, path);
    free(t.text);
    return t.kind;
}

static ingot_status check_kind(const ingot_repository *repository, const target *t, ingot_source_kind wanted,
                               ingot_error *err) {
    if (t->kind == wanted) return repository->snapshot && !t->text ? ingot_fail_memory(err) : INGOT_OK;
    if (t->kind != INGOT_SOURCE_ABSENT)
        return ingot_fail_os(err, wanted == INGOT_SOURCE_FILE ? EISDIR : ENOTDIR, "cannot open");
    ingot_error_set(err, INGOT_ERR_NOT_FOUND, "not found in %s",
                    repository->snapshot ? "the cache's copy of the repository" : "the repository");
    if (err) err->os_error = ENOENT;
    return INGOT_ERR_NOT_FOUND;
}

static ingot_status open_listed(hub *h, size_t index, ingot_buffer **out, ingot_error *err) {
    ingot_hub_file *file = &h->repository.files[index];
    const char *previous = atomic_exchange(&h->last_opened, file->path);
    if ((*out = ingot_repository_cached(&h->repository, file))) return INGOT_OK;
    /* Two such files in a row are the start of a set. A failure may be another file's, so that is left to its reader.
     */
    if (!atomic_load(&file->remote) && previous && ingot_are_numbered_alike(previous, file->path) &&
        ingot_fetch_heads(&h->repository, index, NULL) == INGOT_ERR_CANCELLED)
        return ingot_fail(err, INGOT_ERR_CANCELLED, "cancelled");
    INGOT_TRY(ingot_repository_remote(&h->repository, file, out, err));
    ingot_buffer_retain(*out);
    return INGOT_OK;
}

static ingot_status open_file(void *context, const char *path, ingot_buffer **out, ingot_error *err) {
    hub *h = context;
    const target t = locate(&h->repository, path);
    ingot_status status = check_kind(&h->repository, &t, INGOT_SOURCE_FILE, err);
    if (status == INGOT_OK)
        status = h->repository.snapshot ? ingot_buffer_open_file(t.text, out, err) : open_listed(h, t.index, out, err);
    free(t.text);
    return status;
}

static ingot_status list_names(const ingot_repository *repository, const target *folder, ingot_name_list *out,
                               ingot_error *err) {
    for (size_t i = folder->index; i < repository->count && ingot_starts_with(repository->files[i].path, folder->text);
         i++) {
        const char *rest = repository->files[i].path + strlen(folder->text);
        char *name = ingot_copy_text(rest, strcspn(rest, "/"));
        const bool is_known = name && out->count > 0 && strcmp(out->names[out->count - 1], name) == 0;
        const bool is_listed = is_known || (name && ingot_name_list_add(out, name));
        free(name);
        if (!is_listed) return ingot_fail_memory(err);
    }
    return INGOT_OK;
}

static ingot_status list(void *context, const char *path, ingot_name_list *out, ingot_error *err) {
    const ingot_repository *repository = &((hub *)context)->repository;
    const target t = locate(repository, path);
    ingot_status status = check_kind(repository, &t, INGOT_SOURCE_FOLDER, err);
    if (status == INGOT_OK && !t.text) status = ingot_fail_memory(err);
    if (status == INGOT_OK)
        status = repository->snapshot ? ingot_local_protocol.list(NULL, t.text, out, err)
                                      : list_names(repository, &t, out, err);
    free(t.text);
    return status;
}

/* Without the revision, so that a model has the name of its repository. */
static ingot_status resolve(void *context, const char *path, char **out, ingot_error *err) {
    const ingot_hub_address *address = &((hub *)context)->repository.address;
    char *inner = ingot_hub_inner_path(address, path);
    *out = inner ? ingot_format_text("/%s%s%s", address->repository, *inner ? "/" : "", inner) : NULL;
    free(inner);
    return *out ? INGOT_OK : ingot_fail_memory(err);
}

static void release(void *context) {
    ingot_repository_close(&((hub *)context)->repository);
    free(context);
}

static const ingot_protocol protocol = {find, open_file, list, resolve, release};

ingot_status ingot_hub_source(const char *address, ingot_source **out, char **caveat, ingot_error *err) {
    hub *h = calloc(1, sizeof *h);
    if (!h) return ingot_fail_memory(err);
    const ingot_repository *repository = &h->repository;
    ingot_status status = ingot_repository_open(address, &h->repository, err);
    if (status == INGOT_OK) status = ingot_repository_list(&h->repository, err);
    if (status == INGOT_OK && repository->snapshot) {
        const bool is_outage = repository->hub_outage.status != INGOT_OK;
        *caveat =
            ingot_format_text("the cache's copy of the repository stands in for the hub, and may be old or partial: %s",
                              is_outage ? repository->hub_outage.message : "HF_HUB_OFFLINE is set");
        if (!*caveat) status = ingot_fail_memory(err);
    }
    if (status == INGOT_OK) return ingot_source_create(&protocol, h, out, err);
    release(h);
    return status;
}

ingot_status ingot_hub_pin(const char *address, char **out, ingot_error *err) {
    ingot_repository repository;
    ingot_status status = ingot_repository_open(address, &repository, err);
    if (status == INGOT_OK && !repository.snapshot) status = ingot_connections_load(err);
    if (status == INGOT_OK) {
        ingot_bytes pinned = {0};
        ingot_bytes_printf(&pinned, "%.*s%s%s%s", (int)repository.address.revision_at, address,
                           *repository.commit ? "@" : "", repository.commit, address + strlen(repository.address.root));
        status = ingot_bytes_take_text(&pinned, out, err);
    }
    ingot_repository_close(&repository);
    return status;
}
