/* A source of one file that is in memory, under any name. */
#include "source/protocol.h"

static ingot_source_kind find_path(void *context, const char *path) {
    (void)context, (void)path;
    return INGOT_SOURCE_FILE;
}

static ingot_status open_path(void *context, const char *path, ingot_buffer **out, ingot_error *err) {
    (void)path, (void)err;
    *out = ingot_buffer_retain(context);
    return INGOT_OK;
}

static ingot_status list_path(void *context, const char *path, ingot_name_list *out, ingot_error *err) {
    (void)context, (void)path, (void)out;
    return ingot_fail_os(err, ENOTDIR, "cannot open");
}

static ingot_status resolve_path(void *context, const char *path, char **out, ingot_error *err) {
    *out = NULL;
    return list_path(context, path, NULL, err);
}

static void release(void *context) { ingot_buffer_release(context); }

ingot_status ingot_source_of_bytes(const void *bytes, size_t size, ingot_source **out, ingot_error *err) {
    static const ingot_protocol protocol = {
        .find = find_path, .open = open_path, .list = list_path, .resolve = resolve_path, .release = release};
    ingot_buffer *file;
    INGOT_TRY(ingot_buffer_copy_of(bytes, size, &file, err));
    return ingot_source_create(&protocol, file, out, err);
}
