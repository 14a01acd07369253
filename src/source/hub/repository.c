#include "source/hub/repository.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "source/http/environment.h"
#include "source/http/remote_buffer.h"
#include "source/http/url.h"
#include "source/hub/settings.h"
#include "source/load.h"

enum { MOST_FILES = 200000, MOST_PAGES = 1000, MOST_PAGE_BYTES = 32 << 20, LONGEST_PATH = 1024 };

static bool is_hex(const char *text, size_t least, size_t most) {
    const size_t length = text ? strlen(text) : 0;
    return length >= least && length <= most && strspn(text, INGOT_HEX_DIGITS) == length;
}

static bool take_commit(ingot_repository *repository, const char *text) {
    if (!is_hex(text, INGOT_COMMIT_DIGITS, INGOT_COMMIT_DIGITS)) return false;
    for (size_t i = 0; i < INGOT_COMMIT_DIGITS; i++) repository->commit[i] = (char)(text[i] | ('a' - 'A'));
    return true;
}

static void start_url(ingot_bytes *url, const ingot_repository *repository, bool is_api) {
    size_t length;
    const char *endpoint = ingot_hub_endpoint(&length), *kind = repository->address.kind;
    ingot_bytes_printf(url, "%.*s%s", (int)length, endpoint, is_api ? "/api" : "");
    if (is_api || strcmp(kind, "models") != 0) ingot_bytes_printf(url, "/%s", kind);
    ingot_bytes_printf(url, "/%s", repository->address.repository);
}

/* ---- The cache */

/* Frees `path`, which may be NULL. */
static ingot_buffer *open_if_sized(char *path, uint64_t size) {
    ingot_buffer *copy = NULL;
    if (path) ingot_buffer_open_file(path, &copy, NULL);
    free(path);
    if (copy && ingot_buffer_size(copy) == size) return copy;
    ingot_buffer_release(copy);
    return NULL;
}

ingot_buffer *ingot_repository_cached(const ingot_repository *repository, const ingot_hub_file *file) {
    ingot_buffer *copy = open_if_sized(ingot_format_text("%s/blobs/%s", repository->cache, file->tag), file->size);
    if (copy || !*repository->commit) return copy;
    return open_if_sized(ingot_format_text("%s/snapshots/%s/%s", repository->cache, repository->commit, file->path),
                         file->size);
}

/* The cache's snapshot of the commit, or until that is known, of the revision. NULL if it has none. */
static char *find_snapshot(const ingot_repository *repository) {
    enum { LONGEST_REFERENCE = 256 };
    if (!repository->address.revision) return NULL;
    char *path, *named = NULL;
    size_t length;
    if (!*repository->commit &&
        (path = ingot_format_text("%s/refs/%s", repository->cache, repository->address.revision))) {
        if (ingot_load_text(ingot_local_files(), path, LONGEST_REFERENCE, &named, &length, NULL) == INGOT_OK)
            named[strcspn(named, "\n")] = '\0';
        free(path);
    }
    const char *commit = named ? named : repository->commit;
    path =
        is_hex(commit, 1, INGOT_COMMIT_DIGITS) ? ingot_format_text("%s/snapshots/%s", repository->cache, commit) : NULL;
    free(named);
    if (path && ingot_path_is_folder(path)) return path;
    free(path);
    return NULL;
}

static void use_snapshot(ingot_repository *repository, char *snapshot) {
    repository->snapshot = snapshot;
    take_commit(repository, ingot_path_name(snapshot));
}

/* ---- The hub's API */

typedef struct {
    ingot_transfer transfer;
    ingot_bytes body, links;
} page;

static ingot_status begin_page(ingot_transfer *transfer, const ingot_reply *reply, bool is_from_hub, ingot_error *err) {
    (void)is_from_hub;
    page *p = (page *)transfer;
    ingot_bytes_free(&p->body);
    ingot_bytes_free(&p->links);
    const char *links = ingot_reply_header(reply, "Link");
    ingot_bytes_text(&p->links, links ? links : "");
    return ingot_bytes_check(&p->links, err);
}

static ingot_status receive_page(ingot_transfer *transfer, const uint8_t *data, size_t size, ingot_error *err) {
    ingot_bytes *body = &((page *)transfer)->body;
    if (body->size + size > MOST_PAGE_BYTES)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the hub's answer is past the limit of %d bytes",
                          MOST_PAGE_BYTES);
    ingot_bytes_append(body, data, size);
    return ingot_bytes_check(body, err);
}

static ingot_status fail_answer(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "the answer is not what the hub's API gives; check HF_ENDPOINT and any proxy");
}

/* Makes `*url` that of the next page, or empty. A Link is a list of <URL>; rel="RELATION". */
static ingot_status turn_page(const char *links, ingot_bytes *url, ingot_error *err) {
    const size_t origin = ingot_url_origin_length((const char *)url->data);
    for (const char *link = strchr(links, '<'), *later; link; link = later) {
        const size_t length = strcspn(++link, ">");
        later = strchr(link + length, '<');
        const char *relation = strstr(link + length, "next");
        if (!relation || (later && relation > later)) continue;
        if (*link != '/' && !ingot_is_url(link)) return fail_answer(err);
        url->size = *link == '/' ? origin : 0;
        ingot_bytes_append(url, link, length);
        return INGOT_OK;
    }
    ingot_bytes_free(url);
    return INGOT_OK;
}

/* If the hub is down and the cache has a snapshot, this succeeds with that in place of an answer. */
static ingot_status get_page(ingot_repository *repository, ingot_bytes *url, ingot_json_document *out,
                             ingot_error *err) {
    *out = (ingot_json_document){0};
    INGOT_TRY(ingot_bytes_check(url, err));
    char *snapshot = find_snapshot(repository);
    page p = {.transfer = {.url = (const char *)url->data,
                           .begin = begin_page,
                           .receive = receive_page,
                           .has_alternative = snapshot != NULL}};
    ingot_status status = ingot_client_get(repository->client, &p.transfer, &repository->hub_outage);
    if (status == INGOT_OK) {
        const char *text = p.body.data ? (const char *)p.body.data : "";
        status = ingot_json_parse(text, p.body.size, out, err);
        if (status == INGOT_ERR_BAD_JSON) status = fail_answer(err);
        if (status == INGOT_OK) status = turn_page((const char *)p.links.data, url, err);
    } else if (snapshot && p.transfer.is_unreachable) {
        use_snapshot(repository, snapshot);
        snapshot = NULL;
        status = INGOT_OK;
    } else if (err) {
        *err = repository->hub_outage;
    }
    free(snapshot);
    ingot_bytes_free(&p.body);
    ingot_bytes_free(&p.links);
    return status;
}

static ingot_status ask_for_commit(ingot_repository *repository, ingot_error *err) {
    ingot_bytes url = {0};
    start_url(&url, repository, true);
    ingot_bytes_text(&url, "/revision/");
    ingot_url_encode(&url, repository->address.revision, "");
    ingot_json_document answer;
    ingot_status status = get_page(repository, &url, &answer, err);
    if (status == INGOT_OK && !repository->snapshot &&
        !take_commit(repository, ingot_json_string(ingot_json_get(answer.root, "sha"))))
        status = fail_answer(err);
    ingot_json_free(&answer);
    ingot_bytes_free(&url);
    return status;
}

ingot_status ingot_repository_open(const char *address, ingot_repository *out, ingot_error *err) {
    *out = (ingot_repository){0};
    INGOT_TRY(ingot_hub_address_parse(address, &out->address, err));
    INGOT_TRY(ingot_hub_cache_folder(out->address.kind, out->address.repository, &out->cache, err));
    const bool needs_commit = out->address.revision && !take_commit(out, out->address.revision);
    if (!ingot_variable_is_on("HF_HUB_OFFLINE")) {
        INGOT_TRY(ingot_hub_client_new(&out->client, err));
        return needs_commit ? ask_for_commit(out, err) : INGOT_OK;
    }
    char *snapshot = find_snapshot(out);
    if (!snapshot) {
        return ingot_fail(err, INGOT_ERR_NOT_FOUND,
                          "the hub's cache has no copy of it, and HF_HUB_OFFLINE forbids downloading it; unset that");
    }
    use_snapshot(out, snapshot);
    return INGOT_OK;
}

static ingot_status check_listed_path(const char *path, ingot_error *err) {
    if (strlen(path) > LONGEST_PATH)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "a path is past the limit of %d bytes", LONGEST_PATH);
    INGOT_TRY(ingot_path_check_inside(path, err));
    if (ingot_starts_with(path, "./") || strstr(path, "/./") || strstr(path, "//") || ingot_ends_with(path, "/"))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the path '%.200s' has a step that names nothing", path);
    return INGOT_OK;
}

static ingot_status add_file(ingot_repository *repository, const ingot_json *item, ingot_error *err) {
    const char *path = ingot_json_string(ingot_json_get(item, "path"));
    const ingot_json *large = ingot_json_get(item, "lfs");
    const char *tag = ingot_json_string(ingot_json_get(ingot_json_is(large, INGOT_JSON_OBJECT) ? large : item, "oid"));
    uint64_t size;
    if (!path || !ingot_json_u64(ingot_json_get(item, "size"), &size) || size > INT64_MAX) return fail_answer(err);
    INGOT_TRY(ingot_in(NULL, "the hub's listing", check_listed_path(path, err), err));
    if (repository->count == MOST_FILES)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the repository is past the limit of %d files", MOST_FILES);
    ingot_hub_file *files = ingot_grow(repository->files, &repository->capacity, repository->count + 1, sizeof *files);
    if (!files) return ingot_fail_memory(err);
    repository->files = files;
    ingot_hub_file *file = &files[repository->count++];
    *file = (ingot_hub_file){.path = strdup(path), .size = size};
    if (is_hex(tag, 1, INGOT_LONGEST_TAG)) memcpy(file->tag, tag, strlen(tag) + 1);
    return file->path ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status add_files(ingot_repository *repository, const ingot_json *items, ingot_error *err) {
    if (!ingot_json_is(items, INGOT_JSON_ARRAY)) return fail_answer(err);
    INGOT_JSON_EACH_ITEM (item, items) {
        if (ingot_json_equals(ingot_json_get(item, "type"), "file")) INGOT_TRY(add_file(repository, item, err));
    }
    return INGOT_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const ingot_hub_file *)a)->path, ((const ingot_hub_file *)b)->path);
}

ingot_status ingot_repository_list(ingot_repository *repository, ingot_error *err) {
    ingot_bytes url = {0};
    start_url(&url, repository, true);
    ingot_bytes_printf(&url, "/tree%s%s?recursive=true", *repository->commit ? "/" : "", repository->commit);
    ingot_status status = ingot_bytes_check(&url, err);
    for (int pages = 0; status == INGOT_OK && !repository->snapshot && (url.data || url.failed); pages++) {
        ingot_json_document items = {0};
        status = pages < MOST_PAGES ? get_page(repository, &url, &items, err)
                                    : ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED,
                                                 "the hub's listing is past the limit of %d pages", MOST_PAGES);
        if (status == INGOT_OK && !repository->snapshot) status = add_files(repository, items.root, err);
        ingot_json_free(&items);
    }
    ingot_bytes_free(&url);
    if (status == INGOT_OK && repository->count > 0)
        qsort(repository->files, repository->count, sizeof *repository->files, compare_paths);
    return status;
}

void ingot_repository_close(ingot_repository *repository) {
    for (size_t i = 0; i < repository->count; i++) {
        free(repository->files[i].path);
        ingot_buffer_release(repository->files[i].remote);
    }
    free(repository->files);
    free(repository->snapshot);
    free(repository->cache);
    ingot_client_release(repository->client);
    ingot_hub_address_free(&repository->address);
}

ingot_status ingot_repository_remote(const ingot_repository *repository, ingot_hub_file *file, ingot_buffer **out,
                                     ingot_error *err) {
    if ((*out = atomic_load(&file->remote))) return INGOT_OK;
    ingot_bytes url = {0};
    start_url(&url, repository, false);
    ingot_bytes_printf(&url, "/resolve/%s%s", repository->commit, *repository->commit ? "/" : "");
    ingot_url_encode(&url, file->path, *repository->commit ? "/" : "");
    ingot_remote_file remote = {.size = file->size};
    INGOT_TRY(ingot_bytes_take_text(&url, &remote.url, err));
    remote.client = ingot_client_retain(repository->client);
    memcpy(remote.commit, repository->commit, sizeof remote.commit);
    memcpy(remote.tag, file->tag, sizeof remote.tag);
    ingot_buffer *made;
    INGOT_TRY(ingot_remote_buffer_new(&remote, &made, err));
    if (atomic_compare_exchange_strong(&file->remote, out, made)) {
        *out = made;
    } else {
        ingot_buffer_release(made);
    }
    return INGOT_OK;
}
