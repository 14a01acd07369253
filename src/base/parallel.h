/* Numbered jobs over several threads, which are joined before the call returns, so that a forked child works too. */
#ifndef INGOT_BASE_PARALLEL_H
#define INGOT_BASE_PARALLEL_H

#include <ingot/error.h>

/* `worker` is below the thread count, and 0 on the calling thread. `err` is never NULL. */
typedef ingot_status (*ingot_job)(void *context, size_t worker, uint64_t job, ingot_error *err);

/* The threads worth starting for `jobs`. Asking for 0 gives one per CPU that the process may use. */
size_t ingot_thread_count(size_t asked, uint64_t jobs);

/* Starts jobs in order, and none after a failure. It reports the failure of the lowest number, so the error does not
 * depend on timing. If threads cannot be started, those that were do all the work. */
ingot_status ingot_parallel(size_t threads, uint64_t jobs, ingot_job run, void *context, ingot_error *err);

#endif
