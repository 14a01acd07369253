/* The hash of a tensor's values. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/sha256.h"
#include "codec/transcode.h"
#include "format/model.h"
#include "tensor/reader.h"

enum { PIECE = 1 << 16 };

/* How many values to read at once. Hashing needs them in order, so a source that prefers boxes gets whole rows. */
static uint64_t step_for(const ingot_tensor *tensor) {
    enum { LARGE_STEP = 1 << 22 };
    uint64_t rows, columns;
    return ingot_tensor_prefers_boxes(tensor, &rows, &columns) ? LARGE_STEP : PIECE;
}

static ingot_status hash_values(const ingot_tensor *tensor, ingot_sha256 *hash, ingot_error *err) {
    const uint64_t count = ingot_tensor_elements(tensor), step = ingot_min(step_for(tensor), count);
    float *values = malloc(step * sizeof(float) + 1);
    ingot_status status = values ? INGOT_OK : ingot_fail_memory(err);
    for (uint64_t first = 0; status == INGOT_OK && first < count; first += step) {
        const uint64_t length = ingot_min(step, count - first);
        status = ingot_tensor_read(tensor, first, length, INGOT_DTYPE_F32, values, err);
        if (status == INGOT_OK) ingot_sha256_add(hash, values, length * sizeof(float));
    }
    free(values);
    return status;
}

ingot_status ingot_model_hash(const ingot_model *model, size_t index, char hex[65], ingot_error *err) {
    INGOT_REQUIRE(hex, err);
    ingot_tensor *tensor;
    INGOT_TRY(ingot_model_tensor(model, index, &tensor, err));
    ingot_sha256 hash;
    ingot_sha256_start(&hash);
    const ingot_status status = ingot_dtype_is_complex(ingot_tensor_dtype(tensor))
                                    ? ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "complex values have no F32 hash")
                                    : hash_values(tensor, &hash, err);
    ingot_sha256_finish(&hash, hex);
    ingot_tensor_release(tensor);
    return ingot_in_entry(&model->entries[index], status, err);
}
