/* The hashes of tensors' values. */
#include <ingot/hash.h>

#include <stdlib.h>

#include "base/sha256.h"
#include "convert/run/driver.h"
#include "dtype/dtype.h"
#include "tensor/numbers.h"

/* Complex values have no hash, but are read all the same. */
static ingot_status hash_panel(void *hash, const ingot_delivery *panel, ingot_error *err) {
    enum { CHUNK = 8 * INGOT_NUMBER_CHUNK };
    const ingot_panel values = panel->values[0];
    if (values.dtype == INGOT_DTYPE_F32) ingot_sha256_add(hash, values.data, panel->count * sizeof(float));
    if (values.dtype == INGOT_DTYPE_F32 || ingot_dtype_is_complex(values.dtype)) return INGOT_OK;
    for (uint64_t first = 0; first < panel->count; first += CHUNK) {
        _Alignas(INGOT_ALIGNMENT) float floats[CHUNK];
        const size_t length = ingot_min(CHUNK, panel->count - first);
        INGOT_TRY(ingot_chunk_floats(values, first, length, floats, err));
        ingot_sha256_add(hash, floats, length * sizeof *floats);
    }
    return INGOT_OK;
}

static const ingot_consumer_kind hashing = {.take = hash_panel};

static ingot_status hash_entries(const ingot_entry *entries, size_t count, const ingot_run_options *options,
                                 ingot_hash *out, ingot_error *err) {
    ingot_sha256 *hashes = calloc(count + 1, sizeof *hashes);
    if (!hashes) return ingot_fail_memory(err);
    ingot_driver driver = {.keeps_order = true};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        ingot_sha256_start(&hashes[i]);
        status = ingot_driver_add_entries(&driver, &entries[i], NULL, (ingot_consumer){&hashing, &hashes[i]}, err);
    }
    status = ingot_driver_finish(&driver, status, options, err);
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        out[i] = (ingot_hash){""};
        if (!ingot_dtype_is_complex(ingot_tensor_dtype(entries[i].tensor))) ingot_sha256_finish(&hashes[i], out[i].hex);
    }
    free(hashes);
    return status;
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
