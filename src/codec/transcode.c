#include "codec/transcode.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "codec/wide.h"

/* Values pass through F32 in pieces that stay in the first-level cache. */
enum { CHUNK = INGOT_LARGEST_BATCH };

ingot_status ingot_transcoder_init(ingot_transcoder *transcoder, ingot_dtype from, ingot_dtype to, ingot_error *err) {
    INGOT_TRY(ingot_dtype_check(from, err));
    INGOT_TRY(ingot_dtype_check(to, err));
    *transcoder = (ingot_transcoder){.from = from, .to = to};
    INGOT_TRY(ingot_codecs_active(&transcoder->codecs, err));
    if (from == to) return INGOT_OK;
    if (!transcoder->codecs->of[from]->decode) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "ingot cannot decode %s values", ingot_dtype_name(from));
    }
    if (!transcoder->codecs->of[to]->encode) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "ingot cannot encode values as %s", ingot_dtype_name(to));
    }
    return INGOT_OK;
}

/* Of a refused block: its first value that is not finite, or else the one furthest past the format's range. */
static size_t find_culprit(const ingot_codec *codec, const float *block, size_t count) {
    size_t culprit = 0;
    float worst = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const float value = ingot_load_f32(block + i), excess = fmaxf(value - codec->highest, codec->lowest - value);
        if (!isfinite(value)) return i;
        if (excess > worst) {
            worst = excess;
            culprit = i;
        }
    }
    return culprit;
}

static bool encode_clamped_block(const ingot_codec *codec, const float *block, uint8_t *dst, size_t count,
                                 const ingot_encode_params *params) {
    float clamped[INGOT_LARGEST_BLOCK];
    for (size_t i = 0; i < count; i++)
        clamped[i] = fminf(fmaxf(ingot_load_f32(block + i), codec->lowest), codec->highest);
    return codec->encode(clamped, dst, count, params) == count;
}

/* Encodes the values that start at index `first` of the whole call. Returns `count`, or the index of a refused one. */
static size_t encode_values(const ingot_transcoder *transcoder, const float *values, uint8_t *dst, size_t first,
                            size_t count) {
    const ingot_dtype to = transcoder->to;
    const ingot_codec *codec = transcoder->codecs->of[to];
    const size_t block = ingot_dtype_block_elements(to);
    ingot_encode_params params = transcoder->params;
    for (size_t done = 0; done < count; done += block) {
        params.first_column = transcoder->params.first_column + first + done;
        done += codec->encode(values + done, dst + ingot_dtype_bytes_of(to, first + done), count - done, &params);
        if (done == count || !ingot_dtype_is_quantized(to)) return done;

        const size_t culprit = done + find_culprit(codec, values + done, block);
        params.first_column = transcoder->params.first_column + first + done;
        const bool clamped =
            params.overflow == INGOT_OVERFLOW_SATURATE && isfinite(ingot_load_f32(values + culprit)) &&
            encode_clamped_block(codec, values + done, dst + ingot_dtype_bytes_of(to, first + done), block, &params);
        if (!clamped) return culprit;
    }
    return count;
}

/* F32 cannot stand between two wide types, and F64 can overflow it. */
static bool casts_directly(ingot_dtype from, ingot_dtype to) {
    return (ingot_is_wide(from) && ingot_is_wide(to)) || (from == INGOT_DTYPE_F64 && to == INGOT_DTYPE_F32);
}

typedef struct {
    size_t index; /* The count, if nothing was refused. */
    double value;
} refusal;

/* Returns how many values it took, which may be none. */
static size_t encode_undecoded(const ingot_transcoder *transcoder, const uint8_t *src, uint8_t *dst, size_t count) {
    const ingot_codec *codec = transcoder->codecs->of[transcoder->to];
    const bool is_plain = !transcoder->params.importance && transcoder->params.effort == INGOT_EFFORT_DEFAULT;
    return transcoder->from == INGOT_DTYPE_BF16 && is_plain && codec->encode_bf16 ? codec->encode_bf16(src, dst, count)
                                                                                  : 0;
}

static refusal transcode_in_chunks(const ingot_transcoder *transcoder, const uint8_t *src, uint8_t *dst, size_t count) {
    const ingot_dtype from = transcoder->from;
    const bool wide = ingot_is_wide(from);
    alignas(INGOT_ALIGNMENT) float values[CHUNK];
    for (size_t first = encode_undecoded(transcoder, src, dst, count); first < count; first += CHUNK) {
        const size_t length = ingot_min(CHUNK, count - first);
        const uint8_t *stored = src + ingot_dtype_bytes_of(from, first);
        transcoder->codecs->of[from]->decode(stored, values, length);
        if (wide) ingot_mend_stand_ins(from, stored, values, length, !ingot_dtype_is_quantized(transcoder->to));
        const size_t done = encode_values(transcoder, values, dst, first, length);
        if (done < length)
            return (refusal){first + done, wide ? ingot_wide_value(from, stored, done) : (double)values[done]};
    }
    return (refusal){count, 0};
}

/* Not inlined, so that no arithmetic can be moved across the change of floating-point mode. */
static __attribute__((noinline)) refusal transcode(const ingot_transcoder *transcoder, const void *src, void *dst,
                                                   size_t count) {
    const ingot_dtype from = transcoder->from, to = transcoder->to;
    if (from == to) {
        memcpy(dst, src, ingot_dtype_bytes_of(from, count));
        return (refusal){count, 0};
    }
    if (casts_directly(from, to)) {
        const size_t done = ingot_cast_wide(from, src, to, dst, count, transcoder->params.overflow);
        return (refusal){done, done < count ? ingot_wide_value(from, src, done) : 0};
    }
    if (to == INGOT_DTYPE_F32) {
        transcoder->codecs->of[from]->decode(src, dst, count);
        return (refusal){count, 0};
    }
    if (from == INGOT_DTYPE_F32) {
        const size_t done = encode_values(transcoder, src, dst, 0, count);
        return (refusal){done, done < count ? (double)ingot_load_f32((const float *)src + done) : 0};
    }
    return transcode_in_chunks(transcoder, src, dst, count);
}

static ingot_status explain(double value, ingot_dtype to, ingot_error *err) {
    const char *name = ingot_dtype_name(to);
    if (isnan(value)) return ingot_fail(err, INGOT_ERR_NOT_FINITE, "NaN cannot be stored as %s", name);
    if (isinf(value)) return ingot_fail(err, INGOT_ERR_NOT_FINITE, "infinity cannot be stored as %s", name);
    if ((to == INGOT_DTYPE_F8_E8M0 && value <= 0) || (to == INGOT_DTYPE_T1 && fabs(value) < 1)) {
        return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "%.9g is outside the values of %s", value, name);
    }
    return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "%.9g overflows the range of %s", value, name);
}

ingot_status ingot_transcode(const ingot_transcoder *transcoder, const void *src, void *dst, size_t count,
                             size_t *refused_at, ingot_error *err) {
    if (count == 0) return INGOT_OK;
    const ingot_float_mode mode = ingot_float_mode_enter();
    const refusal refused = transcode(transcoder, src, dst, count);
    *refused_at = refused.index;
    const ingot_status status = refused.index == count ? INGOT_OK : explain(refused.value, transcoder->to, err);
    ingot_float_mode_leave(mode);
    return status;
}

static __attribute__((noinline)) ingot_status normalise_importance(const float *importance, size_t columns, float *out,
                                                                   ingot_error *err) {
    float largest = 0;
    for (size_t i = 0; i < columns; i++) {
        out[i] = ingot_load_f32(importance + i);
        if (!isfinite(out[i]) || out[i] < 0) {
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                              "importance at index %zu is %g; it must be finite and not negative", i, (double)out[i]);
        }
        if (out[i] > largest) largest = out[i];
    }
    /* With a floor, columns of no importance are still encoded sensibly, and no sum of weights is zero. */
    const float least = 0x1p-40F;
    for (size_t i = 0; i < columns; i++) {
        const float relative = largest > 0 ? out[i] / largest : 1;
        out[i] = relative > least ? relative : least;
    }
    for (size_t i = 0; i < INGOT_LARGEST_BATCH; i++) out[columns + i] = out[i];
    return INGOT_OK;
}

ingot_status ingot_importance_prepare(const float *importance, size_t columns, float **out, ingot_error *err) {
    *out = NULL;
    if (!importance || columns == 0) return INGOT_OK;
    float *prepared = ingot_allocate_aligned((columns + INGOT_LARGEST_BATCH) * sizeof(float));
    if (!prepared) return ingot_fail_memory(err);
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = normalise_importance(importance, columns, prepared, err);
    ingot_float_mode_leave(mode);
    if (status == INGOT_OK) {
        *out = prepared;
    } else {
        ingot_free_aligned(prepared);
    }
    return status;
}
