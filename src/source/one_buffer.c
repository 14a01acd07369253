/* A source that has one file, whose bytes a caller gives. */
#include <stdlib.h>
#include <string.h>

#include "source/protocol.h"

typedef struct {
    ingot_buffer *bytes;
    char name[];
} only_file;

static ingot_source_kind find_file(void *context, const char *path) {
    return strcmp(((const only_file *)context)->name, path) == 0 ? INGOT_SOURCE_FILE : INGOT_SOURCE_ABSENT;
}

static ingot_status open_file(void *context, const char *path, ingot_buffer **out, ingot_error *err) {
    if (find_file(context, path) == INGOT_SOURCE_ABSENT)
        return ingot_fail(err, INGOT_ERR_NOT_FOUND, "a model that is opened from a buffer can read no other file");
    *out = ingot_buffer_retain(((only_file *)context)->bytes);
    return INGOT_OK;
}

static ingot_status list_nothing(void *context, const char *path, ingot_name_list *out, ingot_error *err) {
    (void)context, (void)path, (void)out, (void)err;
    return INGOT_OK;
}

static ingot_status keep_path(void *context, const char *path, char **out, ingot_error *err) {
    (void)context;
    *out = strdup(path);
    return *out ? INGOT_OK : ingot_fail_memory(err);
}

static void release_file(void *context) {
    ingot_buffer_release(((only_file *)context)->bytes);
    free(context);
}

ingot_status ingot_source_of_buffer(ingot_buffer *buffer, const char *name, ingot_source **out, ingot_error *err) {
    static const ingot_protocol protocol = {
        .find = find_file, .open = open_file, .list = list_nothing, .resolve = keep_path, .release = release_file};
    const size_t name_size = strlen(name) + 1;
    only_file *file = malloc(sizeof *file + name_size);
    if (!file) return ingot_fail_memory(err);
    file->bytes = ingot_buffer_retain(buffer);
    memcpy(file->name, name, name_size);
    return ingot_source_create(&protocol, file, out, err);
}
