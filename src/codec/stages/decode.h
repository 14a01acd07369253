/* The loops that decoders share. */
#ifndef INGOT_CODEC_STAGES_DECODE_H
#define INGOT_CODEC_STAGES_DECODE_H

#include "codec/simd/simd.h"

/* An output of this many values (16 MiB) would push itself out of the cache, so it bypasses the cache. */
enum { STREAM_FROM_VALUES = 4 << 20 };

INLINE bool should_stream(const float *dst, size_t count) {
    return count >= STREAM_FROM_VALUES && (uintptr_t)dst % STREAM_ALIGNMENT == 0;
}

INLINE void put_values(float *to, vf32 values, bool stream) {
    if (stream) {
        stream_f32(to, values);
    } else {
        store_f32(to, values);
    }
}

/* to[i] = scale * codes[i] */
INLINE void put_scaled(float *to, const void *codes, size_t count, float scale, bool stream) {
    UNROLLED
    for (size_t i = 0; i < count; i += LANES) {
        put_values(to + i, i32_to_f32(load_i8_widened((const uint8_t *)codes + i)) * scale, stream);
    }
}

/* The value that the two low bits of each code choose. */
INLINE vf32 level_of(f32x4 levels, vi32 codes) { return (vf32)i32_lookup((const int32_t *)&levels, codes); }

/* `count` codes of 1 or 2 bits, in order. With 1 bit, the last two levels repeat the first two. */
INLINE void put_packed_levels(float *to, const uint8_t *codes, size_t count, size_t bits, f32x4 levels, bool stream) {
    const size_t per_word = 32 / bits;
    UNROLLED
    for (size_t i = 0; i < count; i += LANES) {
        const vi32 word = i32_all((int32_t)ingot_load_u32(codes + i / per_word * 4));
        put_values(to + i, level_of(levels, word >> (lane_numbers() + (int)(i % per_word)) * (int)bits), stream);
    }
}

typedef float block_value_fn(const uint8_t *block, size_t i);
/* Returns false, having written nothing, if a scale of the block is not finite. */
typedef bool block_decode_fn(const uint8_t *block, float *to, bool stream);

/* Which NaN an operation gives depends on the CPU and on operand order, so such blocks get one fixed NaN. */
static inline void decode_by_formula(const uint8_t *block, float *to, size_t block_values, block_value_fn *value_at) {
    for (size_t i = 0; i < block_values; i++) {
        const float value = value_at(block, i);
        ingot_store_u32(to + i, __builtin_isnan(value) ? F32_NAN_BITS : ingot_bits_of_f32(value));
    }
}

INLINE void decode_blocks(const uint8_t *src, float *dst, size_t count, size_t block_values, size_t block_bytes,
                          block_decode_fn *decode_block, block_value_fn *value_at) {
    const bool stream = should_stream(dst, count);
    for (size_t i = 0; i < count; i += block_values, src += block_bytes) {
        const bool done = stream ? decode_block(src, dst + i, true) : decode_block(src, dst + i, false);
        if (__builtin_expect(!done, 0)) decode_by_formula(src, dst + i, block_values, value_at);
    }
    if (stream) stream_fence();
}

#endif
