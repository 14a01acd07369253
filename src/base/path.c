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

static bool starts_with_drive(const char *name) {
    const int letter = *name | ('a' - 'A');
    return letter >= 'a' && letter <= 'z' && name[1] == ':';
}

static bool is_separator(char c) { return c && strchr(INGOT_OS_SEPARATORS, c); }

/* Any drive, such as "C:", and any separator that then starts the path. */
static size_t root_length(const char *path) {
    const size_t drive = INGOT_OS_HAS_DRIVES && starts_with_drive(path) ? 2 : 0;
    return drive + is_separator(path[drive]);
}

const char *ingot_path_name(const char *path) {
    const char *const first = path + root_length(path), *name = path + strlen(path);
    while (name > first && !is_separator(name[-1])) name--;
    return name;
}

char *ingot_path_folder(const char *path) {
    size_t length = (size_t)(ingot_path_name(path) - path);
    while (length > root_length(path) && is_separator(path[length - 1])) length--;
    return length == 0 ? ingot_copy_text(".", 1) : ingot_copy_text(path, length);
}

bool ingot_path_is_rooted(const char *path) { return root_length(path) > 0; }
bool ingot_path_is_top(const char *path) { return strcmp(path, ".") == 0 || (*path && !path[root_length(path)]); }
bool ingot_path_means_folder(const char *path) {
    return (*path && !*ingot_path_name(path)) || ingot_path_is_folder(path);
}

char *ingot_path_join(const char *folder, const char *name) {
    return ingot_format_text("%s%s%s", folder, *folder && !*ingot_path_name(folder) ? "" : "/", name);
}

char *ingot_path_beside(const char *path, const char *name) {
    return ingot_format_text("%.*s%s", (int)(ingot_path_name(path) - path), path, name);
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
