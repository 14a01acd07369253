#include "convert/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/crc32.h"
#include "base/file.h"
#include "base/parallel.h"
#include "codec/transcode.h"
#include "convert/panels.h"

/* A tensor's share of the jobs, one for each of its panels. */
typedef struct {
    uint64_t first_job;
    ingot_panel_grid grid;
    atomic_uint crc32;
} task;

typedef struct {
    ingot_reader reader;
    ingot_scratch encoded;
    const float *raw_importance; /* What `importance` was prepared from. */
    float *importance;
} worker;

typedef struct {
    ingot_plan *plan;
    const int *descriptors;
    task *tasks;
    worker *workers;
    uint64_t jobs, total_bytes;
    atomic_uint_fast64_t done_bytes;
} stream;

static ingot_status explain_refusal(const ingot_output_tensor *tensor, uint64_t position, ingot_status status,
                                    ingot_error *err) {
    const uint64_t columns = ingot_info_columns(&tensor->info);
    char place[100];
    snprintf(place, sizeof place, "index %" PRIu64 " (row %" PRIu64 ", column %" PRIu64 ")", position,
             position / columns, position % columns);
    if (status == INGOT_ERR_OUT_OF_RANGE && err) {
        const size_t length = strlen(err->message);
        snprintf(err->message + length, sizeof err->message - length, "; --saturate clamps it");
    }
    return ingot_in(NULL, place, status, err);
}

static ingot_status use_importance(worker *w, const float *raw, size_t columns, ingot_error *err) {
    if (w->raw_importance == raw) return INGOT_OK;
    free(w->importance);
    w->raw_importance = NULL;
    INGOT_TRY(ingot_importance_prepare(raw, columns, &w->importance, err));
    w->raw_importance = raw;
    return INGOT_OK;
}

/* Converts `count` values that start at row-major position `first`. A call never spans two sets of importance. */
static ingot_status encode_run(const ingot_plan *plan, worker *w, size_t index, ingot_panel values, uint64_t first,
                               uint64_t count, uint8_t *dst, ingot_error *err) {
    const ingot_output_tensor *tensor = &plan->output.tensors[index];
    const ingot_feed *feed = &plan->feeds[index];
    const uint64_t columns = ingot_info_columns(&tensor->info), elements = ingot_tensor_elements(feed->tensor);
    const bool is_weighted = feed->importance && ingot_dtype_is_quantized(tensor->info.dtype);
    const uint64_t per_set = is_weighted ? elements / feed->importance_runs : elements;
    ingot_transcoder transcoder;
    INGOT_TRY(ingot_transcoder_init(&transcoder, values.dtype, tensor->info.dtype, err));
    for (uint64_t done = 0, length; done < count; done += length) {
        const uint64_t position = first + done;
        length = ingot_min(count - done, per_set - position % per_set);
        INGOT_TRY(
            use_importance(w, is_weighted ? feed->importance + position / per_set * columns : NULL, columns, err));
        transcoder.params = (ingot_encode_params){.importance = w->importance,
                                                  .columns = columns,
                                                  .first_column = position % columns,
                                                  .overflow = plan->encoding.overflow,
                                                  .effort = plan->encoding.effort};
        size_t refused_at;
        const ingot_status status =
            ingot_transcode(&transcoder, values.data + ingot_dtype_bytes_of(values.dtype, done),
                            dst + ingot_dtype_bytes_of(tensor->info.dtype, done), length, &refused_at, err);
        if (status != INGOT_OK) return explain_refusal(tensor, position + refused_at, status, err);
    }
    return INGOT_OK;
}

/* A CRC is linear, so each run's can be carried to the tensor's end and added in, in any order. */
static void add_to_crc(task *t, const uint8_t *bytes, uint64_t size, uint64_t bytes_after) {
    atomic_fetch_xor(&t->crc32, ingot_crc32_join(ingot_crc32(0, bytes, size), 0, bytes_after));
}

static ingot_status write_run(stream *s, worker *w, size_t index, ingot_panel values, uint64_t first, uint64_t count,
                              ingot_error *err) {
    const ingot_output_tensor *tensor = &s->plan->output.tensors[index];
    const uint64_t offset = ingot_dtype_bytes_of(tensor->info.dtype, first),
                   size = ingot_dtype_bytes_of(tensor->info.dtype, count);
    const uint8_t *bytes = values.data;
    if (values.dtype != tensor->info.dtype) {
        uint8_t *encoded = ingot_scratch_take(&w->encoded, size);
        if (!encoded) return ingot_fail_memory(err);
        INGOT_TRY(
            ingot_in_entry(tensor->source, encode_run(s->plan, w, index, values, first, count, encoded, err), err));
        bytes = encoded;
    }
    if (s->plan->container->finish) add_to_crc(&s->tasks[index], bytes, size, tensor->info.bytes - offset - size);
    return ingot_in_file(s->plan->output.files[tensor->file].path,
                         ingot_file_write_at(s->descriptors[tensor->file], tensor->offset + offset, bytes, size, err),
                         err);
}

static ingot_status convert_panel(stream *s, worker *w, size_t index, const ingot_panel_place *place,
                                  ingot_error *err) {
    ingot_panel panel;
    INGOT_TRY(ingot_in_entry(s->plan->output.tensors[index].source,
                             ingot_panel_read(&w->reader, s->plan->feeds[index].tensor, place, &panel, err), err));
    for (uint64_t run = 0; run < place->runs; run++) {
        const ingot_panel values = {panel.dtype, panel.data + ingot_dtype_bytes_of(panel.dtype, run * place->length)};
        INGOT_TRY(write_run(s, w, index, values, place->first + run * place->step, place->length, err));
    }
    return INGOT_OK;
}

/* The last tensor that starts at or before `job`. Those with no jobs of their own come before it. */
static size_t tensor_of(const stream *s, uint64_t job) {
    size_t low = 0, high = s->plan->output.tensor_count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        *(s->tasks[middle].first_job <= job ? &low : &high) = middle;
    }
    return low;
}

static ingot_status report(const stream *s, uint64_t done, ingot_error *err) {
    const ingot_plan *plan = s->plan;
    if (!plan->progress || plan->progress(plan->progress_context, done, s->total_bytes)) return INGOT_OK;
    return ingot_in_file(plan->output.path, ingot_fail(err, INGOT_ERR_CANCELLED, "cancelled"), err);
}

static ingot_status run_job(void *context, size_t worker_number, uint64_t job, ingot_error *err) {
    stream *s = context;
    const size_t index = tensor_of(s, job);
    const ingot_panel_place place = ingot_panel_place_of(&s->tasks[index].grid, job - s->tasks[index].first_job);
    INGOT_TRY(convert_panel(s, &s->workers[worker_number], index, &place, err));
    const uint64_t bytes =
        ingot_dtype_bytes_of(ingot_tensor_dtype(s->plan->feeds[index].tensor), place.runs * place.length);
    const uint64_t done = atomic_fetch_add(&s->done_bytes, bytes) + bytes;
    return worker_number == 0 && done < s->total_bytes ? report(s, done, err) : INGOT_OK;
}

static void list_jobs(stream *s) {
    for (size_t i = 0; i < s->plan->output.tensor_count; i++) {
        const ingot_output_tensor *tensor = &s->plan->output.tensors[i];
        s->tasks[i].first_job = s->jobs;
        if (s->descriptors[tensor->file] < 0) continue;
        s->tasks[i].grid = ingot_panel_grid_of(s->plan->feeds[i].tensor, tensor->info.dtype);
        s->jobs += s->tasks[i].grid.count;
        s->total_bytes += ingot_tensor_bytes(s->plan->feeds[i].tensor);
    }
}

static ingot_status run_jobs(stream *s, ingot_error *err) {
    const size_t threads = ingot_thread_count(s->plan->threads, s->jobs);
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

ingot_status ingot_stream_tensors(ingot_plan *plan, const int *descriptors, ingot_error *err) {
    stream s = {
        .plan = plan, .descriptors = descriptors, .tasks = calloc(plan->output.tensor_count + 1, sizeof *s.tasks)};
    if (!s.tasks) return ingot_fail_memory(err);
    list_jobs(&s);
    ingot_status status = s.total_bytes > 0 ? report(&s, 0, err) : INGOT_OK;
    if (status == INGOT_OK) status = run_jobs(&s, err);
    if (status == INGOT_OK) status = report(&s, s.total_bytes, err);
    for (size_t i = 0; i < plan->output.tensor_count; i++)
        plan->output.tensors[i].crc32 = atomic_load(&s.tasks[i].crc32);
    free(s.tasks);
    return status;
}
