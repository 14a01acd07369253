#include <stdlib.h>

#include <ingot/tensor_encode.h>

#include "base/options.h"
#include "codec/encode.h"
#include "codec/transcode.h"
#include "convert/run/stream.h"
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
    free(prepared);
    return INGOT_OK;
}

ingot_status ingot_tensor_encode(const ingot_tensor *tensor, ingot_dtype dtype, void *dst,
                                 const ingot_encode_options *encoding, const ingot_run_options *options,
                                 ingot_error *err) {
    INGOT_REQUIRE(tensor, err);
    ingot_encode_options chosen;
    ingot_run_options running;
    uint64_t bytes;
    INGOT_TRY(ingot_options_read(encoding, &chosen, sizeof chosen, err));
    INGOT_TRY(ingot_options_read(options, &running, sizeof running, err));
    INGOT_TRY(check_request(tensor, dtype, &chosen, &bytes, err));
    INGOT_REQUIRE(dst || bytes == 0, err);
    const ingot_stream_item item = {.tensor = tensor,
                                    .dtype = dtype,
                                    .overflow = chosen.overflow,
                                    .effort = chosen.effort,
                                    .importance = chosen.importance,
                                    .importance_runs = 1,
                                    .memory = dst};
    return ingot_stream(&item, 1, &running, err);
}
