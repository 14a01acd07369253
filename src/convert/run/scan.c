#include "convert/run/scan.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "base/parallel.h"
#include "convert/run/meter.h"
#include "convert/run/panels.h"
#include "dtype/dtype.h"

/* Results wait to be merged until a wave of jobs ends, so this bounds their memory. */
enum { WAVE_JOBS = 8192 };

typedef struct {
    size_t item;
    ingot_panel_place place;
    ingot_error *failure; /* Owned. NULL if there was none. */
} job;

typedef struct {
    ingot_reader a, b;
} worker;

typedef struct {
    const ingot_scan *scan;
    ingot_meter meter;
    uint64_t total_jobs;
    size_t threads;
    worker *workers;

    job *jobs; /* The wave. */
    uint8_t *results;
    size_t job_count;
    size_t next_item; /* Where the next wave starts. */
    uint64_t next_panel;
    size_t failed_item; /* The last one, or INGOT_NO_INDEX. */
} scanner;

static ingot_scan_item item_at(const scanner *s, size_t index) { return s->scan->item(s->scan->context, index); }

static bool is_passed_over(ingot_scan_item item) { return !item.a || item.a->info.unknown_type; }

/* If one of a pair is slow to read in flat ranges, it picks the panels for both. */
static ingot_panel_grid grid_of(ingot_scan_item item) {
    if (is_passed_over(item)) return (ingot_panel_grid){0};
    const ingot_tensor *a = item.a->tensor, *b = item.b ? item.b->tensor : a;
    const ingot_panel_grid grid = ingot_panel_grid_of(a, ingot_tensor_dtype(b), INGOT_FLAT_PANEL_VALUES);
    return grid.rows > 0 ? grid : ingot_panel_grid_of(b, ingot_tensor_dtype(a), INGOT_FLAT_PANEL_VALUES);
}

static uint64_t bytes_of(ingot_scan_item item, uint64_t count) {
    return ingot_dtype_bytes_of(ingot_tensor_dtype(item.a->tensor), count) +
           (item.b ? ingot_dtype_bytes_of(ingot_tensor_dtype(item.b->tensor), count) : 0);
}

static ingot_status read_panel(ingot_reader *reader, const ingot_entry *entry, const ingot_panel_place *place,
                               ingot_panel *out, ingot_error *err) {
    return ingot_in_entry(entry, ingot_panel_read(reader, entry->tensor, place, out, err), err);
}

static ingot_status visit(const scanner *s, worker *w, size_t number, ingot_error *err) {
    const ingot_scan_item item = item_at(s, s->jobs[number].item);
    const ingot_panel_place *place = &s->jobs[number].place;
    ingot_scan_panels panels = {.count = place->runs * place->length};
    INGOT_TRY(read_panel(&w->a, item.a, place, &panels.a, err));
    if (item.b) INGOT_TRY(read_panel(&w->b, item.b, place, &panels.b, err));
    void *result = memset(s->results + number * s->scan->result_size, 0, s->scan->result_size);
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = s->scan->visit(&panels, result, err);
    ingot_float_mode_leave(mode);
    return status;
}

static ingot_status run_job(void *context, size_t worker_number, uint64_t number, ingot_error *err) {
    scanner *s = context;
    job *own = &s->jobs[number];
    const ingot_status status = visit(s, &s->workers[worker_number], number, err);
    if (status != INGOT_OK) {
        if (!s->scan->fail || status == INGOT_ERR_NO_MEMORY) return status;
        if (!(own->failure = malloc(sizeof *own->failure))) return ingot_fail_memory(err);
        *own->failure = *err;
    }
    const uint64_t bytes = bytes_of(item_at(s, own->item), own->place.runs * own->place.length);
    return ingot_meter_advance(&s->meter, worker_number, bytes, err);
}

/* Returns false when no jobs are left. */
static bool list_wave(scanner *s) {
    s->job_count = 0;
    for (; s->next_item < s->scan->item_count; s->next_item++, s->next_panel = 0) {
        const ingot_panel_grid grid = grid_of(item_at(s, s->next_item));
        for (; s->next_panel < grid.count && s->next_item != s->failed_item; s->next_panel++) {
            if (s->job_count == WAVE_JOBS) return true;
            s->jobs[s->job_count++] = (job){s->next_item, ingot_panel_place_of(&grid, s->next_panel), NULL};
        }
    }
    return s->job_count > 0;
}

static void merge_job(scanner *s, size_t number) {
    const ingot_scan *scan = s->scan;
    const job *done = &s->jobs[number];
    if (done->item == s->failed_item) return;
    if (done->failure) {
        s->failed_item = done->item;
        scan->fail(scan->context, done->item, done->failure);
    } else {
        scan->merge(scan->context, done->item, s->results + number * scan->result_size);
    }
}

static ingot_status run_waves(scanner *s, ingot_error *err) {
    INGOT_TRY(ingot_meter_start(&s->meter, err));
    while (list_wave(s)) {
        const ingot_status status = ingot_parallel(ingot_min(s->threads, s->job_count), s->job_count, run_job, s, err);
        for (size_t i = 0; i < s->job_count; i++) {
            if (status == INGOT_OK) merge_job(s, i);
            free(s->jobs[i].failure);
        }
        INGOT_TRY(status);
    }
    return ingot_meter_finish(&s->meter, err);
}

/* This also makes the entries' tensors, which all that follows takes for granted. */
static ingot_status measure(scanner *s, ingot_error *err) {
    for (size_t i = 0; i < s->scan->item_count; i++) {
        const ingot_scan_item item = item_at(s, i);
        if (is_passed_over(item)) continue;
        ingot_tensor *a, *b;
        INGOT_TRY(ingot_entry_tensor(item.a, &a, err));
        if (item.b) INGOT_TRY(ingot_entry_tensor(item.b, &b, err));
        s->total_jobs += grid_of(item).count;
        s->meter.total += bytes_of(item, ingot_tensor_elements(a));
    }
    return INGOT_OK;
}

ingot_status ingot_scan_run(const ingot_scan *scan, const ingot_run_options *options, ingot_error *err) {
    scanner s = {.scan = scan, .failed_item = INGOT_NO_INDEX};
    INGOT_TRY(ingot_options_read(options, &s.meter.options, sizeof s.meter.options, err));
    INGOT_TRY(measure(&s, err));
    const size_t wave = ingot_min(s.total_jobs, WAVE_JOBS);
    s.threads = ingot_thread_count(s.meter.options.threads, wave);
    s.workers = calloc(s.threads, sizeof *s.workers);
    s.jobs = calloc(wave + 1, sizeof *s.jobs);
    s.results = ingot_allocate_aligned(wave * scan->result_size);
    const ingot_status status = s.workers && s.jobs && s.results ? run_waves(&s, err) : ingot_fail_memory(err);
    for (size_t i = 0; s.workers && i < s.threads; i++) {
        ingot_reader_free(&s.workers[i].a);
        ingot_reader_free(&s.workers[i].b);
    }
    free(s.workers);
    free(s.jobs);
    free(s.results);
    return status;
}
