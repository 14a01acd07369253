#include "base/path.h"

#include <stdio.h>
#include <string.h>

#include <ingot/hub.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "os/file.h"

bool ingot_is_address(const char *path) {
    return ingot_starts_with_any_case(path, "hf://") || ingot_starts_with_any_case(path, "http://") ||
           ingot_starts_with_any_case(path, "https://");
}

const char *ingot_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *ingot_path_folder(const char *path) {
    size_t length = (size_t)(ingot_path_name(path) - path);
    while (length > 1 && path[length - 1] == '/') length--;
    return length == 0 ? ingot_copy_text(".", 1) : ingot_copy_text(path, length);
}

bool ingot_path_is_top(const char *path) { return strcmp(path, ".") == 0 || strcmp(path, "/") == 0; }

char *ingot_path_join(const char *folder, const char *name) {
    char *path;
    return asprintf(&path, "%s%s%s", folder, ingot_ends_with(folder, "/") ? "" : "/", name) < 0 ? NULL : path;
}

char *ingot_path_beside(const char *path, const char *name) {
    char *beside;
    return asprintf(&beside, "%.*s%s", (int)(ingot_path_name(path) - path), path, name) < 0 ? NULL : beside;
}

bool ingot_path_has_extension(const char *path, const char *extension) {
    const size_t length = strlen(path), wanted = strlen(extension);
    return length >= wanted && ingot_same_ignoring_case(path + length - wanted, extension, wanted);
}

bool ingot_path_exists(const char *path) {
    ingot_os_facts facts;
    return ingot_os_link_facts(path, &facts) == 0;
}

bool ingot_path_is_folder(const char *path) {
    ingot_os_facts facts;
    return ingot_os_path_facts(path, &facts) == 0 && facts.kind == INGOT_OS_FOLDER;
}

/* Windows' forms count on every system, so that a model means the same wherever it is opened. */
#define SEPARATORS "/\\"

static bool starts_with_drive(const char *name) {
    const int letter = *name | ('a' - 'A');
    return letter >= 'a' && letter <= 'z' && name[1] == ':';
}

ingot_status ingot_path_check_inside(const char *name, ingot_error *err) {
    if (!*name) return ingot_fail(err, INGOT_ERR_BAD_FILE, "it names a file with an empty path");
    if (strchr(SEPARATORS, *name) || starts_with_drive(name)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "the path '%.200s' is absolute; it must not be outside the model's folder", name);
    }
    for (const char *step = name; *step; step += strspn(step, SEPARATORS)) {
        const size_t length = strcspn(step, SEPARATORS);
        if (length == 2 && ingot_starts_with(step, ".."))
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "the path '%.200s' leads outside the model's folder", name);
        step += length;
    }
    return INGOT_OK;
}
