#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/error.h"

enum { MOST_THREADS = 1024, STACK_BYTES = 2 << 20 };

typedef struct {
    ingot_job run;
    void *context;
    uint64_t jobs;
    atomic_uint_fast64_t next;
    atomic_bool failed;
} queue;

typedef struct {
    queue *queue;
    size_t number;
    pthread_t thread;
    uint64_t last_job;
    ingot_status status;
    ingot_error error;
} worker;

size_t ingot_thread_count(size_t asked, uint64_t jobs) {
    if (asked == 0) {
        cpu_set_t allowed;
        const long cpus =
            sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
        asked = cpus > 0 ? (size_t)cpus : 1;
    }
    return ingot_max(1, ingot_min(ingot_min(asked, MOST_THREADS), jobs));
}

static void *work(void *argument) {
    worker *self = argument;
    queue *shared = self->queue;
    while (!atomic_load(&shared->failed) && (self->last_job = atomic_fetch_add(&shared->next, 1)) < shared->jobs) {
        self->status = shared->run(shared->context, self->number, self->last_job, &self->error);
        if (self->status != INGOT_OK) atomic_store(&shared->failed, true);
    }
    return NULL;
}

/* Returns how many workers there are, the caller included. Signals stay with the caller's own threads. */
static size_t start_workers(worker *workers, size_t count) {
    pthread_attr_t attributes;
    if (count == 1 || pthread_attr_init(&attributes) != 0) return 1;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &callers);
    size_t started = 1;
    while (started < count && pthread_create(&workers[started].thread, &attributes, work, &workers[started]) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

ingot_status ingot_parallel(size_t threads, uint64_t jobs, ingot_job run, void *context, ingot_error *err) {
    queue shared = {.run = run, .context = context, .jobs = jobs};
    worker *workers = calloc(threads, sizeof *workers);
    if (!workers) return ingot_fail_memory(err);
    for (size_t i = 0; i < threads; i++) workers[i] = (worker){.queue = &shared, .number = i};

    const size_t started = start_workers(workers, threads);
    work(&workers[0]);
    const worker *first_failed = NULL;
    for (size_t i = 0; i < started; i++) {
        if (i > 0) pthread_join(workers[i].thread, NULL);
        if (workers[i].status != INGOT_OK && (!first_failed || workers[i].last_job < first_failed->last_job))
            first_failed = &workers[i];
    }
    const ingot_status status = first_failed ? first_failed->status : INGOT_OK;
    if (first_failed && err) *err = first_failed->error;
    free(workers);
    return status;
}
