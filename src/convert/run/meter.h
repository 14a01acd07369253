/* Telling the caller how far threaded work has come. These run on the calling thread, and fail if the caller cancels.
 */
#ifndef INGOT_CONVERT_RUN_METER_H
#define INGOT_CONVERT_RUN_METER_H

#include <stdatomic.h>

#include <ingot/run.h>

#include "base/checked.h"
#include "base/error.h"

typedef struct {
    ingot_run_options options;
    uint64_t total;            /* Bytes. */
    atomic_uint_fast64_t done; /* Any worker adds to it. */
} ingot_meter;

static inline ingot_status ingot_meter_show(const ingot_meter *meter, uint64_t done, ingot_error *err) {
    const ingot_run_options *options = &meter->options;
    if (!options->progress || options->progress(options->progress_context, done, meter->total)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_CANCELLED, "cancelled");
}

/* It stops short of the total, which is kept for the call below. */
static inline ingot_status ingot_meter_update(const ingot_meter *meter, ingot_error *err) {
    if (meter->total == 0) return INGOT_OK;
    return ingot_meter_show(meter, ingot_min(atomic_load(&meter->done), meter->total - 1), err);
}

/* The caller's last chance to cancel. It is an ingot_watch, whose context is a meter. */
static inline ingot_status ingot_meter_finish(void *meter, ingot_error *err) {
    return ingot_meter_show(meter, ((const ingot_meter *)meter)->total, err);
}

#endif
