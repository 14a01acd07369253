#include "convert/run/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/crc32.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "codec/transcode.h"
#include "convert/run/driver.h"
#include "tensor/affine/global_scale.h"

/* One set of a tensor's importance, as the encoders take it. */
typedef struct {
    const ingot_tensor *tensor;
    uint64_t set;
    float *prepared;
} weighting;

/* Each of a tensor's first so many writers keeps its own from one panel to the next. */
enum { KEPT_WEIGHTINGS = 8 };

typedef struct {
    ingot_scratch encoded, tile;
    weighting weightings[KEPT_WEIGHTINGS];
} worker;

typedef struct writer {
    const ingot_write *write;
    worker *workers;
    ingot_write_windows *windows; /* May be NULL. */
    struct writer *next;          /* Of the same tensor. */
    size_t place;                 /* In that list. */
    atomic_uint crc32;
} writer;

/* Values that lie side by side in a tensor, from row-major position `first`. */
typedef struct {
    ingot_panel values;
    uint64_t first, count;
} run;

/* ---- The consumer */

static ingot_status in_origin(const ingot_write *write, ingot_status status, ingot_error *err) {
    return write->origin ? ingot_in_entry(write->origin, status, err) : status;
}

static ingot_status explain_refusal(const ingot_write *write, uint64_t position, ingot_status status,
                                    ingot_error *err) {
    const uint64_t columns = ingot_tensor_box(write->tensor).columns;
    char place[100];
    snprintf(place, sizeof place, "index %" PRIu64 " (row %" PRIu64 ", column %" PRIu64 ")", position,
             position / columns, position % columns);
    if (status == INGOT_ERR_OUT_OF_RANGE && write->file) INGOT_APPEND(err->message, "; --saturate clamps it");
    return ingot_in(NULL, place, status, err);
}

static ingot_status use_importance(weighting *w, const ingot_tensor *importance, uint64_t set, size_t columns,
                                   ingot_error *err) {
    if (w->tensor == importance && w->set == set) return INGOT_OK;
    ingot_free_aligned(w->prepared);
    *w = (weighting){importance, set, NULL};
    if (!importance) return INGOT_OK;
    float *raw = malloc(columns * sizeof *raw);
    ingot_status status =
        raw ? ingot_tensor_read(importance, set * columns, columns, INGOT_DTYPE_F32, raw, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = ingot_importance_prepare(raw, columns, &w->prepared, err);
    free(raw);
    return status;
}

/* No call of the transcoder spans two sets of importance. */
static ingot_status encode_run(const ingot_write *write, weighting *weights, run r, uint8_t *dst, ingot_error *err) {
    const uint64_t columns = ingot_tensor_box(write->tensor).columns, elements = ingot_tensor_elements(write->tensor);
    const ingot_tensor *importance = ingot_dtype_is_quantized(write->dtype) ? write->importance : NULL;
    const uint64_t per_set = importance ? elements / (ingot_tensor_elements(importance) / columns) : elements;
    ingot_transcoder transcoder;
    INGOT_TRY(ingot_transcoder_init(&transcoder, r.values.dtype, write->dtype, err));
    for (uint64_t done = 0, length; done < r.count; done += length) {
        const uint64_t position = r.first + done;
        length = ingot_min(r.count - done, per_set - position % per_set);
        INGOT_TRY(use_importance(weights, importance, position / per_set, columns, err));
        transcoder.params = (ingot_encode_params){.importance = weights->prepared,
                                                  .columns = columns,
                                                  .first_column = position % columns,
                                                  .overflow = write->overflow,
                                                  .effort = write->effort};
        size_t refused_at;
        const ingot_status status =
            ingot_transcode(&transcoder, r.values.data + ingot_dtype_bytes_of(r.values.dtype, done),
                            dst + ingot_dtype_bytes_of(write->dtype, done), length, &refused_at, err);
        if (status != INGOT_OK) return explain_refusal(write, position + refused_at, status, err);
    }
    return INGOT_OK;
}

static bool has_feedback(const ingot_write *write) { return write->feedback && ingot_dtype_is_quantized(write->dtype); }

/* The run is whole rows. */
static ingot_status encode_with_feedback(const ingot_write *write, ingot_scratch *tile, run r, uint8_t *dst,
                                         ingot_error *err) {
    ingot_transcoder transcoder;
    INGOT_TRY(ingot_transcoder_init(&transcoder, r.values.dtype, write->dtype, err));
    transcoder.params = (ingot_encode_params){.overflow = write->overflow, .effort = write->effort};
    size_t refused_at = SIZE_MAX;
    const ingot_status status = ingot_feedback_encode(write->feedback, &transcoder, r.values.data, dst, r.first,
                                                      r.count, tile, &refused_at, err);
    return refused_at == SIZE_MAX ? status : explain_refusal(write, r.first + refused_at, status, err);
}

static ingot_status encode(const writer *w, worker *own, run r, uint8_t *dst, ingot_error *err) {
    const ingot_write *write = w->write;
    const ingot_status status = has_feedback(write)
                                    ? encode_with_feedback(write, &own->tile, r, dst, err)
                                    : encode_run(write, &own->weightings[w->place % KEPT_WEIGHTINGS], r, dst, err);
    return in_origin(write, status, err);
}

/* A CRC is linear, so each run's can be carried to the tensor's end and added in, in any order. */
static void add_to_crc(writer *w, const uint8_t *bytes, uint64_t offset, uint64_t size) {
    const uint64_t whole = ingot_dtype_bytes_of(w->write->dtype, ingot_tensor_elements(w->write->tensor));
    atomic_fetch_xor(&w->crc32, ingot_crc32_join(ingot_crc32(0, bytes, size), 0, whole - offset - size));
}

static ingot_status write_run(writer *w, worker *own, run r, ingot_error *err) {
    const ingot_write *write = w->write;
    const uint64_t offset = ingot_dtype_bytes_of(write->dtype, r.first),
                   size = ingot_dtype_bytes_of(write->dtype, r.count);
    if (write->memory) return encode(w, own, r, write->memory + offset, err);
    const uint8_t *bytes = r.values.data;
    if (r.values.dtype != write->dtype) {
        uint8_t *encoded = ingot_scratch_take(&own->encoded, size);
        if (!encoded) return ingot_fail_memory(err);
        INGOT_TRY(encode(w, own, r, encoded, err));
        bytes = encoded;
    }
    if (write->crc32) add_to_crc(w, bytes, offset, size);
    return ingot_staged_write_through(w->windows, write->file, write->offset + offset, bytes, size, err);
}

static ingot_status write_panel(void *state, const ingot_delivery *panel, ingot_error *err) {
    writer *w = state;
    const ingot_panel_place *place = &panel->place;
    const ingot_panel all = panel->values[0];
    for (uint64_t i = 0; i < place->runs; i++) {
        const ingot_panel values = {all.dtype, all.data + ingot_dtype_bytes_of(all.dtype, i * place->length)};
        const run r = {values, place->first + i * place->step, place->length};
        INGOT_TRY(write_run(w, &w->workers[panel->worker], r, err));
    }
    return INGOT_OK;
}

static const ingot_consumer_kind writing = {.take = write_panel};

/* ---- Global scales. Each is measured just before its first use, while its matrices may still be in some cache. */

static ingot_status measure_panel(void *scale, const ingot_delivery *panel, ingot_error *err) {
    return ingot_global_scale_measure(scale, panel->values[0], panel->count, err);
}

static const ingot_consumer_kind measuring = {.take = measure_panel};

static ingot_status add_global_scale(ingot_driver *driver, const ingot_write *write, ingot_error *err) {
    ingot_tensor *scale = ingot_global_scale_in(write->tensor);
    if (!scale || ingot_global_scale_set_measured(scale, true)) return INGOT_OK;
    for (size_t i = 0; i < scale->input_count; i++) {
        const ingot_item item = {
            {scale->inputs[i]}, {write->origin}, .grid = ingot_shared_grid_of(scale->inputs[i], NULL)};
        INGOT_TRY(ingot_driver_add(driver, &item, (ingot_consumer){&measuring, scale}, err));
    }
    ingot_driver_add_barrier(driver);
    return INGOT_OK;
}

/* ---- The items */

/* A file takes one write at a time, and long ones cost less for each byte. So panels for a file grow, while the threads
 * are few enough that their memory stays small. No cut changes a byte of the output. */
static ingot_panel_grid grid_for(const writer *first, size_t threads) {
    enum { LONG_WRITE_BYTES = 512 << 10, MOST_GROWTH = 4, SHARED_GROWTH = 32 };
    uint64_t growth = 1;
    bool is_packed = false;
    for (const writer *w = first; w; w = w->next) {
        if (has_feedback(w->write)) return ingot_row_grid_of(w->write->tensor, INGOT_TILE_ROWS);
        is_packed |= ingot_dtype_is_packed(w->write->dtype);
        while (w->write->file && growth < MOST_GROWTH && 2 * growth * threads <= SHARED_GROWTH &&
               ingot_dtype_bytes_of(w->write->dtype, growth * INGOT_FLAT_PANEL_VALUES) < LONG_WRITE_BYTES) {
            growth *= 2;
        }
    }
    const uint64_t values = growth * INGOT_FLAT_PANEL_VALUES;
    ingot_panel_grid slabs;
    if (ingot_slab_grid_of(first->write->tensor, values, threads, &slabs)) return slabs;
    return ingot_panel_grid_of(first->write->tensor, is_packed, values);
}

static ingot_status add_item(ingot_driver *driver, writer *first, size_t threads, ingot_error *err) {
    INGOT_TRY(add_global_scale(driver, first->write, err));
    const ingot_item item = {{first->write->tensor}, {first->write->origin}, .grid = grid_for(first, threads)};
    INGOT_TRY(ingot_driver_add(driver, &item, (ingot_consumer){&writing, first}, err));
    for (writer *w = first->next; w; w = w->next)
        INGOT_TRY(ingot_driver_add_consumer(driver, (ingot_consumer){&writing, w}, err));
    return INGOT_OK;
}

static int by_tensor(const void *a, const void *b) {
    const writer *x = *(writer *const *)a, *y = *(writer *const *)b;
    const uintptr_t of_x = (uintptr_t)x->write->tensor, of_y = (uintptr_t)y->write->tensor;
    return of_x != of_y ? (of_x > of_y) - (of_x < of_y) : (x > y) - (x < y);
}

static ingot_status link_writers(writer *writers, size_t count, ingot_error *err) {
    writer **sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) sorted[i] = &writers[i];
    qsort(sorted, count, sizeof *sorted, by_tensor);
    for (size_t i = 1; i < count; i++) {
        if (sorted[i]->write->tensor != sorted[i - 1]->write->tensor) continue;
        sorted[i - 1]->next = sorted[i];
        sorted[i]->place = sorted[i - 1]->place + 1;
    }
    free(sorted);
    return INGOT_OK;
}

/* Whether threads would lose more by waiting for a file's lock than by going round it. The lock's share of the time
 * grows with the bytes written for each value: it is full at five threads for Q8_0, and at nine for Q4_K_M. */
static bool would_queue(const ingot_write *writes, size_t count, size_t threads) {
    enum { FEW_THREADS = 4 };
    const double bytes_that_fill_the_lock = 5; /* For a value on each thread. */
    double bytes = 0, values = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t elements = ingot_tensor_elements(writes[i].tensor);
        values += (double)elements;
        bytes += (double)ingot_dtype_bytes_of(writes[i].dtype, elements);
    }
    return threads > FEW_THREADS && bytes > INGOT_WINDOW_BYTES &&
           (double)threads * bytes > bytes_that_fill_the_lock * values;
}

ingot_status ingot_write_tensors(const ingot_write *writes, size_t count, ingot_meter *meter, ingot_error *err) {
    const size_t threads = meter->options.threads = ingot_thread_count(meter->options.threads, UINT64_MAX);
    worker *workers = calloc(threads, sizeof *workers);
    writer *writers = workers ? calloc(count + 1, sizeof *writers) : NULL;
    if (!writers) {
        free(workers);
        return ingot_fail_memory(err);
    }
    ingot_write_windows windows, *used_windows = would_queue(writes, count, threads) ? &windows : NULL;
    ingot_windows_start(&windows);
    for (size_t i = 0; i < count; i++) writers[i] = (writer){&writes[i], workers, .windows = used_windows};
    ingot_driver driver = {0};
    ingot_status status = link_writers(writers, count, err);
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        if (writers[i].place == 0) status = add_item(&driver, &writers[i], threads, err);
    }
    status = ingot_driver_run(&driver, status, meter, err);
    ingot_windows_end(&windows);

    for (size_t i = 0; i < count; i++) {
        ingot_tensor *scale = ingot_global_scale_in(writes[i].tensor);
        if (scale) ingot_global_scale_set_measured(scale, false);
        if (writes[i].crc32) *writes[i].crc32 = writers[i].crc32;
    }
    for (worker *w = workers; w < workers + threads; w++) {
        ingot_scratch_free(&w->encoded);
        ingot_scratch_free(&w->tile);
        for (size_t k = 0; k < KEPT_WEIGHTINGS; k++) ingot_free_aligned(w->weightings[k].prepared);
    }
    free(workers);
    free(writers);
    return status;
}
