#include "codec/encode.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "codec/transcode.h"

bool ingot_dtype_can_encode(ingot_dtype dtype) {
    return ingot_dtype_name(dtype) && ingot_codecs_portable.of[dtype]->encode;
}
bool ingot_dtype_can_decode(ingot_dtype dtype) {
    return ingot_dtype_name(dtype) && ingot_codecs_portable.of[dtype]->decode;
}

ingot_status ingot_encode_choices_check(ingot_overflow overflow, ingot_effort effort, ingot_error *err) {
    if ((unsigned)overflow > INGOT_OVERFLOW_ERROR) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%d is not an ingot_overflow", (int)overflow);
    }
    if ((unsigned)effort > INGOT_EFFORT_BEST) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%d is not an ingot_effort", (int)effort);
    }
    return INGOT_OK;
}

/* The bound leaves room for the values as any dtype, so no size derived from the count can overflow. */
static ingot_status check_matrix(ingot_dtype dtype, size_t rows, size_t columns, uint64_t *count, ingot_error *err) {
    if (!ingot_checked_mul(rows, columns, count) || ingot_max(*count, columns) > PTRDIFF_MAX / sizeof(double)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "%zu x %zu values overflow the address space", rows, columns);
    }
    uint64_t row_bytes;
    return ingot_dtype_storage_bytes(dtype, columns, &row_bytes, err);
}

ingot_status ingot_encode_with(const ingot_codec_set *codecs, ingot_dtype dtype, const float *src, void *dst,
                               size_t rows, size_t columns, const ingot_encode_options *options, ingot_error *err) {
    ingot_encode_options chosen;
    ingot_transcoder transcoder;
    uint64_t count;
    INGOT_TRY(ingot_options_read(options, &chosen, sizeof chosen, err));
    INGOT_TRY(ingot_encode_choices_check(chosen.overflow, chosen.effort, err));
    INGOT_TRY(ingot_transcoder_init(&transcoder, INGOT_DTYPE_F32, dtype, err));
    INGOT_TRY(check_matrix(dtype, rows, columns, &count, err));
    if (count == 0) return INGOT_OK;
    if (!src || !dst) return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the source or the destination is NULL");
    float *importance;
    INGOT_TRY(ingot_importance_prepare(chosen.importance, columns, &importance, err));

    if (codecs) transcoder.codecs = codecs;
    transcoder.params = (ingot_encode_params){
        .importance = importance, .columns = columns, .overflow = chosen.overflow, .effort = chosen.effort};
    size_t refused_at;
    const ingot_status status = ingot_transcode(&transcoder, src, dst, count, &refused_at, err);
    ingot_free_aligned(importance);
    if (status == INGOT_OK) return INGOT_OK;
    char place[100];
    snprintf(place, sizeof place, "index %zu (row %zu, column %zu)", refused_at, refused_at / columns,
             refused_at % columns);
    return ingot_in(NULL, place, status, err);
}

ingot_status ingot_decode_with(const ingot_codec_set *codecs, ingot_dtype dtype, const void *src, float *dst,
                               size_t count, ingot_error *err) {
    ingot_transcoder transcoder;
    uint64_t checked_count;
    INGOT_TRY(ingot_transcoder_init(&transcoder, dtype, INGOT_DTYPE_F32, err));
    INGOT_TRY(check_matrix(dtype, 1, count, &checked_count, err));
    if (count > 0 && (!src || !dst))
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the source or the destination is NULL");
    if (codecs) transcoder.codecs = codecs;
    size_t refused_at;
    return ingot_transcode(&transcoder, src, dst, count, &refused_at, err);
}

ingot_status ingot_encode(ingot_dtype dtype, const float *src, void *dst, size_t rows, size_t columns,
                          const ingot_encode_options *options, ingot_error *err) {
    return ingot_encode_with(NULL, dtype, src, dst, rows, columns, options, err);
}

ingot_status ingot_decode(ingot_dtype dtype, const void *src, float *dst, size_t count, ingot_error *err) {
    return ingot_decode_with(NULL, dtype, src, dst, count, err);
}
