/* A cmocka fixture that runs a test inside a new, empty folder. */
#ifndef INGOT_TESTS_SCRATCH_FOLDER_H
#define INGOT_TESTS_SCRATCH_FOLDER_H

#include <ftw.h>
#include <unistd.h>

#include "support/test.h"

static inline int enter_scratch_folder(void **state) {
    char name[] = "scratch-XXXXXX";
    *state = mkdtemp(name) ? realpath(name, NULL) : NULL;
    return *state ? chdir(*state) : -1;
}

static inline int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static inline int leave_scratch_folder(void **state) {
    const int result = chdir("..") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#define scratch_test(function) cmocka_unit_test_setup_teardown(function, enter_scratch_folder, leave_scratch_folder)

#endif
