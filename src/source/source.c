#include "source/source.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/hub.h>

#include "base/memory.h"
#include "base/path.h"
#include "source/http/url.h"
#include "source/hub/address.h"
#include "source/protocol.h"

typedef struct redirection {
    const char *name;
    ingot_source *from; /* NULL hides the name. */
    struct redirection *next;
} redirection;

struct ingot_source {
    ingot_refcount references;
    const ingot_protocol *protocol;
    void *context;
    ingot_source *parent;      /* NULL, or the source that it is a folder of, which keeps `context` alive. */
    char *place;               /* NULL if names are whole paths. */
    char *entry, *caveat;      /* NULL, or what ingot_source_entry() and ingot_source_caveat() give. */
    redirection *redirections; /* The latest first. */
};

static ingot_source local_files = {.references = 1, .protocol = &ingot_local_protocol};

ingot_source *ingot_local_files(void) { return &local_files; }

ingot_status ingot_source_create(const ingot_protocol *protocol, void *context, ingot_source **out, ingot_error *err) {
    if (!(*out = malloc(sizeof **out))) {
        if (protocol->release) protocol->release(context);
        return ingot_fail_memory(err);
    }
    **out = (ingot_source){.references = 1, .protocol = protocol, .context = context};
    return INGOT_OK;
}

/* Adds `path` to a failure, and frees it. */
static ingot_status finish_with(char *path, ingot_status status, ingot_error *err) {
    ingot_in_file(path, status, err);
    free(path);
    return status;
}

ingot_status ingot_address_shown(const char *path, char **out, ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    ingot_bytes entry = {0};
    if (!ingot_is_url(path)) {
        ingot_bytes_text(&entry, path);
    } else if (!ingot_hub_address_of_url(path, &entry)) {
        ingot_url_append_without_secrets(&entry, path);
    }
    return ingot_bytes_take_text(&entry, out, err);
}

ingot_status ingot_source_for(const char *path, ingot_source **out, ingot_error *err) {
    *out = ingot_is_address(path) ? NULL : &local_files;
    if (*out) return INGOT_OK;
    char *entry, *caveat = NULL;
    INGOT_TRY(ingot_address_shown(path, &entry, err));
    const ingot_status status =
        ingot_is_url(entry) ? ingot_web_source(path, entry, out, err) : ingot_hub_source(entry, out, &caveat, err);
    if (status != INGOT_OK) {
        free(caveat);
        return finish_with(entry, status, err);
    }
    (*out)->entry = entry;
    (*out)->caveat = caveat;
    return INGOT_OK;
}

ingot_status ingot_address_pin(const char *path, char **out, ingot_error *err) {
    INGOT_REQUIRE(path && out, err);
    *out = NULL;
    char *entry = NULL;
    if (ingot_is_address(path)) INGOT_TRY(ingot_address_shown(path, &entry, err));
    if (entry && !ingot_is_url(entry)) return finish_with(entry, ingot_hub_pin(entry, out, err), err);
    free(entry);
    return (*out = strdup(path)) ? INGOT_OK : ingot_fail_memory(err);
}

const char *ingot_source_entry(const ingot_source *source, const char *path) {
    return source->entry ? source->entry : path;
}

const char *ingot_source_caveat(const ingot_source *source) { return source->caveat; }

static char *path_of(const ingot_source *source, const char *name) {
    if (!source->place) return strdup(name);
    return *name ? ingot_path_join(source->place, name) : strdup(source->place);
}

ingot_status ingot_source_redirect(ingot_source *source, const char *name, const ingot_source *from, ingot_error *err) {
    redirection *added = malloc(sizeof *added);
    if (!added) return ingot_fail_memory(err);
    *added = (redirection){name, ingot_source_retain(from), source->redirections};
    source->redirections = added;
    return INGOT_OK;
}

/* The source that has `name`, or `if_hidden`. */
static const ingot_source *holder_of(const ingot_source *source, const char *name, const ingot_source *if_hidden) {
    for (const redirection *r = source->redirections; r; r = r->next) {
        const size_t length = strlen(r->name);
        if (strncmp(name, r->name, length) == 0 && (!name[length] || name[length] == '/'))
            return r->from ? r->from : if_hidden;
    }
    return source;
}

ingot_status ingot_source_below(const ingot_source *source, const char *folder, ingot_source **out, ingot_error *err) {
    source = holder_of(source, folder, source);
    char *place = path_of(source, folder);
    *out = place ? malloc(sizeof **out) : NULL;
    if (!*out) {
        free(place);
        return ingot_fail_memory(err);
    }
    **out = (ingot_source){1, source->protocol, source->context, ingot_source_retain(source), .place = place};
    return INGOT_OK;
}

ingot_source *ingot_source_retain(const ingot_source *source) {
    ingot_source *shared = (ingot_source *)source;
    if (shared && shared != &local_files) ingot_refcount_add(&shared->references);
    return shared;
}

void ingot_source_release(ingot_source *source) {
    if (!source || source == &local_files || !ingot_refcount_drop(&source->references)) return;
    if (!source->parent && source->protocol->release) source->protocol->release(source->context);
    for (redirection *r; (r = source->redirections); free(r)) {
        source->redirections = r->next;
        ingot_source_release(r->from);
    }
    ingot_source_release(source->parent);
    free(source->place);
    free(source->entry);
    free(source->caveat);
    free(source);
}

ingot_source_kind ingot_source_find(const ingot_source *source, const char *name) {
    if (!(source = holder_of(source, name, NULL))) return INGOT_SOURCE_ABSENT;
    char *path = path_of(source, name);
    const ingot_source_kind kind = path ? source->protocol->find(source->context, path) : INGOT_SOURCE_FILE;
    free(path);
    return kind;
}

ingot_status ingot_source_open(const ingot_source *source, const char *name, ingot_buffer **out, ingot_error *err) {
    *out = NULL;
    if (!holder_of(source, name, NULL))
        return ingot_in_source(source, name, ingot_fail_os(err, ENOENT, "cannot open"), err);
    source = holder_of(source, name, source);
    char *path = path_of(source, name);
    if (!path) return ingot_fail_memory(err);
    return finish_with(path, source->protocol->open(source->context, path, out, err), err);
}

/* With `source`, also those that it redirects. */
static void drop_hidden(ingot_name_list *list, const ingot_source *source) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->names[i][0] == '.' || (source && holder_of(source, list->names[i], NULL) != source)) {
            free(list->names[i]);
        } else {
            list->names[kept++] = list->names[i];
        }
    }
    list->count = kept;
}

static ingot_status add_redirected(const ingot_source *source, ingot_name_list *list, ingot_error *err) {
    for (const redirection *r = source->redirections; r; r = r->next) {
        const redirection *latest = source->redirections;
        while (strcmp(latest->name, r->name) != 0) latest = latest->next;
        if (latest == r && ingot_source_has(source, r->name) && !ingot_name_list_add(list, r->name))
            return ingot_fail_memory(err);
    }
    return INGOT_OK;
}

ingot_status ingot_source_list(const ingot_source *source, const char *folder, ingot_name_list *out, ingot_error *err) {
    *out = (ingot_name_list){0};
    source = holder_of(source, folder, source);
    char *path = path_of(source, folder);
    if (!path) return ingot_fail_memory(err);
    ingot_status status = source->protocol->list(source->context, path, out, err);
    drop_hidden(out, *folder ? NULL : source);
    if (status == INGOT_OK && !*folder) status = add_redirected(source, out, err);
    if (status != INGOT_OK) ingot_name_list_free(out);
    ingot_name_list_sort(out);
    return finish_with(path, status, err);
}

const char *ingot_source_place(const ingot_source *source) { return source->place; }

ingot_status ingot_source_resolve(const ingot_source *source, char **out, ingot_error *err) {
    return ingot_in_file(source->place, source->protocol->resolve(source->context, source->place, out, err), err);
}

ingot_status ingot_in_source(const ingot_source *source, const char *name, ingot_status status, ingot_error *err) {
    return status == INGOT_OK ? INGOT_OK : finish_with(path_of(holder_of(source, name, source), name), status, err);
}
