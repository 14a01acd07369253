#include "base/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "os/cpus.h"
#include "os/thread.h"

enum { MOST_THREADS = 1024 };

typedef struct {
    ingot_job run;
    ingot_watch watch;
    void *context;
    uint64_t jobs;
    atomic_uint_fast64_t next;
    atomic_uint_fast64_t end; /* Jobs from this one on are not wanted. A failure lowers it. */
    ingot_status watch_status;
    ingot_error watch_error;

    ingot_os_mutex lock;
    ingot_os_condition has_ended;
    size_t ended; /* Threads, other than the caller. */
} queue;

typedef struct {
    queue *queue;
    size_t number;
    ingot_os_thread thread;
    uint64_t job;
    ingot_status status;
    ingot_error error;
} worker;

static _Thread_local worker *current;

size_t ingot_thread_count(size_t asked, uint64_t jobs) {
    if (jobs <= 1) return 1;
    return ingot_min(ingot_min(asked ? asked : ingot_os_cpu_count(), MOST_THREADS), jobs);
}

static void end_at(queue *shared, uint64_t job) {
    uint_fast64_t end = atomic_load(&shared->end);
    while (job < end && !atomic_compare_exchange_weak(&shared->end, &end, job)) continue;
}

static void run_watch(queue *shared) {
    if (!shared->watch || shared->watch_status != INGOT_OK) return;
    worker *const self = current;
    current = NULL; /* What the watch calls is no part of the job. */
    shared->watch_status = shared->watch(shared->context, &shared->watch_error);
    current = self;
    if (shared->watch_status != INGOT_OK) end_at(shared, 0);
}

bool ingot_work_should_stop(void) {
    if (!current) return false;
    if (current->number == 0) run_watch(current->queue);
    return current->job >= atomic_load(&current->queue->end);
}

static void work(worker *self) {
    queue *shared = self->queue;
    worker *const outer = current;
    current = self;
    while (atomic_load(&shared->end) == shared->jobs &&
           (self->job = atomic_fetch_add(&shared->next, 1)) < shared->jobs) {
        self->status = shared->run(shared->context, self->number, self->job, &self->error);
        if (self->status != INGOT_OK) end_at(shared, self->job);
        if (self->status == INGOT_OK && self->number == 0) run_watch(shared);
    }
    current = outer;
}

static void *work_on_thread(void *argument) {
    queue *shared = ((worker *)argument)->queue;
    work(argument);
    ingot_os_lock(&shared->lock);
    shared->ended++;
    ingot_os_wake_all(&shared->has_ended);
    ingot_os_unlock(&shared->lock);
    return NULL;
}

static void wait_for_threads(queue *shared, size_t count) {
    for (;;) {
        ingot_os_lock(&shared->lock);
        if (shared->ended < count) ingot_os_wait_at_most(&shared->has_ended, &shared->lock, INGOT_WATCH_SECONDS);
        const bool have_ended = shared->ended == count;
        ingot_os_unlock(&shared->lock);
        if (have_ended) return;
        run_watch(shared);
    }
}

static ingot_status outcome(const queue *shared, const worker *workers, size_t count, ingot_error *err) {
    const worker *first_failed = NULL;
    for (const worker *w = workers; w < workers + count; w++) {
        if (w->status != INGOT_OK && (!first_failed || w->job < first_failed->job)) first_failed = w;
    }
    const bool was_stopped = shared->watch_status != INGOT_OK;
    if (!was_stopped && !first_failed) return INGOT_OK;
    if (err) *err = was_stopped ? shared->watch_error : first_failed->error;
    return was_stopped ? shared->watch_status : first_failed->status;
}

ingot_status ingot_parallel_watched(size_t threads, uint64_t jobs, ingot_job run, ingot_watch watch, void *context,
                                    ingot_error *err) {
    queue shared = {.run = run, .watch = watch, .context = context, .jobs = jobs, .end = jobs};
    worker *workers = calloc(threads, sizeof *workers);
    if (!workers) return ingot_fail_memory(err);
    for (size_t i = 0; i < threads; i++) workers[i] = (worker){.queue = &shared, .number = i};
    ingot_os_mutex_init(&shared.lock);
    ingot_os_condition_init(&shared.has_ended);

    size_t started = 1;
    while (started < threads && ingot_os_thread_start(&workers[started].thread, work_on_thread, &workers[started]))
        started++;
    work(&workers[0]);
    wait_for_threads(&shared, started - 1);
    for (size_t i = 1; i < started; i++) ingot_os_thread_join(workers[i].thread);

    const ingot_status status = outcome(&shared, workers, started, err);
    ingot_os_condition_destroy(&shared.has_ended);
    ingot_os_mutex_destroy(&shared.lock);
    free(workers);
    return status;
}
