#include <stdatomic.h>

#include "base/error.h"
#include "base/parallel.h"
#include "os/thread.h"
#include "support/test.h"

enum { JOBS = 1000, THREADS = 4 };

static ingot_status count_job(void *context, size_t worker, uint64_t job, ingot_error *err) {
    atomic_fetch_add((atomic_int *)context + job, 1);
    return worker < THREADS ? (ingot_status)INGOT_OK
                            : ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "worker %zu", worker);
}

static void every_job_runs_once(void **state) {
    (void)state;
    static atomic_int runs[JOBS];
    assert_ok(ingot_parallel(THREADS, JOBS, count_job, runs, &err));
    for (size_t i = 0; i < JOBS; i++) assert_int_equal(runs[i], 1);
}

static ingot_status fail_from_the_tenth(void *context, size_t worker, uint64_t job, ingot_error *err) {
    (void)context, (void)worker;
    if (job < 10) return INGOT_OK;
    if (job == 10) ingot_os_sleep(0.02); /* Later jobs fail sooner. */
    return ingot_fail(err, INGOT_ERR_IO, "job %d failed", (int)job);
}

static void the_lowest_failure_is_reported(void **state) {
    (void)state;
    assert_fails(ingot_parallel(THREADS, JOBS, fail_from_the_tenth, NULL, &err), INGOT_ERR_IO, "job 10 failed");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_job_runs_once),
                                       cmocka_unit_test(the_lowest_failure_is_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
