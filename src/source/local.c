/* This machine's files. */
#include "base/path.h"
#include "os/file.h"
#include "source/protocol.h"

static ingot_source_kind find_path(void *context, const char *path) {
    (void)context;
    if (ingot_path_is_folder(path)) return INGOT_SOURCE_FOLDER;
    return ingot_path_exists(path) ? INGOT_SOURCE_FILE : INGOT_SOURCE_ABSENT;
}

static ingot_status open_path(void *context, const char *path, ingot_buffer **out, ingot_error *err) {
    (void)context;
    return ingot_buffer_open_file(path, out, err);
}

static int add_name(void *list, const char *name) { return ingot_name_list_add(list, name) ? 0 : ENOMEM; }

static ingot_status list_path(void *context, const char *path, ingot_name_list *out, ingot_error *err) {
    (void)context;
    return ingot_check_os(ingot_os_list(path, add_name, out), "cannot open", err);
}

static ingot_status resolve_path(void *context, const char *path, char **out, ingot_error *err) {
    (void)context;
    return ingot_check_os(ingot_os_resolve(path, out), "cannot open", err);
}

const ingot_protocol ingot_local_protocol = {find_path, open_path, list_path, resolve_path, NULL};
