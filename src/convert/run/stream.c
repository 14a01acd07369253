#include "convert/run/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/crc32.h"
#include "base/file.h"
#include "base/parallel.h"
#include "codec/transcode.h"
#include "convert/run/meter.h"
#include "convert/run/panels.h"

/* An item's share of the jobs, one for each of its panels. */
typedef struct {
    const ingot_stream_item *item;
    uint64_t first_job;
    ingot_panel_grid grid;
    atomic_uint crc32;
} task;

typedef struct {
    ingot_reader reader;
    ingot_scratch encoded;
    const ingot_tensor *weighted_by; /* With `set`, what `importance` was prepared from. */
    uint64_t set;
    float *importance;
} worker;

typedef struct {
    task *tasks;
    size_t task_count;
    worker *workers;
    uint64_t jobs;
    ingot_meter meter;
} stream;

/* Values that lie side by side in a tensor, from row-major position `first`. */
typedef struct {
    ingot_panel values;
    uint64_t first, count;
} run;

static ingot_status in_source(const task *t, ingot_status status, ingot_error *err) {
    return t->item->source ? ingot_in_entry(t->item->source, status, err) : status;
}

static ingot_status explain_refusal(const task *t, uint64_t position, ingot_status status, ingot_error *err) {
    const uint64_t columns = t->grid.whole.columns;
    char place[100];
    snprintf(place, sizeof place, "index %" PRIu64 " (row %" PRIu64 ", column %" PRIu64 ")", position,
             position / columns, position % columns);
    if (status == INGOT_ERR_OUT_OF_RANGE && t->item->path && err) {
        const size_t length = strlen(err->message);
        snprintf(err->message + length, sizeof err->message - length, "; --saturate clamps it");
    }
    return ingot_in(NULL, place, status, err);
}

static ingot_status use_importance(worker *w, const ingot_tensor *importance, uint64_t set, size_t columns,
                                   ingot_error *err) {
    if (w->weighted_by == importance && w->set == set) return INGOT_OK;
    free(w->importance);
    w->importance = NULL;
    w->weighted_by = importance;
    w->set = set;
    if (!importance) return INGOT_OK;
    float *raw = malloc(columns * sizeof *raw);
    ingot_status status =
        raw ? ingot_tensor_read(importance, set * columns, columns, INGOT_DTYPE_F32, raw, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = ingot_importance_prepare(raw, columns, &w->importance, err);
    free(raw);
    return status;
}

/* No call of the transcoder spans two sets of importance. */
static ingot_status encode_run(worker *w, const task *t, run r, uint8_t *dst, ingot_error *err) {
    const ingot_stream_item *item = t->item;
    const uint64_t columns = t->grid.whole.columns, elements = t->grid.whole.rows * columns;
    const bool is_weighted = item->importance && ingot_dtype_is_quantized(item->dtype);
    const uint64_t per_set = is_weighted ? elements / (ingot_tensor_elements(item->importance) / columns) : elements;
    ingot_transcoder transcoder;
    INGOT_TRY(ingot_transcoder_init(&transcoder, r.values.dtype, item->dtype, err));
    for (uint64_t done = 0, length; done < r.count; done += length) {
        const uint64_t position = r.first + done;
        length = ingot_min(r.count - done, per_set - position % per_set);
        INGOT_TRY(use_importance(w, is_weighted ? item->importance : NULL, position / per_set, columns, err));
        transcoder.params = (ingot_encode_params){.importance = w->importance,
                                                  .columns = columns,
                                                  .first_column = position % columns,
                                                  .overflow = item->overflow,
                                                  .effort = item->effort};
        size_t refused_at;
        const ingot_status status =
            ingot_transcode(&transcoder, r.values.data + ingot_dtype_bytes_of(r.values.dtype, done),
                            dst + ingot_dtype_bytes_of(item->dtype, done), length, &refused_at, err);
        if (status != INGOT_OK) return explain_refusal(t, position + refused_at, status, err);
    }
    return INGOT_OK;
}

/* A CRC is linear, so each run's can be carried to the tensor's end and added in, in any order. */
static void add_to_crc(task *t, const uint8_t *bytes, uint64_t offset, uint64_t size) {
    const uint64_t whole = ingot_dtype_bytes_of(t->item->dtype, ingot_tensor_elements(t->item->tensor));
    atomic_fetch_xor(&t->crc32, ingot_crc32_join(ingot_crc32(0, bytes, size), 0, whole - offset - size));
}

static ingot_status write_run(worker *w, task *t, run r, ingot_error *err) {
    const ingot_stream_item *item = t->item;
    const uint64_t offset = ingot_dtype_bytes_of(item->dtype, r.first),
                   size = ingot_dtype_bytes_of(item->dtype, r.count);
    if (item->memory) return in_source(t, encode_run(w, t, r, item->memory + offset, err), err);
    const uint8_t *bytes = r.values.data;
    if (r.values.dtype != item->dtype) {
        uint8_t *encoded = ingot_scratch_take(&w->encoded, size);
        if (!encoded) return ingot_fail_memory(err);
        INGOT_TRY(in_source(t, encode_run(w, t, r, encoded, err), err));
        bytes = encoded;
    }
    if (item->crc32) add_to_crc(t, bytes, offset, size);
    return ingot_in_file(item->path, ingot_file_write_at(item->descriptor, item->offset + offset, bytes, size, err),
                         err);
}

/* The last task that starts at or before `job`. Those with no jobs of their own come before it. */
static task *task_of(const stream *s, uint64_t job) {
    size_t low = 0, high = s->task_count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        *(s->tasks[middle].first_job <= job ? &low : &high) = middle;
    }
    return &s->tasks[low];
}

static ingot_status run_job(void *context, size_t worker_number, uint64_t job, ingot_error *err) {
    stream *s = context;
    worker *w = &s->workers[worker_number];
    task *t = task_of(s, job);
    const ingot_panel_place place = ingot_panel_place_of(&t->grid, job - t->first_job);
    ingot_panel panel;
    INGOT_TRY(in_source(t, ingot_panel_read(&w->reader, t->item->tensor, &place, &panel, err), err));
    for (uint64_t i = 0; i < place.runs; i++) {
        const ingot_panel values = {panel.dtype, panel.data + ingot_dtype_bytes_of(panel.dtype, i * place.length)};
        INGOT_TRY(write_run(w, t, (run){values, place.first + i * place.step, place.length}, err));
    }
    const uint64_t bytes = ingot_dtype_bytes_of(ingot_tensor_dtype(t->item->tensor), place.runs * place.length);
    return ingot_meter_advance(&s->meter, worker_number, bytes, err);
}

static ingot_status run_jobs(stream *s, ingot_error *err) {
    const size_t threads = ingot_thread_count(s->meter.options.threads, s->jobs);
    s->workers = calloc(threads, sizeof *s->workers);
    if (!s->workers) return ingot_fail_memory(err);
    const ingot_status status = ingot_parallel(threads, s->jobs, run_job, s, err);
    for (size_t i = 0; i < threads; i++) {
        ingot_reader_free(&s->workers[i].reader);
        free(s->workers[i].encoded.data);
        free(s->workers[i].importance);
    }
    free(s->workers);
    return status;
}

/* A file takes one write at a time, and long ones cost less for each byte. So panels for a file grow, while the threads
 * are few enough that their memory stays small. No cut changes a byte of the output. */
static ingot_panel_grid grid_of(const ingot_stream_item *item, size_t threads) {
    enum { LONG_WRITE_BYTES = 512 << 10, MOST_GROWTH = 4, SHARED_GROWTH = 32 };
    uint64_t growth = 1;
    while (!item->memory && growth < MOST_GROWTH && 2 * growth * threads <= SHARED_GROWTH &&
           ingot_dtype_bytes_of(item->dtype, growth * INGOT_FLAT_PANEL_VALUES) < LONG_WRITE_BYTES) {
        growth *= 2;
    }
    return ingot_panel_grid_of(item->tensor, item->dtype, growth * INGOT_FLAT_PANEL_VALUES);
}

ingot_status ingot_stream(const ingot_stream_item *items, size_t count, const ingot_run_options *options,
                          ingot_error *err) {
    stream s = {.tasks = calloc(count + 1, sizeof *s.tasks), .task_count = count, .meter.options = *options};
    if (!s.tasks) return ingot_fail_memory(err);
    const size_t threads = ingot_thread_count(options->threads, UINT64_MAX);
    for (size_t i = 0; i < count; i++) {
        s.tasks[i] = (task){.item = &items[i], .first_job = s.jobs, .grid = grid_of(&items[i], threads)};
        s.jobs += s.tasks[i].grid.count;
        s.meter.total += ingot_tensor_bytes(items[i].tensor);
    }
    ingot_status status = ingot_meter_start(&s.meter, err);
    if (status == INGOT_OK) status = run_jobs(&s, err);
    if (status == INGOT_OK) status = ingot_meter_finish(&s.meter, err);
    for (size_t i = 0; i < count; i++) {
        if (items[i].crc32) *items[i].crc32 = atomic_load(&s.tasks[i].crc32);
    }
    free(s.tasks);
    return status;
}
