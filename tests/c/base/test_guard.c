#include <sys/wait.h>
#include <unistd.h>

#include "base/guard.h"
#include "support/test.h"

static ingot_guard guard;

/* How many of its two entries a forked child is told of torn state in. */
static int times_torn_in_a_child(void) {
    if (fork() == 0) {
        alarm(10);
        int times = 0;
        for (int i = 0; i < 2; i++, ingot_guard_leave(&guard)) times += ingot_guard_enter(&guard);
        _exit(times);
    }
    int status;
    wait(&status);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void a_child_takes_a_guard_that_was_held(void **state) {
    (void)state;
    assert_false(ingot_guard_enter(&guard));
    assert_int_equal(times_torn_in_a_child(), 1);
    ingot_guard_leave(&guard);
    assert_int_equal(times_torn_in_a_child(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_child_takes_a_guard_that_was_held)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
