/* What os/file.h promises on every system. */
#include <errno.h>

#include "base/parallel.h"
#include "base/path.h"
#include "base/publish.h"
#include "os/memory.h"
#include "support/scratch_folder.h"
#if defined(_WIN32)
#include "os/thread.h"
#include "os/windows/native.h"
#endif

static void publish_text(const char *path, const char *text) {
    ingot_staged_file file = {.path = path, .may_replace = true, .may_make_folders = true};
    assert_ok(ingot_staged_open(&file, strlen(text), &err));
    assert_ok(ingot_staged_write(&file, 0, text, strlen(text), &err));
    assert_ok(ingot_publish(&file, 1, NULL, NULL, &err));
    ingot_staged_close(&file);
}

static void assert_reads(ingot_os_file file, const char *wanted) {
    char text[16] = "";
    size_t got;
    assert_int_equal(ingot_os_read_at(file, 0, text, sizeof text - 1, &got), 0);
    assert_string_equal(text, wanted);
}

static void assert_holds(const char *path, const char *wanted) {
    ingot_os_file file;
    assert_int_equal(ingot_os_open(path, &file), 0);
    assert_reads(file, wanted);
    ingot_os_close(file);
}

static void a_file_is_replaced_while_open_or_mapped(void **state) {
    (void)state;
    ingot_os_file old;
    publish_text("model", "first");
    assert_int_equal(ingot_os_open("model", &old), 0);
    publish_text("model", "second");
    assert_reads(old, "first");
    ingot_os_close(old);

    void *mapping;
    assert_int_equal(ingot_os_open("model", &old), 0);
    assert_int_equal(ingot_os_map(old, 0, 6, &mapping), 0);
    ingot_os_close(old);
    publish_text("model", "third");
    assert_memory_equal(mapping, "second", 6);
    ingot_os_unmap(mapping, 6);
    assert_holds("model", "third");
}

static void a_taken_name_is_kept(void **state) {
    (void)state;
    ingot_os_file file;
    publish_text("a", "a");
    publish_text("b", "b");
    assert_int_equal(ingot_os_create("a", &file), EEXIST);
    assert_int_equal(ingot_os_rename_to_free_name("b", "a"), EEXIST);
    assert_int_equal(ingot_os_rename("absent", "a"), ENOENT);
    assert_int_equal(ingot_os_make_folder("folder"), 0);
    assert_int_not_equal(ingot_os_rename("a", "folder"), 0);
    assert_holds("a", "a");
}

static void a_lock_has_one_holder_and_leaves_no_file(void **state) {
    (void)state;
    ingot_os_file first, second;
    assert_int_equal(ingot_os_try_lock_path("lock", &first), 0);
    assert_int_equal(ingot_os_try_lock_path("lock", &second), EAGAIN);
    ingot_os_unlock_path("lock", first);
    assert_false(ingot_path_exists("lock"));
}

static void long_paths_in_utf8_are_whole(void **state) {
    (void)state;
    char path[600] = "";
    for (size_t i = 0; i < 40; i++) snprintf(path + strlen(path), 16, "%s", i < 39 ? "模型-model/" : "é");
    publish_text(path, "deep");
    char *resolved;
    assert_int_equal(ingot_os_resolve(path, &resolved), 0);
    assert_string_equal(resolved + strlen(resolved) - strlen(path), path);
    assert_holds(resolved, "deep");
    free(resolved);
}

/* Some of the places lie past 4 GiB, and the file takes no room between them. */
static ingot_status write_and_read_back(void *file, size_t thread, uint64_t job, ingot_error *err) {
    (void)thread, (void)err;
    const uint64_t offset = job % 2 * (UINT64_C(1) << 32) + job / 2 * sizeof job;
    uint64_t back;
    size_t got;
    const bool is_right = ingot_os_write_at(*(ingot_os_file *)file, offset, &job, sizeof job) == 0 &&
                          ingot_os_read_at(*(ingot_os_file *)file, offset, &back, sizeof back, &got) == 0 &&
                          back == job;
    return is_right ? INGOT_OK : INGOT_ERR_IO;
}

static void threads_share_a_large_file(void **state) {
    (void)state;
    ingot_os_file file;
    ingot_os_facts facts;
    assert_int_equal(ingot_os_create_temporary(".", &file), 0);
    assert_ok(ingot_parallel_watched(4, 200, write_and_read_back, NULL, &file, &err));
    assert_int_equal(ingot_os_file_facts(file, &facts), 0);
    assert_int_equal(facts.size, (UINT64_C(1) << 32) + 800);
    ingot_os_close(file);
}

#if defined(_WIN32)
static void *write_slowly(void *pipe) {
    for (const char *letter = "abc"; *letter; letter++) {
        ingot_os_sleep(0.1);
        WriteFile(pipe, letter, 1, &(DWORD){0}, NULL);
    }
    return NULL;
}

/* A pipe stands in for a disk, as under Wine no file keeps a request waiting. */
static void requests_that_end_later_are_awaited(void **state) {
    (void)state;
    const char *const name = "\\\\.\\pipe\\ingot-test";
    HANDLE pipe = CreateNamedPipeA(name, PIPE_ACCESS_OUTBOUND, PIPE_TYPE_BYTE, 1, 16, 16, 0, NULL);
    ingot_os_file file;
    ingot_os_thread writer;
    assert_int_equal(ingot_os_open(name, &file), 0);
    assert_true(ingot_os_thread_start(&writer, write_slowly, pipe));
    char text[4] = "";
    size_t got;
    assert_int_equal(ingot_os_read_at(file, 0, text, 3, &got), 0);
    assert_string_equal(text, "abc");
    ingot_os_thread_join(writer);
    CloseHandle(pipe);
    assert_int_equal(ingot_os_read_at(file, 0, text, 1, &got), EIO);
    ingot_os_close(file);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_is_replaced_while_open_or_mapped),
        scratch_test(a_taken_name_is_kept),
        scratch_test(a_lock_has_one_holder_and_leaves_no_file),
        scratch_test(long_paths_in_utf8_are_whole),
        scratch_test(threads_share_a_large_file),
#if defined(_WIN32)
        cmocka_unit_test(requests_that_end_later_are_awaited),
        scratch_test(threads_share_a_large_file), /* Again, now with events. */
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
