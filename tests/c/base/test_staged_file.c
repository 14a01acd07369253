#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/publish.h"
#include "source/load.h"
#include "support/scratch_folder.h"

static bool has_unnamed_files;

#if defined(_WIN32)
enum { ODD_MODE = 0444 }; /* Read-only is the one that it has. */
#define SPECIAL_FILE "NUL"
#else
enum { ODD_MODE = 0640 };
#define SPECIAL_FILE "/dev/null"
#endif

#if defined(O_TMPFILE)
/* Stands in for the C library's, so that a file system without O_TMPFILE can be tested on any. */
int open(const char *path, int flags, ...) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    return openat(AT_FDCWD, (flags & O_TMPFILE) == O_TMPFILE && !has_unnamed_files ? "" : path, flags, 0666);
}
#endif

static size_t count_entries(void) {
    size_t count = 0;
    DIR *folder = opendir(".");
    while (readdir(folder)) count++;
    closedir(folder);
    return count - 2;
}

static void stage(ingot_staged_file *file, const char *path, const char *text, bool may_replace) {
    *file = (ingot_staged_file){.path = path, .may_replace = may_replace, .may_make_folders = true};
    assert_ok(ingot_staged_open(file, strlen(text), &err));
    assert_ok(ingot_staged_write(file, 0, text, strlen(text), &err));
}

static void write_file(const char *path, const char *text) {
    ingot_staged_file file = {0};
    stage(&file, path, text, true);
    assert_ok(ingot_publish(&file, 1, NULL, NULL, &err));
    ingot_staged_close(&file);
}

static void assert_holds(const char *path, const char *wanted) {
    char *text;
    size_t size;
    assert_ok(ingot_load_bytes(ingot_local_files(), path, 100, &text, &size, &err));
    assert_string_equal(text, wanted);
    free(text);
}

static void nothing_changes_until_publishing(void **state) {
    (void)state;
    write_file("out", "old");
    assert_int_equal(chmod("out", ODD_MODE), 0);
    ingot_staged_file file = {.path = "out"};
    assert_fails(ingot_staged_open(&file, 3, &err), INGOT_ERR_EXISTS, "--force");
    stage(&file, "out", "discarded", true);
    assert_int_equal(count_entries(), has_unnamed_files ? 1 : 2);
    ingot_staged_close(&file);
    assert_holds("out", "old");

    write_file("out", "new");
    assert_holds("out", "new");
    assert_int_equal(count_entries(), 1);
    struct stat info;
    assert_int_equal(stat("out", &info), 0);
    assert_int_equal(info.st_mode & 0777, ODD_MODE);
}

static void a_file_that_appears_meanwhile_is_kept_and_the_set_withdrawn(void **state) {
    (void)state;
    ingot_staged_file files[2] = {0};
    stage(&files[0], "index", "ours", false);
    stage(&files[1], "shard", "ours", false);
    write_file("index", "theirs");
    assert_fails(ingot_publish(files, 2, NULL, NULL, &err), INGOT_ERR_EXISTS, "index");
    ingot_staged_close(&files[0]);
    ingot_staged_close(&files[1]);
    assert_holds("index", "theirs");
    assert_int_equal(count_entries(), 1);
}

static void only_regular_files_are_replaced(void **state) {
    (void)state;
    ingot_staged_file file = {.path = SPECIAL_FILE, .may_replace = true};
    assert_fails(ingot_staged_check(&file, &err), INGOT_ERR_IO, "not a regular file");
    file.path = "absent/out";
    assert_fails(ingot_staged_check(&file, &err), INGOT_ERR_NOT_FOUND, "'absent' does not exist");
}

static ingot_status take_name(void *path, ingot_error *failure) {
    (void)failure;
    write_file(path, "theirs");
    return INGOT_OK;
}

static void folders_appear_only_with_their_files(void **state) {
    (void)state;
    ingot_staged_file files[2];
    stage(&files[0], "taken", "ours", false);
    stage(&files[1], "a//b/c/file", "ours", false);
    assert_int_not_equal(access("a", F_OK), 0);
    /* This fails only once the folders are made. */
    assert_fails(ingot_publish(files, 2, take_name, "taken", &err), INGOT_ERR_EXISTS, "taken");
    assert_int_not_equal(access("a", F_OK), 0);
    assert_ok(ingot_publish(&files[1], 1, NULL, NULL, &err));
    assert_holds("a/b/c/file", "ours");
    ingot_staged_close(&files[0]);
    ingot_staged_close(&files[1]);
    assert_int_equal(count_entries(), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(nothing_changes_until_publishing),
        scratch_test(a_file_that_appears_meanwhile_is_kept_and_the_set_withdrawn),
        scratch_test(folders_appear_only_with_their_files),
        scratch_test(only_regular_files_are_replaced),
    };
    int failures = cmocka_run_group_tests_name("with hidden names", tests, NULL, NULL);
#if defined(O_TMPFILE)
    const int probe = openat(AT_FDCWD, ".", O_RDWR | O_TMPFILE, 0600);
    has_unnamed_files = probe >= 0;
    if (has_unnamed_files) failures += cmocka_run_group_tests_name("with no names", tests, NULL, NULL);
#endif
    return failures;
}
