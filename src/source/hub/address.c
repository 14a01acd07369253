#include "source/hub/address.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "source/http/url.h"
#include "source/hub/settings.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* The length of the "owner/name" that `text` starts with, or 0. */
static size_t repository_length(const char *text) {
    const size_t owner = strspn(text, NAME_LETTERS);
    if (owner == strspn(text, ".") || text[owner] != '/') return 0;
    const size_t name = strspn(text + owner + 1, NAME_LETTERS);
    return name == strspn(text + owner + 1, ".") ? 0 : owner + 1 + name;
}

/* Passes any kind, and returns it. */
static const char *take_kind(const char **text) {
    static const char *const kinds[] = {"models", "datasets", "spaces", "kernels", "buckets"};
    for (size_t i = 0; i < INGOT_COUNT_OF(kinds); i++) {
        const size_t length = strlen(kinds[i]);
        if (!ingot_starts_with(*text, kinds[i]) || (*text)[length] != '/') continue;
        *text += length + 1;
        return kinds[i];
    }
    return kinds[0];
}

static size_t revision_length(const char *text) {
    const size_t prefix = ingot_starts_with(text, "refs/pr/")        ? strlen("refs/pr/")
                          : ingot_starts_with(text, "refs/convert/") ? strlen("refs/convert/")
                                                                     : 0;
    return prefix + strcspn(text + prefix, "/");
}

static ingot_status fail_form(ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "expected hf://owner/name, with an optional @revision and /path");
}

ingot_status ingot_hub_address_parse(const char *text, ingot_hub_address *out, ingot_error *err) {
    const char *at = text + strlen(INGOT_HUB_SCHEME);
    *out = (ingot_hub_address){.kind = take_kind(&at)};
    const size_t length = repository_length(at);
    const bool is_bucket = strcmp(out->kind, "buckets") == 0;
    if (length == 0 || !strchr("@/", at[length])) return fail_form(err);
    out->repository = ingot_copy_text(at, length);
    at += length;
    out->revision_at = (size_t)(at - text);
    const size_t revision = *at == '@' ? revision_length(at + 1) : 0;
    if (*at == '@' && is_bucket) return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "a bucket has no revisions");
    if (*at == '@' && revision == 0) return fail_form(err);
    out->root = ingot_copy_text(text, out->revision_at + (revision > 0) + revision);
    if (!out->repository || !out->root) return ingot_fail_memory(err);
    if (is_bucket) return INGOT_OK;
    ingot_bytes name = {0};
    ingot_url_decode(&name, revision > 0 ? at + 1 : "main", revision > 0 ? revision : strlen("main"));
    INGOT_TRY(ingot_bytes_take_text(&name, &out->revision, err));
    return ingot_path_check_inside(out->revision, NULL) == INGOT_OK ? INGOT_OK : fail_form(err);
}

void ingot_hub_address_free(ingot_hub_address *address) {
    free(address->repository);
    free(address->revision);
    free(address->root);
}

char *ingot_hub_inner_path(const ingot_hub_address *address, const char *path) {
    if (!ingot_starts_with(path, address->root) || !strchr("/", path[strlen(address->root)])) return NULL;
    path += strlen(address->root);
    char *inner = malloc(strlen(path) + 1);
    size_t used = 0;
    for (size_t length; inner && *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        const bool is_dots = length <= 2 && strspn(path, ".") == length;
        if (!is_dots) {
            if (used > 0) inner[used++] = '/';
            memcpy(inner + used, path, length);
            used += length;
        } else if (length == 2 && used == 0) {
            free(inner);
            return NULL;
        } else if (length == 2) {
            while (used > 0 && inner[--used] != '/') continue;
        }
    }
    if (inner) inner[used] = '\0';
    return inner;
}

bool ingot_hub_address_of_url(const char *url, ingot_bytes *out) {
    static const char *const views[] = {"/resolve/", "/blob/", "/tree/"};
    size_t length;
    const char *endpoint = ingot_hub_endpoint(&length);
    if (strnlen(url, length) < length || !ingot_same_ignoring_case(url, endpoint, length) || url[length] != '/')
        return false;
    const char *start = url + length + 1, *at = start, *revision = NULL;
    if (strcmp(take_kind(&at), "buckets") == 0 || repository_length(at) == 0) return false;
    at += repository_length(at);
    for (size_t i = 0; i < INGOT_COUNT_OF(views); i++) {
        if (ingot_starts_with(at, views[i])) revision = at + strlen(views[i]);
    }
    /* Another endpoint's server may have files of its own, two steps from its top. */
    const bool is_page = strchr("?#", at[*at == '/']) && ingot_url_same_origin(url, INGOT_PUBLIC_HUB);
    if (!revision && !is_page) return false;
    ingot_bytes_printf(out, INGOT_HUB_SCHEME "%.*s", (int)(at - start), start);
    if (!revision) return true;
    const size_t end = strcspn(revision, "?#"), path = ingot_min(revision_length(revision), end);
    ingot_bytes_printf(out, "@%.*s", (int)path, revision);
    ingot_url_decode(out, revision + path, end - path);
    return true;
}
