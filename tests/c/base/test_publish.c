/* A set of files is replaced whole, whichever step fails or is the last. */
#include <dirent.h>
#include <errno.h>
#if defined(_WIN32)
#include <process.h>

#include "os/windows/native.h"
#else
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#endif

#include "base/error.h"
#include "base/publish.h"
#include "support/scratch_folder.h"

enum { FILES = 3, ABSENT = 0, KILLED = 99 };
static const char *const paths[FILES] = {"index", "shard", "sub/config"};

static int steps_left = -1; /* Until the one that goes wrong. */
static bool is_fatal;

static bool step_fails(void) {
    if (steps_left < 0 || steps_left-- > 0) return false;
    if (is_fatal) _Exit(KILLED);
    errno = EIO;
    return true;
}

#if defined(_WIN32)
static BOOL WINAPI move_file(const wchar_t *from, const wchar_t *to, DWORD flags) {
    if (!step_fails()) return MoveFileWithProgressW(from, to, NULL, NULL, flags);
    SetLastError(ERROR_IO_DEVICE);
    return FALSE;
}

/* Calls to a DLL go through such a pointer. NOLINTNEXTLINE(bugprone-reserved-identifier) */
BOOL(WINAPI *__imp_MoveFileExW)(const wchar_t *, const wchar_t *, DWORD) = move_file;
#else
/* These stand in for the C library's. NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int rename(const char *from, const char *to) { return step_fails() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to); }

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return step_fails() ? -1 : (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static ingot_status write_set(char mark, ingot_watch confirm, void *context, ingot_error *err) {
    ingot_staged_file files[FILES] = {0};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < FILES; i++) {
        files[i] = (ingot_staged_file){.path = paths[i], .may_replace = true, .may_make_folders = true};
        status = ingot_staged_open(&files[i], 1, err);
    }
    for (size_t i = 0; status == INGOT_OK && i < FILES; i++) status = ingot_staged_write(&files[i], 0, &mark, 1, err);
    if (status == INGOT_OK) status = ingot_publish(files, FILES, confirm, context, err);
    for (size_t i = 0; i < FILES; i++) ingot_staged_close(&files[i]);
    return status;
}

static int mark_of(const char *path) {
    FILE *file = fopen(path, "r");
    const int mark = file ? fgetc(file) : ABSENT;
    if (file) fclose(file);
    return mark;
}

/* In the working folder. ABSENT counts all. */
static size_t count_files_marked(int mark) {
    size_t count = 0;
    DIR *folder = opendir(".");
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += !ingot_path_is_folder(entry->d_name) && (mark == ABSENT || mark_of(entry->d_name) == mark);
    closedir(folder);
    return count;
}

static void assert_set_is(int mark) {
    for (size_t i = 0; i < FILES; i++) assert_int_equal(mark_of(paths[i]), mark);
    assert_int_equal(count_files_marked(ABSENT), 2);
}

static void a_failed_step_puts_the_old_set_back(void **state) {
    (void)state;
    assert_ok(write_set('a', NULL, NULL, &err));
    int failures = 0;
    for (steps_left = 0; write_set('b', NULL, NULL, NULL) != INGOT_OK; steps_left = ++failures) assert_set_is('a');
    steps_left = -1;
    assert_set_is('b');
    assert_true(failures >= FILES);
}

static int write_until_killed(int step) {
    steps_left = step;
    is_fatal = true;
    return write_set((char)('a' + step), NULL, NULL, NULL) != INGOT_OK;
}

/* The exit status of a process that does that. */
static int write_in_a_child(int step) {
#if defined(_WIN32)
    char program[MAX_PATH];
    GetModuleFileNameA(NULL, program, sizeof program);
    return (int)_spawnl(_P_WAIT, program, "child", (char[]){(char)('a' + step), '\0'}, NULL);
#else
    if (fork() == 0) _exit(write_until_killed(step));
    int status;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
#endif
}

static void a_kill_neither_mixes_a_set_nor_destroys_the_old_one(void **state) {
    (void)state;
    for (int step = 0, status = 1; status != 0; step++) {
        const char old = (char)('A' + step);
        assert_ok(write_set(old, NULL, NULL, &err));
        status = write_in_a_child(step);
        assert_true(status == 0 ? step >= FILES : status == KILLED);
        const int first = mark_of(paths[0]), second = mark_of(paths[1]), third = mark_of(paths[2]);
        assert_true(first == ABSENT || (second == first && third == first));
        assert_true(second == ABSENT || third == second);
        assert_int_equal(count_files_marked(old), status == 0 ? 0 : 2);
    }
}

static ingot_status let_go_when_asked_again(void *context, ingot_error *failure) {
    (void)failure;
    static int times;
    assert_int_equal(mark_of(paths[0]), 'a');
    if (++times == 3) ingot_os_unlock_path("sub/.ingot-lock", *(ingot_os_file *)context);
    return INGOT_OK;
}

static ingot_status call_off(void *context, ingot_error *failure) {
    (void)context;
    return ingot_fail(failure, INGOT_ERR_CANCELLED, "cancelled");
}

static void a_run_waits_its_turn_and_can_be_called_off(void **state) {
    (void)state;
    assert_ok(write_set('a', NULL, NULL, &err));
    assert_fails(write_set('b', call_off, NULL, &err), INGOT_ERR_CANCELLED, "cancelled");
    assert_set_is('a');
    ingot_os_file lock;
    assert_int_equal(ingot_os_try_lock_path("sub/.ingot-lock", &lock), 0);
    assert_ok(write_set('b', let_go_when_asked_again, &lock, &err));
    assert_set_is('b');
    assert_int_not_equal(access("sub/.ingot-lock", F_OK), 0);
}

int main(int count, char **words) {
    if (count > 1) return write_until_killed(*words[1] - 'a');
    const struct CMUnitTest tests[] = {
        scratch_test(a_failed_step_puts_the_old_set_back),
        scratch_test(a_kill_neither_mixes_a_set_nor_destroys_the_old_one),
        scratch_test(a_run_waits_its_turn_and_can_be_called_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
