/* Finds the nearest of IQ4's 16 uneven levels with byte lookups.
 *
 * A value of t level units becomes the byte round(t * 25 / 24). Its high nibble picks a bucket, and at that fineness
 * no bucket holds two of the midpoints between levels: two move onto a bucket's edge, by under 0.2 of a unit. */
#ifndef INGOT_CODEC_STAGES_IQ4_LEVELS_H
#define INGOT_CODEC_STAGES_IQ4_LEVELS_H

#include "codec/scalar/iq4.h"
#include "codec/simd/lookup.h"
#include "codec/stages/scale_trials.h"

enum { IQ4_GROUP_VALUES = 32, IQ4_GROUP_PAIRS = IQ4_GROUP_VALUES / 2, IQ4_TOP_WEIGHT = 2047 };

#define IQ4_FINENESS (25.0F / 24)
#define IQ4_INTERCEPT 3.5F /* In eighths. With it, dropping the eighths rounds to the nearest byte. */

/* By high nibble: the code at the top of the bucket, and how far into the bucket it starts, in eighths. */
static const u8x16 iq4_top_codes = {9, 10, 11, 12, 13, 14, 15, 15, 1, 2, 2, 3, 4, 5, 6, 8};
static const u8x16 iq4_top_code_starts = {62, 34, 10, 0, 0, 22, 78, 0, 66, 121, 0, 27, 41, 38, 22, 94};

INLINE vi8 high_nibbles(vi8 bytes) { return (vi8)((vu16)bytes >> 4) & 15; }

/* To the precision of a byte, which is enough for a trial. */
INLINE vi8 iq4_rough_levels(vi8 bytes) {
#if defined(HAS_LOOKUP_OF_256)
    static const int8_t levels[256] = {
        [0 ... 7] = 1,       [8 ... 19] = 13,     [20 ... 32] = 25,    [33 ... 47] = 38,     [48 ... 63] = 53,
        [64 ... 82] = 69,    [83 ... 105] = 89,   [106 ... 127] = 113, [128 ... 135] = -127, [136 ... 158] = -104,
        [159 ... 178] = -83, [179 ... 196] = -65, [197 ... 212] = -49, [213 ... 226] = -35,  [227 ... 239] = -22,
        [240 ... 251] = -10, [252 ... 255] = 1};
    return i8_lookup_of_256(levels, bytes);
#else
    const u8x16 bucket_starts = (u8x16){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 4;
    const vi8 bucket = high_nibbles(bytes);
    const vi8 start = i8_lookup(bucket_starts + ((iq4_top_code_starts + 4) >> 3), bucket);
    return i8_lookup(load_u8x16(iq4_levels), i8_lookup(iq4_top_codes, bucket) + (bytes < start));
#endif
}

/* The codes of VECTOR_BYTES values, in order. `four` holds value * iq4_slope() + IQ4_INTERCEPT. */
INLINE vi8 iq4_codes(const vf32 four[4]) {
    vi32 whole[4], eighths[4];
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const vi32 fine = f32_to_nearest_i32(four[k]);
        whole[k] = fine >> 3;
        eighths[k] = fine & 7;
    }
    const vi8 bytes = i8_narrow(whole), bucket = high_nibbles(bytes);
    const vi8 within = (vi8)((vu16)(bytes & 15) << 3) | i8_narrow(eighths);
    return i8_lookup(iq4_top_codes, bucket) + (within < i8_lookup(iq4_top_code_starts, bucket));
}

/* Level times weight would overflow 16 bits, so the weight goes with the position instead: their product / 128. */
INLINE void iq4_prepare_group(scaled_group *group) {
    UNROLLED
    for (size_t i = 0; i < IQ4_GROUP_PAIRS; i++) {
        group->weighted_position[i] =
            i16_mul_round((vi16)((vu16)group->weight[i] << 4), (vi16)((vu16)group->position[i] << 4));
    }
}

INLINE vi8 iq4_bytes(vi16 first, vi16 second, vi16 gain) {
    return i8_pack(i16_mul_round(first, gain), i16_mul_round(second, gain));
}

INLINE vi16 iq4_round(vi16 position, vi16 gain) {
    vi16 levels[2];
    i8_unpack(iq4_rough_levels(iq4_bytes(position, position, gain)), levels);
    return levels[0];
}

/* Each step covers the whole group before the next starts. One chain of them all is longer than the CPU looks ahead. */
INLINE level_sums iq4_sum_levels(const scaled_group *group, vi16 gain) {
    vi8 bytes[IQ4_GROUP_PAIRS / 2];
    level_sums sums[2] = {{{0}, {0}}, {{0}, {0}}};
    UNROLLED
    for (size_t i = 0; i < IQ4_GROUP_PAIRS; i += 2)
        bytes[i / 2] = iq4_bytes(group->position[i], group->position[i + 1], gain);
    UNROLLED
    for (size_t i = 0; i < IQ4_GROUP_PAIRS; i += 2) bytes[i / 2] = iq4_rough_levels(bytes[i / 2]);
    UNROLLED
    for (size_t i = 0; i < IQ4_GROUP_PAIRS; i += 2) {
        vi16 levels[2];
        i8_unpack(bytes[i / 2], levels);
        UNROLLED
        for (size_t k = 0; k < 2; k++) {
            sums[k].level_squared =
                i16_dot(sums[k].level_squared, (vi16)((vu16)levels[k] * (vu16)levels[k]), group->weight[i + k]);
            sums[k].level_position = i16_dot(sums[k].level_position, levels[k], group->weighted_position[i + k]);
        }
    }
    return (level_sums){sums[0].level_squared + sums[1].level_squared, sums[0].level_position + sums[1].level_position};
}

static const level_table iq4_table = {iq4_prepare_group, iq4_round, iq4_sum_levels, IQ4_FINENESS, IQ4_TOP_WEIGHT, 128};

/* The nibble pairs of two neighbouring groups. A slope is iq4_slope() of the group's step. */
INLINE void iq4_round_two_groups(search_input values, const float slopes[2], u8x16 pairs[2]) {
    u8x16 codes[4];
    UNROLLED
    for (size_t first = 0; first < sizeof codes; first += VECTOR_BYTES) {
        vf32 four[4];
        load_four_vectors(input_from(values, first), four);
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const size_t i = first + k * LANES;
            four[k] = f32_fma(four[k], f32_all(slopes[i / IQ4_GROUP_VALUES]), f32_all(IQ4_INTERCEPT));
        }
        i8_split(iq4_codes(four), codes + first / 16);
    }
    pairs[0] = codes[0] | (u8x16)((u16x8)codes[1] << 4);
    pairs[1] = codes[2] | (u8x16)((u16x8)codes[3] << 4);
}

/* Eighths of a byte per unit of value. */
INLINE vf32 iq4_slope(vf32 step) { return f32_inverse(step) * (8 * IQ4_FINENESS); }

#endif
