/* Numbered jobs over several threads, which are joined before the call returns, so that a forked child works too. */
#ifndef INGOT_BASE_PARALLEL_H
#define INGOT_BASE_PARALLEL_H

#include <ingot/error.h>

/* `worker` is below the thread count, and 0 on the calling thread. `err` is never NULL. */
typedef ingot_status (*ingot_job)(void *context, size_t worker, uint64_t job, ingot_error *err);

/* Runs on the calling thread: after each of its jobs, and now and then while it waits. A failure stops all the work. */
typedef ingot_status (*ingot_watch)(void *context, ingot_error *err);

/* The threads worth starting for `jobs`. Asking for 0 gives one per CPU that the process may use. */
size_t ingot_thread_count(size_t asked, uint64_t jobs);

/* Starts jobs in order, leaving none out, until one fails. It reports the failure of `watch`, which may be NULL, or
 * else that of the lowest job, so the error does not depend on timing. If threads cannot be started, those that were do
 * all the work.
 */
ingot_status ingot_parallel_watched(size_t threads, uint64_t jobs, ingot_job run, ingot_watch watch, void *context,
                                    ingot_error *err);

static inline ingot_status ingot_parallel(size_t threads, uint64_t jobs, ingot_job run, void *context,
                                          ingot_error *err) {
    return ingot_parallel_watched(threads, jobs, run, NULL, context, err);
}

/* For code that a job may spend long in, which asks every so often and then fails with any status. True once the
 * result of this thread's job no longer matters; false outside a job. It may run the watch, so hold no lock. */
bool ingot_work_should_stop(void);

/* How long to wait between two such questions. */
#define INGOT_WATCH_SECONDS 0.05

#endif
