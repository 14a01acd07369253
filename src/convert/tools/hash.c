/* The hashes of tensors' values. A hash needs its values in order, so a job is a whole tensor and not a panel. */
#include <ingot/hash.h>

#include <stdlib.h>

#include "base/checked.h"
#include "base/options.h"
#include "base/parallel.h"
#include "base/sha256.h"
#include "convert/run/meter.h"
#include "dtype/dtype.h"
#include "format/model.h"
#include "tensor/reader.h"

typedef struct {
    const ingot_entry *entries;
    ingot_hash *hashes;
    ingot_meter meter;
} hasher;

/* How many values to read at once. A source that prefers boxes gets many whole rows. */
static uint64_t step_for(const ingot_tensor *tensor) {
    enum { STEP = 1 << 16, LARGE_STEP = 1 << 21 };
    uint64_t rows, columns;
    return ingot_tensor_prefers_boxes(tensor, &rows, &columns) ? LARGE_STEP : STEP;
}

static ingot_status hash_values(const ingot_tensor *tensor, ingot_meter *meter, size_t worker, ingot_hash *out,
                                ingot_error *err) {
    const ingot_dtype own = ingot_tensor_dtype(tensor), dtype = ingot_dtype_is_complex(own) ? own : INGOT_DTYPE_F32;
    const uint64_t count = ingot_tensor_elements(tensor), step = step_for(tensor);
    void *values = malloc(ingot_dtype_bytes_of(dtype, ingot_min(step, count)) + 1);
    ingot_status status = values ? INGOT_OK : ingot_fail_memory(err);
    ingot_sha256 hash;
    ingot_sha256_start(&hash);
    for (uint64_t first = 0; status == INGOT_OK && first < count; first += step) {
        const uint64_t length = ingot_min(step, count - first);
        status = ingot_tensor_read(tensor, first, length, dtype, values, err);
        if (status != INGOT_OK) break;
        if (dtype == INGOT_DTYPE_F32) ingot_sha256_add(&hash, values, length * sizeof(float));
        status = ingot_meter_advance(meter, worker, ingot_dtype_bytes_of(own, length), err);
    }
    free(values);
    *out = (ingot_hash){""};
    if (dtype == INGOT_DTYPE_F32) ingot_sha256_finish(&hash, out->hex);
    return status;
}

static ingot_status hash_entry(void *context, size_t worker, uint64_t index, ingot_error *err) {
    hasher *h = context;
    const ingot_entry *entry = &h->entries[index];
    return ingot_in_entry(entry, hash_values(entry->tensor, &h->meter, worker, &h->hashes[index], err), err);
}

static ingot_status hash_entries(const ingot_entry *entries, size_t count, const ingot_run_options *options,
                                 ingot_hash *out, ingot_error *err) {
    hasher h = {.entries = entries, .hashes = out};
    INGOT_TRY(ingot_options_read(options, &h.meter.options, sizeof h.meter.options, err));
    for (size_t i = 0; i < count; i++) {
        ingot_tensor *tensor;
        INGOT_TRY(ingot_entry_tensor(&entries[i], &tensor, err));
        h.meter.total += ingot_tensor_bytes(tensor);
    }
    INGOT_TRY(ingot_meter_start(&h.meter, err));
    INGOT_TRY(ingot_parallel(ingot_thread_count(h.meter.options.threads, count), count, hash_entry, &h, err));
    return ingot_meter_finish(&h.meter, err);
}

ingot_status ingot_tensor_hash(const ingot_tensor *tensor, const ingot_run_options *options, ingot_hash *out,
                               ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    return hash_entries(&(const ingot_entry){.tensor = (ingot_tensor *)tensor}, 1, options, out, err);
}

ingot_status ingot_model_hashes(const ingot_model *model, const ingot_run_options *options, ingot_hash *out,
                                ingot_error *err) {
    INGOT_REQUIRE(model && (out || model->count == 0), err);
    return hash_entries(model->entries, model->count, options, out, err);
}
