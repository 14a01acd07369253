#include "convert/run/stages.h"

#include <stdlib.h>

/* The part of the whole run's progress that one stage's writing makes. */
typedef struct {
    ingot_meter *whole;
    uint64_t start, bytes;
} share;

static bool report(void *context, uint64_t done, uint64_t total) {
    const share *own = context;
    own->whole->done = own->start + (uint64_t)((double)own->bytes * ((double)done / (double)total));
    return ingot_meter_update(own->whole, NULL) == INGOT_OK;
}

static ingot_status watch(void *meter, ingot_error *err) { return ingot_meter_update(meter, err); }

/* A projector's tensors are of another model, and go last. */
static size_t stage_of(const ingot_estimate *estimate, const ingot_write *write) {
    const ingot_model *origin = estimate->origin;
    const size_t index = ((uintptr_t)write->origin - (uintptr_t)origin->entries) / sizeof *origin->entries;
    return index < origin->count ? estimate->stages[index] : ingot_sketch_stage_count(estimate->sketch) - 1;
}

static ingot_status run_stages(const ingot_estimate *estimate, const ingot_write *writes, size_t count,
                               ingot_write *due, ingot_meter *meter, ingot_error *err) {
    share own = {meter, 0, 0};
    for (size_t stage = 0, written = 0; written < count; stage++) {
        INGOT_TRY(ingot_sketch_advance(estimate->sketch, err));
        size_t due_count = 0;
        own = (share){meter, own.start + own.bytes, 0};
        for (const ingot_write *write = writes; write < writes + count; write++) {
            if (stage_of(estimate, write) != stage) continue;
            due[due_count++] = *write;
            own.bytes += ingot_tensor_bytes(write->tensor);
        }
        ingot_meter part = {.options = {sizeof part.options, meter->options.threads, report, &own}};
        INGOT_TRY(ingot_write_tensors(due, due_count, &part, err));
        meter->done = own.start + own.bytes;
        written += due_count;
    }
    return INGOT_OK;
}

ingot_status ingot_write_in_stages(const ingot_estimate *estimate, const ingot_write *writes, size_t count,
                                   ingot_meter *meter, ingot_error *err) {
    ingot_write *due = calloc(count + 1, sizeof *due);
    if (!due) return ingot_fail_memory(err);
    for (size_t i = 0; i < count; i++) meter->total += ingot_tensor_bytes(writes[i].tensor);
    ingot_sketch_start(estimate->sketch, (ingot_sketch_pass){meter->options.threads, watch, meter, .probes = false});
    const ingot_status status = run_stages(estimate, writes, count, due, meter, err);
    ingot_sketch_end(estimate->sketch);
    free(due);
    return status;
}
