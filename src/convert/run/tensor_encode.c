#include <stdlib.h>

#include <ingot/tensor_encode.h>

#include "base/memory.h"
#include "base/options.h"
#include "codec/encode.h"
#include "codec/transcode.h"
#include "convert/run/write.h"
#include "tensor/reader.h"

/* Importance is checked here, so that it is refused whatever the type, as ingot_encode() does. */
static ingot_status check_request(const ingot_tensor *tensor, ingot_dtype dtype, const ingot_encode_options *encoding,
                                  uint64_t *bytes, ingot_error *err) {
    ingot_transcoder possible;
    INGOT_TRY(ingot_encode_choices_check(encoding->overflow, encoding->effort, err));
    INGOT_TRY(ingot_transcoder_init(&possible, ingot_tensor_dtype(tensor), dtype, err));
    INGOT_TRY(ingot_stored_size(dtype, ingot_tensor_shape(tensor), ingot_tensor_rank(tensor), bytes, err));
    float *prepared;
    INGOT_TRY(ingot_importance_prepare(encoding->importance, ingot_tensor_box(tensor).columns, &prepared, err));
    ingot_free_aligned(prepared);
    return INGOT_OK;
}

static ingot_status wrap_importance(const float *values, uint64_t columns, ingot_tensor **out, ingot_error *err) {
    ingot_buffer *buffer;
    INGOT_TRY(ingot_buffer_wrap(values, columns * sizeof *values, NULL, NULL, &buffer, err));
    const ingot_status status = ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, &columns, 1, out, err);
    ingot_buffer_release(buffer);
    return status;
}

ingot_status ingot_tensor_encode(const ingot_tensor *tensor, ingot_dtype dtype, void *dst,
                                 const ingot_encode_options *encoding, const ingot_run_options *options,
                                 ingot_error *err) {
    INGOT_REQUIRE(tensor, err);
    ingot_encode_options chosen;
    ingot_meter meter = {0};
    uint64_t bytes;
    INGOT_TRY(ingot_options_read(encoding, &chosen, sizeof chosen, err));
    INGOT_TRY(ingot_options_read(options, &meter.options, sizeof meter.options, err));
    INGOT_TRY(check_request(tensor, dtype, &chosen, &bytes, err));
    INGOT_REQUIRE(dst || bytes == 0, err);
    ingot_tensor *importance = NULL;
    if (chosen.importance)
        INGOT_TRY(wrap_importance(chosen.importance, ingot_tensor_box(tensor).columns, &importance, err));
    const ingot_write write = {.tensor = tensor,
                               .dtype = dtype,
                               .overflow = chosen.overflow,
                               .effort = chosen.effort,
                               .importance = importance,
                               .memory = dst};
    const ingot_status status = ingot_write_tensors(&write, 1, &meter, err);
    ingot_tensor_release(importance);
    return status == INGOT_OK ? ingot_meter_finish(&meter, err) : status;
}
