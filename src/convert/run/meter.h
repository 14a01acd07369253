/* Telling the caller how far threaded work has come. Each call fails if the caller cancels. */
#ifndef INGOT_CONVERT_RUN_METER_H
#define INGOT_CONVERT_RUN_METER_H

#include <stdatomic.h>

#include <ingot/run.h>

#include "base/error.h"

typedef struct {
    ingot_run_options options;
    uint64_t total; /* Bytes. */
    atomic_uint_fast64_t done;
} ingot_meter;

static inline ingot_status ingot_meter_show(const ingot_meter *meter, uint64_t done, ingot_error *err) {
    const ingot_run_options *options = &meter->options;
    if (!options->progress || options->progress(options->progress_context, done, meter->total)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_CANCELLED, "cancelled");
}

static inline ingot_status ingot_meter_start(const ingot_meter *meter, ingot_error *err) {
    return meter->total > 0 ? ingot_meter_show(meter, 0, err) : (ingot_status)INGOT_OK;
}

/* Any worker counts its bytes, and the calling thread shows them. The total is shown once, by the call below. */
static inline ingot_status ingot_meter_advance(ingot_meter *meter, size_t worker, uint64_t bytes, ingot_error *err) {
    const uint64_t done = atomic_fetch_add(&meter->done, bytes) + bytes;
    return worker == 0 && done < meter->total ? ingot_meter_show(meter, done, err) : (ingot_status)INGOT_OK;
}

static inline ingot_status ingot_meter_finish(const ingot_meter *meter, ingot_error *err) {
    return ingot_meter_show(meter, meter->total, err);
}

#endif
