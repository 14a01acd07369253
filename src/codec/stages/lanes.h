/* Searches give each block a lane of its own. They then read like scalar code, need no horizontal sums, and add in
 * the same order at any vector width. */
#ifndef INGOT_CODEC_STAGES_LANES_H
#define INGOT_CODEC_STAGES_LANES_H

#include "codec/simd/simd.h"

/* Lane k of out[i] is value i of the block at values + k * block_values. */
INLINE void load_lanes(const float *values, size_t block_values, size_t count, vf32 *out) {
    UNROLLED
    for (size_t i = 0; i < count; i += 4) load_four_columns(values + i, block_values, out + i);
}

/* Two values a lane, as 16-bit integers: round(x * scale) + offset, where `offset` is an integer. */
INLINE vi16 to_fixed_pair(const vf32 two[2], vf32 scale, vf32 offset) {
    const vf32 bias = offset + ROUNDING_BIAS;
    return i16_pair((vi32)f32_fma(two[0], scale, bias), (vi32)f32_fma(two[1], scale, bias));
}

/* The rounded value in both halves of its lane. */
INLINE vi16 to_fixed_twice(vf32 value) {
    const vi32 rounded = (vi32)(value + ROUNDING_BIAS);
    return i16_pair(rounded, rounded);
}

/* These write one field of each lane's block. */
INLINE void store_lanes_u32(uint8_t *field, size_t block_bytes, vu32 words) {
    for (size_t lane = 0; lane < LANES; lane++) ingot_store_u32(field + lane * block_bytes, words[lane]);
}

INLINE void store_lanes_f16(uint8_t *field, size_t block_bytes, vf32 values) {
    uint16_t halves[LANES];
    store_f16_narrowed(halves, values);
    for (size_t lane = 0; lane < LANES; lane++) ingot_store_u16(field + lane * block_bytes, halves[lane]);
}

/* Hardware does not see far enough ahead in a loop that computes between bursts of loads. The address may lie past
 * the input, which a prefetch allows. */
INLINE void prefetch_values(const float *base, size_t first, size_t count) {
    enum { CACHE_LINE = 64 };
    UNROLLED
    for (size_t byte = 0; byte < count * sizeof(float); byte += CACHE_LINE) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)((uintptr_t)base + first * sizeof(float) + byte), 0, 2);
    }
}

#endif
