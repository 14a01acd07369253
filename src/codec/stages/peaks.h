/* The extremes of a run of values, found on their bits: as signed integers the greatest is the largest positive
 * value, and as unsigned ones the most negative. Unlike float comparisons, this cannot lose a NaN. */
#ifndef INGOT_CODEC_STAGES_PEAKS_H
#define INGOT_CODEC_STAGES_PEAKS_H

#include "codec/simd/simd.h"

/* The magnitudes reached on each side of zero, as bits. 0 for a side that has no value. */
typedef struct {
    vi32 above, below;
} reach;

INLINE reach reach_from(vi32 signed_greatest, vi32 unsigned_greatest) {
    return (reach){i32_max(signed_greatest, i32_all(0)), i32_max(unsigned_greatest ^ INT32_MIN, i32_all(0))};
}

/* Lane by lane, over `count` vectors. */
INLINE reach reach_of(const vf32 *values, size_t count) {
    vi32 signed_greatest = (vi32)values[0], unsigned_greatest = (vi32)values[0];
    UNROLLED
    for (size_t i = 1; i < count; i++) {
        signed_greatest = i32_max(signed_greatest, (vi32)values[i]);
        unsigned_greatest = u32_max(unsigned_greatest, (vi32)values[i]);
    }
    return reach_from(signed_greatest, unsigned_greatest);
}

/* The value of the largest magnitude; the positive one in a tie. */
INLINE vf32 peak_of(reach extent) {
    return (vf32)(i32_max(extent.above, extent.below) | ((extent.below > extent.above) & INT32_MIN));
}

/* Lane k combines the bits, under `mask`, of the k-th run of `length` values. */
INLINE vi32 fold_runs(const float *values, size_t length, int32_t mask, vi32 (*combine)(vi32, vi32)) {
    vi32 partial[LANES];
    UNROLLED
    for (size_t k = 0; k < LANES; k++) {
        partial[k] = load_i32(values + k * length) & mask;
        UNROLLED
        for (size_t i = LANES; i < length; i += LANES) {
            partial[k] = combine(partial[k], load_i32(values + k * length + i) & mask);
        }
    }
    return fold_each(partial, combine);
}

/* Of LANES runs of `length` values. NaN if the run has one. */
INLINE vf32 largest_magnitudes(const float *values, size_t length) {
    return (vf32)fold_runs(values, length, F32_MAGNITUDE_MASK, i32_max);
}

/* Replaces each lane of `found` that is in `lanes` with the first value of its run that has the same magnitude. */
static inline void take_first_of_magnitude(const float *values, size_t length, unsigned lanes, float *found) {
    for (; lanes; lanes &= lanes - 1) {
        const size_t k = (size_t)__builtin_ctz(lanes);
        const float *value = values + k * length;
        while ((ingot_load_u32(value) ^ ingot_bits_of_f32(found[k])) & F32_MAGNITUDE_MASK) value++;
        found[k] = ingot_load_f32(value);
    }
}

/* For rules that choose between two opposite values by their order. That is rarely needed, and so is not vectorised. */
INLINE vf32 first_of_magnitude(const float *values, size_t length, vi32 needed, vf32 candidates) {
    if (__builtin_expect(!lanes_set(needed), 1)) return candidates;
    float found[LANES];
    store_f32(found, candidates);
    take_first_of_magnitude(values, length, lanes_set(needed), found);
    return load_f32(found);
}

/* Of each of LANES runs, the first value that has the largest magnitude; +0 if all are zero. */
INLINE vf32 first_peaks(const float *values, size_t length) {
    const reach extent = reach_from(fold_runs(values, length, -1, i32_max), fold_runs(values, length, -1, u32_max));
    return first_of_magnitude(values, length, (extent.above == extent.below) & (extent.above != 0), peak_of(extent));
}

/* A bit for each lane that is NaN or would be infinite as an F16. */
INLINE unsigned lanes_beyond_f16(vf32 scales) {
    return lanes_set(magnitude_bits(scales) >= (vi32)f32_all(F16_OVERFLOWS_AT));
}

#endif
