#include "convert/run/driver.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/options.h"
#include "base/parallel.h"
#include "convert/run/lookout.h"
#include "dtype/dtype.h"

/* ---- Listing the work */

static uint64_t bytes_of(const ingot_item *item, uint64_t count) {
    uint64_t bytes = 0;
    for (size_t k = 0; k < 2 && item->tensors[k]; k++)
        bytes += ingot_dtype_bytes_of(ingot_tensor_dtype(item->tensors[k]), count);
    return bytes;
}

ingot_status ingot_driver_add_consumer(ingot_driver *d, ingot_consumer consumer, ingot_error *err) {
    ingot_consumer *consumers = ingot_grow(d->consumers, &d->consumer_capacity, d->consumer_count + 1, sizeof consumer);
    if (!consumers) return ingot_fail_memory(err);
    d->consumers = consumers;
    consumers[d->consumer_count++] = consumer;
    d->items[d->item_count - 1].consumer_count++;
    return INGOT_OK;
}

ingot_status ingot_driver_add(ingot_driver *d, const ingot_item *item, ingot_consumer consumer, ingot_error *err) {
    ingot_item *items = ingot_grow(d->items, &d->item_capacity, d->item_count + 1, sizeof *items);
    if (!items) return ingot_fail_memory(err);
    d->items = items;
    ingot_item *added = memcpy(&items[d->item_count++], item, sizeof *item);
    added->first_panel = d->panels;
    added->first_byte = d->bytes;
    added->bytes = bytes_of(item, ingot_tensor_elements(item->tensors[0]));
    added->needed_panels = d->needed_panels;
    added->first_consumer = d->consumer_count;
    d->panels += item->grid.count;
    d->bytes += added->bytes;
    return ingot_driver_add_consumer(d, consumer, err);
}

ingot_status ingot_driver_add_entries(ingot_driver *d, const ingot_entry *a, const ingot_entry *b,
                                      ingot_consumer consumer, ingot_error *err) {
    ingot_tensor *first, *second = NULL;
    INGOT_TRY(ingot_entry_tensor(a, &first, err));
    if (b) INGOT_TRY(ingot_entry_tensor(b, &second, err));
    const ingot_panel_grid grid = d->keeps_order ? ingot_ordered_grid_of(first) : ingot_shared_grid_of(first, second);
    return ingot_driver_add(d, &(ingot_item){{first, second}, {a, b}, .grid = grid}, consumer, err);
}

/* ---- Running it */

/* A panel waits in one of these until all before it are done. There are enough that one slow panel holds no one up. */
enum { SLOTS_PER_THREAD = 64 };

typedef struct {
    ingot_item *item; /* NULL until the panel is done. */
    ingot_error *failure;
    uint8_t *results;
} slot;

typedef struct {
    ingot_reader readers[2];
} worker;

typedef struct {
    const ingot_driver *driver;
    ingot_meter *meter;
    worker *workers;
    ingot_lookout lookout;

    slot *slots; /* NULL if nothing depends on the order of panels. */
    size_t slot_count, results_size;
    uint8_t *results;
    ingot_os_mutex lock;
    ingot_os_condition has_settled;
    atomic_uint_fast64_t settled; /* The panels before this one are done and merged. */
} run;

static size_t result_size_of(const ingot_consumer *consumer) {
    return ingot_round_up(consumer->kind->result_size, INGOT_ALIGNMENT);
}

static ingot_status fail_stopped(ingot_error *err) { return ingot_fail(err, INGOT_ERR_CANCELLED, "cancelled"); }

static ingot_status wait_until_settled(run *r, uint64_t panels, ingot_error *err) {
    while (atomic_load(&r->settled) < panels) {
        if (ingot_work_should_stop()) return fail_stopped(err);
        ingot_os_lock(&r->lock);
        if (atomic_load(&r->settled) < panels) ingot_os_wait_at_most(&r->has_settled, &r->lock, INGOT_WATCH_SECONDS);
        ingot_os_unlock(&r->lock);
    }
    return INGOT_OK;
}

static void merge(const ingot_driver *d, const slot *done) {
    if (done->item->has_failed) return;
    if (done->failure) {
        done->item->has_failed = true;
        d->note_failure(d->context, done->item->origins[0], done->failure);
        return;
    }
    const ingot_consumer *consumer = &d->consumers[done->item->first_consumer];
    for (size_t i = 0, at = 0; i < done->item->consumer_count; i++, at += result_size_of(consumer++)) {
        if (consumer->kind->merge) consumer->kind->merge(consumer->state, done->results + at);
    }
}

static void settle(run *r, slot *own, ingot_item *item) {
    const ingot_float_mode mode = ingot_float_mode_enter();
    ingot_os_lock(&r->lock);
    own->item = item;
    for (slot *next; (next = &r->slots[r->settled % r->slot_count])->item; r->settled++) {
        merge(r->driver, next);
        free(next->failure);
        *next = (slot){.results = next->results};
    }
    if (!own->item) ingot_os_wake_all(&r->has_settled);
    ingot_os_unlock(&r->lock);
    ingot_float_mode_leave(mode);
}

static ingot_status deliver_step(const run *r, const ingot_item *item, ingot_delivery *panel, ingot_error *err) {
    for (size_t k = 0; k < 2 && item->tensors[k]; k++) {
        ingot_reader *reader = &r->workers[panel->worker].readers[k];
        const ingot_status status = ingot_panel_read(reader, item->tensors[k], &panel->place, &panel->values[k], err);
        INGOT_TRY(item->origins[k] ? ingot_in_entry(item->origins[k], status, err) : status);
    }
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_consumer *consumer = &r->driver->consumers[item->first_consumer];
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < item->consumer_count; i++, consumer++) {
        status = consumer->kind->take(consumer->state, panel, err);
        if (panel->result) panel->result = (uint8_t *)panel->result + result_size_of(consumer);
    }
    ingot_float_mode_leave(mode);
    return status;
}

static ingot_status deliver(const run *r, const ingot_item *item, const ingot_delivery *panel, ingot_error *err) {
    ingot_reader *reader = r->workers[panel->worker].readers;
    ingot_delivery step = *panel;
    for (uint64_t done = 0; ingot_panel_step(&item->grid, &panel->place, done, reader, &step.place);
         done += step.count) {
        if (done > 0 && ingot_work_should_stop()) return fail_stopped(err);
        step.count = step.place.runs * step.place.length;
        INGOT_TRY(deliver_step(r, item, &step, err));
    }
    return INGOT_OK;
}

static ingot_status deliver_in_slot(run *r, ingot_item *item, uint64_t number, ingot_delivery *panel,
                                    ingot_error *err) {
    const uint64_t frees_slot = number < r->slot_count ? 0 : number - r->slot_count + 1;
    INGOT_TRY(wait_until_settled(r, ingot_max(item->needed_panels, frees_slot), err));
    slot *own = &r->slots[number % r->slot_count];
    panel->result = memset(own->results, 0, r->results_size);
    const ingot_status status = item->has_failed ? INGOT_OK : deliver(r, item, panel, err);
    if (status != INGOT_OK) {
        if (!r->driver->note_failure || status == INGOT_ERR_NO_MEMORY || status == INGOT_ERR_CANCELLED) return status;
        if (!(own->failure = malloc(sizeof *own->failure))) return ingot_fail_memory(err);
        *own->failure = *err;
    }
    settle(r, own, item);
    return INGOT_OK;
}

static ingot_status take_panel(run *r, ingot_lookout *lookout, ingot_item *item, uint64_t number, size_t worker_number,
                               ingot_error *err) {
    const ingot_panel_place place = ingot_panel_place_of(&item->grid, number - item->first_panel);
    ingot_delivery panel = {.count = place.runs * place.length, .place = place, .worker = worker_number};
    ingot_lookout_enter(lookout, item, number);
    const ingot_status status =
        r->slots ? deliver_in_slot(r, item, number, &panel, err) : deliver(r, item, &panel, err);
    ingot_lookout_leave(lookout, item, number);
    atomic_fetch_add(&r->meter->done, bytes_of(item, panel.count));
    return status;
}

/* Its item is the last that starts at or before it. Those with no panels come before that. */
static ingot_status run_panel(void *context, size_t worker_number, uint64_t number, ingot_error *err) {
    run *r = context;
    size_t low = 0, high = r->driver->item_count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        *(r->driver->items[middle].first_panel <= number ? &low : &high) = middle;
    }
    return take_panel(r, &r->lookout, &r->driver->items[low], number, worker_number, err);
}

static ingot_status run_item(void *context, size_t worker_number, uint64_t index, ingot_error *err) {
    run *r = context;
    ingot_item *item = &r->driver->items[index];
    ingot_lookout lookout;
    ingot_status status = ingot_lookout_start(&lookout, item, 1, err);
    for (uint64_t i = 0; status == INGOT_OK && i < item->grid.count; i++) {
        status = ingot_work_should_stop() ? fail_stopped(err)
                                          : take_panel(r, &lookout, item, item->first_panel + i, worker_number, err);
    }
    ingot_lookout_end(&lookout);
    return status;
}

static ingot_status watch(void *context, ingot_error *err) {
    const ingot_meter *meter = ((const run *)context)->meter;
    return atomic_load(&meter->done) < meter->total ? ingot_meter_update(meter, err) : (ingot_status)INGOT_OK;
}

static ingot_status make_slots(run *r, size_t threads, ingot_error *err) {
    const ingot_driver *d = r->driver;
    for (const ingot_item *item = d->items; item < d->items + d->item_count; item++) {
        size_t size = 0;
        for (size_t i = 0; i < item->consumer_count; i++)
            size += result_size_of(&d->consumers[item->first_consumer + i]);
        r->results_size = ingot_max(r->results_size, size);
    }
    if (r->results_size == 0 && d->needed_panels == 0 && !d->note_failure) return INGOT_OK;
    const size_t count = ingot_min(threads * SLOTS_PER_THREAD, d->panels);
    r->slots = calloc(count, sizeof *r->slots);
    r->results = ingot_allocate_aligned(count * r->results_size);
    if (!r->slots || !r->results) return ingot_fail_memory(err);
    for (; r->slot_count < count; r->slot_count++)
        r->slots[r->slot_count].results = r->results + r->slot_count * r->results_size;
    return INGOT_OK;
}

static ingot_status run_threads(run *r, size_t threads, ingot_error *err) {
    const ingot_driver *d = r->driver;
    INGOT_TRY(ingot_meter_update(r->meter, err));
    if (d->keeps_order) return ingot_parallel_watched(threads, d->item_count, run_item, watch, r, err);
    INGOT_TRY(make_slots(r, threads, err));
    ingot_status status = ingot_lookout_start(&r->lookout, d->items, d->item_count, err);
    ingot_lookout_use_idle_cpu(&r->lookout, threads);
    if (status == INGOT_OK) status = ingot_parallel_watched(threads, d->panels, run_panel, watch, r, err);
    ingot_lookout_end(&r->lookout);
    return status;
}

static ingot_status run_driver(const ingot_driver *d, ingot_meter *meter, ingot_error *err) {
    const size_t threads = ingot_thread_count(meter->options.threads, d->keeps_order ? d->item_count : d->panels);
    run r = {.driver = d, .meter = meter, .workers = calloc(threads, sizeof *r.workers)};
    if (!r.workers) return ingot_fail_memory(err);
    ingot_os_mutex_init(&r.lock);
    ingot_os_condition_init(&r.has_settled);
    const ingot_status status = run_threads(&r, threads, err);
    ingot_os_condition_destroy(&r.has_settled);
    ingot_os_mutex_destroy(&r.lock);
    for (size_t i = 0; i < 2 * threads; i++) ingot_reader_free(&r.workers[i / 2].readers[i % 2]);
    for (size_t i = 0; i < r.slot_count; i++) free(r.slots[i].failure);
    free(r.workers);
    free(r.slots);
    ingot_free_aligned(r.results);
    return status;
}

ingot_status ingot_driver_run(ingot_driver *driver, ingot_status status, ingot_meter *meter, ingot_error *err) {
    meter->total = driver->bytes;
    if (status == INGOT_OK && driver->panels > 0) status = run_driver(driver, meter, err);
    free(driver->items);
    free(driver->consumers);
    *driver = (ingot_driver){0};
    return status;
}

ingot_status ingot_driver_finish(ingot_driver *driver, ingot_status status, const ingot_run_options *options,
                                 ingot_error *err) {
    ingot_meter meter = {0};
    if (status == INGOT_OK) status = ingot_options_read(options, &meter.options, sizeof meter.options, err);
    INGOT_TRY(ingot_driver_run(driver, status, &meter, err));
    return ingot_meter_finish(&meter, err);
}
