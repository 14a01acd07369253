/* A cmocka fixture that runs a test inside a new, empty folder. */
#ifndef INGOT_TESTS_SCRATCH_FOLDER_H
#define INGOT_TESTS_SCRATCH_FOLDER_H

#include <unistd.h>

#include "base/path.h"
#include "base/staged_file.h"
#include "os/file.h"
#include "support/test.h"

static inline int enter_scratch_folder(void **state) {
    *state = ingot_hidden_path(".", "scratch");
    return !*state || ingot_os_make_folder(*state) || chdir(*state) ? -1 : 0;
}

static inline int remove_entry(void *folder, const char *name) {
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return 0;
    char *path = ingot_path_join(folder, name);
    ingot_os_facts facts;
    int cause = ingot_os_link_facts(path, &facts);
    if (!cause && facts.kind == INGOT_OS_FOLDER) cause = ingot_os_list(path, remove_entry, path);
    if (!cause) cause = facts.kind == INGOT_OS_FOLDER ? ingot_os_remove_folder(path) : ingot_os_remove(path);
    free(path);
    return cause;
}

static inline int leave_scratch_folder(void **state) {
    const int result = chdir("..") || remove_entry(".", *state);
    free(*state);
    return result;
}

#define scratch_test(function) cmocka_unit_test_setup_teardown(function, enter_scratch_folder, leave_scratch_folder)

#endif
