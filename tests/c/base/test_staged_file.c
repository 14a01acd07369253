#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "source/load.h"
#include "support/scratch_folder.h"

static bool has_unnamed_files;

/* Stands in for the C library's, so that a file system without O_TMPFILE can be tested on any. */
int open(const char *path, int flags, ...) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    return openat(AT_FDCWD, (flags & O_TMPFILE) == O_TMPFILE && !has_unnamed_files ? "" : path, flags, 0666);
}

static size_t count_entries(void) {
    size_t count = 0;
    DIR *folder = opendir(".");
    while (readdir(folder)) count++;
    closedir(folder);
    return count - 2;
}

static void stage(ingot_staged_file *file, const char *path, const char *text, bool may_replace) {
    assert_ok(ingot_staged_open(file, path, strlen(text), may_replace, &err));
    assert_ok(ingot_file_write_at(file->handle, 0, text, strlen(text), &err));
}

static void write_file(const char *path, const char *text) {
    ingot_staged_file file = {0};
    stage(&file, path, text, true);
    assert_ok(ingot_staged_publish(&file, 1, &err));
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
    assert_int_equal(chmod("out", 0640), 0);
    ingot_staged_file file = {0};
    assert_fails(ingot_staged_open(&file, "out", 3, false, &err), INGOT_ERR_EXISTS, "--force");
    stage(&file, "out", "discarded", true);
    assert_int_equal(count_entries(), has_unnamed_files ? 1 : 2);
    ingot_staged_close(&file);
    assert_holds("out", "old");

    write_file("out", "new");
    assert_holds("out", "new");
    assert_int_equal(count_entries(), 1);
    struct stat info;
    assert_int_equal(stat("out", &info), 0);
    assert_int_equal(info.st_mode & 0777, 0640);
}

static void a_file_that_appears_meanwhile_is_kept_and_the_set_withdrawn(void **state) {
    (void)state;
    ingot_staged_file files[2] = {0};
    stage(&files[0], "index", "ours", false);
    stage(&files[1], "shard", "ours", false);
    write_file("index", "theirs");
    assert_fails(ingot_staged_publish(files, 2, &err), INGOT_ERR_EXISTS, "index");
    ingot_staged_close(&files[0]);
    ingot_staged_close(&files[1]);
    assert_holds("index", "theirs");
    assert_int_equal(count_entries(), 1);
}

static void only_regular_files_are_replaced(void **state) {
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    ingot_staged_file file = {0};
    assert_fails(ingot_staged_open(&file, "pipe", 1, true, &err), INGOT_ERR_IO, "not a regular file");
    assert_fails(ingot_staged_open(&file, "absent/out", 1, true, &err), INGOT_ERR_NOT_FOUND, "'absent' does not exist");
    ingot_staged_close(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(nothing_changes_until_publishing),
        scratch_test(a_file_that_appears_meanwhile_is_kept_and_the_set_withdrawn),
        scratch_test(only_regular_files_are_replaced),
    };
    int failures = cmocka_run_group_tests_name("with hidden names", tests, NULL, NULL);
    const int probe = openat(AT_FDCWD, ".", O_RDWR | O_TMPFILE, 0600);
    has_unnamed_files = probe >= 0;
    if (has_unnamed_files) failures += cmocka_run_group_tests_name("with no names", tests, NULL, NULL);
    return failures;
}
