/* The loops that plain and packed types share. A type gives only its conversion of one vector, each way. */
#ifndef INGOT_CODEC_STAGES_CASTS_H
#define INGOT_CODEC_STAGES_CASTS_H

#include "codec/cast.h"
#include "codec/codec.h"
#include "codec/stages/decode.h"
#include "codec/stages/lanes.h"
#include "codec/stages/packing.h"

/* The LANES values that start at element `i` of a step. */
typedef vf32 cast_values_fn(const uint8_t *step, size_t i);

INLINE void decode_steps(const uint8_t *src, float *dst, size_t count, size_t bits, cast_values_fn *values_at,
                         bool stream) {
    for (size_t done = 0; done < count; done += INGOT_CAST_STEP, src += INGOT_CAST_STEP / 8 * bits) {
        UNROLLED
        for (size_t i = 0; i < INGOT_CAST_STEP; i += LANES) put_values(dst + done + i, values_at(src, i), stream);
    }
    if (stream) stream_fence();
}

typedef struct {
    vi32 codes;   /* As store_codes() takes them. */
    vi32 refused; /* Negative in each lane that is. */
} cast_result;

typedef cast_result cast_codes_fn(vf32 values, ingot_overflow overflow);

/* A shorter way with four vectors that hold no special value. Returns false if they do, having stored anything. */
typedef bool cast_shortcut_fn(const float *values, uint8_t *to);

/* `shortcut` may be NULL. */
INLINE size_t encode_steps(const float *src, uint8_t *dst, size_t count, int bits, ingot_overflow overflow,
                           cast_codes_fn *codes_of, cast_shortcut_fn *shortcut) {
    enum { STRIDE = 4 * LANES, PREFETCH_DISTANCE = 512 };
    for (size_t done = 0; done < count; done += STRIDE, dst += STRIDE / 8 * (size_t)bits) {
        vi32 codes[4], refused[4];
        prefetch_values(src, done + PREFETCH_DISTANCE, STRIDE);
        if (shortcut && __builtin_expect(shortcut(src + done, dst), 1)) continue;
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const cast_result result = codes_of(load_f32(src + done + k * LANES), overflow);
            codes[k] = result.codes;
            refused[k] = result.refused;
        }
        store_codes(dst, codes, bits);
        if (__builtin_expect(lanes_set(refused[0] | refused[1] | refused[2] | refused[3]) == 0, 1)) continue;
        uint64_t lanes = 0;
        UNROLLED
        for (size_t k = 0; k < 4; k++) lanes |= (uint64_t)lanes_set(refused[k]) << (k * LANES);
        return done + (size_t)__builtin_ctzll(lanes);
    }
    return count;
}

/* Makes NAME_decode from the cast_values_fn NAME_values. */
#define DEFINE_CAST_DECODER(name, bits)                                             \
    static void name##_decode_steps(const uint8_t *src, float *dst, size_t count) { \
        if (should_stream(dst, count)) {                                            \
            decode_steps(src, dst, count, bits, name##_values, true);               \
        } else {                                                                    \
            decode_steps(src, dst, count, bits, name##_values, false);              \
        }                                                                           \
    }                                                                               \
    static void name##_decode(const uint8_t *src, float *dst, size_t count) {       \
        ingot_cast_decode(name##_decode_steps, bits, src, dst, count);              \
    }

/* Makes the codec from NAME_decode and NAME_encode_steps. */
#define DEFINE_CAST_CODEC(name, bits)                                                                              \
    static size_t name##_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) { \
        return ingot_cast_encode(name##_encode_steps, bits, src, dst, count, params->overflow);                    \
    }                                                                                                              \
    const ingot_codec INGOT_CODEC(name) = {.decode = name##_decode, .encode = name##_encode}

/* Makes all of a codec from NAME_values and the cast_codes_fn NAME_codes. */
#define DEFINE_CAST(name, bits, shortcut)                                                                      \
    static size_t name##_encode_steps(const float *src, uint8_t *dst, size_t count, ingot_overflow overflow) { \
        return encode_steps(src, dst, count, bits, overflow, name##_codes, shortcut);                          \
    }                                                                                                          \
    DEFINE_CAST_DECODER(name, bits)                                                                            \
    DEFINE_CAST_CODEC(name, bits)

#endif
