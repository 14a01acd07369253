#include "base/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "os/thread.h"

enum { MOST_THREADS = 1024 };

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
    ingot_os_thread thread;
    uint64_t last_job;
    ingot_status status;
    ingot_error error;
} worker;

size_t ingot_thread_count(size_t asked, uint64_t jobs) {
    if (asked == 0) asked = ingot_os_cpu_count();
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

ingot_status ingot_parallel(size_t threads, uint64_t jobs, ingot_job run, void *context, ingot_error *err) {
    queue shared = {.run = run, .context = context, .jobs = jobs};
    worker *workers = calloc(threads, sizeof *workers);
    if (!workers) return ingot_fail_memory(err);
    for (size_t i = 0; i < threads; i++) workers[i] = (worker){.queue = &shared, .number = i};

    size_t started = 1;
    while (started < threads && ingot_os_thread_start(&workers[started].thread, work, &workers[started])) started++;
    work(&workers[0]);
    const worker *first_failed = NULL;
    for (size_t i = 0; i < started; i++) {
        if (i > 0) ingot_os_thread_join(workers[i].thread);
        if (workers[i].status != INGOT_OK && (!first_failed || workers[i].last_job < first_failed->last_job))
            first_failed = &workers[i];
    }
    const ingot_status status = first_failed ? first_failed->status : INGOT_OK;
    if (first_failed && err) *err = first_failed->error;
    free(workers);
    return status;
}
