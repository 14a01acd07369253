/* MXFP4 and NVFP4. A "level" here is twice the value of an E2M1 code. */
#include "codec/scalar/fp4.h"

#include <float.h>

#include "codec/simd/lookup.h"
#include "codec/stages/blocks.h"
#include "codec/stages/codes.h"
#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum { RUNS = 32 }; /* The scales of a batch. */
enum { NVFP4_RUNS = NVFP4_VALUES / NVFP4_RUN, NVFP4_TOP_SCALE = 0x7E };

#define NVFP4_LARGEST (6 * 448.0F)

INLINE u8x16 levels_of(u8x16 nibbles) { return u8x16_lookup(load_u8x16(fp4_doubled), nibbles & 15); }

INLINE void put_sixteen(float *to, u8x16 levels, float factor, bool stream) {
    UNROLLED
    for (size_t i = 0; i < 16; i += LANES) put_values(to + i, i32_to_f32(i8_widen(levels, i)) * factor, stream);
}

INLINE bool mxfp4_decode_block(const uint8_t *block, float *to, bool stream) {
    const u8x16 pairs = load_u8x16(block + MXFP4_PAIRS_AT);
    const float factor = mxfp4_factor(block[0]);
    put_sixteen(to, levels_of(pairs), factor, stream);
    put_sixteen(to + 16, levels_of((u8x16)((u16x8)pairs >> 4)), factor, stream);
    return true;
}

INLINE bool nvfp4_decode_block(const uint8_t *block, float *to, bool stream) {
    UNROLLED
    for (size_t run = 0; run < NVFP4_RUNS; run++) {
        const uint64_t pairs = ingot_load_u64(block + NVFP4_PAIRS_AT + 8 * run);
        const uint16_t half = nvfp4_scale_as_f16(block[run]);
        put_sixteen(to + run * NVFP4_RUN, levels_of((u8x16)(u64x2){pairs, pairs >> 4}), load_f16(&half) * 0x1p7F,
                    stream);
    }
    return true;
}

/* The boundaries between levels are whole numbers of half levels: 1, 3, 5, 7, 10, 14 and 20. */
enum { LEVEL_8_FROM = 14, LEVEL_12_FROM = 20 };

/* For each run of values that share a scale. */
typedef struct {
    float half_level[RUNS];
    float reach[RUNS]; /* The most half levels that a value may count. */
    int32_t stored[RUNS];
} run_scales;

typedef struct {
    const float *values, *half_level, *reach;
    size_t run_values;
} scaled_runs;

/* A tie goes toward zero, so this truncates the float just inside the quotient. A true division keeps every value on
 * its own side of a boundary, which multiplying by an inverse would not. */
INLINE vi32 half_levels_at(const void *context, size_t i) {
    const scaled_runs *runs = context;
    const size_t run = i / runs->run_values;
    const vf32 inside = load_f32(runs->values + i) / runs->half_level[run] * (1 - FLT_EPSILON / 2);
    return f32_to_truncated_i32(f32_clamp(inside, -runs->reach[run], runs->reach[run]));
}

/* The codes of the 64 values that start at `first`. The code for -0 is never chosen. */
INLINE void make_fp4_codes(u8x16 codes[4], const float *values, size_t first, const run_scales *scales,
                           size_t run_values) {
    const u8x16 by_half_levels = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6};
    const size_t run = first / run_values;
    prefetch_values(values, RUNS * run_values + first, 64);
    make_codes(codes, 64, INT8_MIN, INT8_MAX, half_levels_at,
               &(scaled_runs){values + first, scales->half_level + run, scales->reach + run, run_values});
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const i8x16 count = (i8x16)codes[k], negative = count < 0, size = (count ^ negative) - negative;
        const u8x16 code = u8x16_lookup(by_half_levels, (u8x16)((size | (size > 15)) & 15));
        codes[k] = (code - (u8x16)(size >= LEVEL_12_FROM)) | (u8x16)(negative & 8);
    }
}

/* floor(log2(largest)) + 125, where the logarithm is rounded to F32 first, and so can reach the next whole number.
 * That happens only so close to a power of two that the logarithm is a straight line. */
INLINE vi32 mxfp4_scales(vf32 largest) {
    const float slope_below_two = 0.72134752F; /* 1 / (2 ln 2) */
    const vi32 exponent = (vi32)largest >> 23;
    const vf32 next_whole = i32_to_f32(exponent - 126), significand = (vf32)(((vi32)largest & 0x7FFFFF) | 127 << 23);
    const vi32 reaches_next = next_whole + (significand - 2) * slope_below_two == next_whole;
    return i32_max(exponent - 2 - reaches_next, i32_all(0));
}

static uint32_t mxfp4_encode_batch(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    enum { TOP_SCALE = 253 }; /* With it, levels 8 and 12 would be infinite. */
    run_scales scales;
    uint32_t refused = 0;
    for (size_t b = 0; b < RUNS; b += LANES) {
        const vf32 largest = largest_magnitudes(values + b * MXFP4_VALUES, MXFP4_VALUES);
        const vi32 stored = mxfp4_scales(largest);
        /* 2^(stored - 129), or anything for a block of zeros: those are common, and subnormal divisors are slow. */
        const vf32 half_level = f32_select(largest > 0, (vf32)((stored + 1) << 23), f32_all(1)) * 0x1p-3F;
        refused |= lanes_set((vi32)largest >= F32_INFINITY_BITS) << b;
        store_i32(scales.stored + b, stored);
        store_f32(scales.half_level + b, half_level);
        store_f32(scales.reach + b, f32_select(stored == TOP_SCALE, f32_all(LEVEL_8_FROM - 1), f32_all(LEVEL_12_FROM)));
    }
    for (size_t b = 0; b < RUNS; b += 2) {
        u8x16 codes[4];
        make_fp4_codes(codes, values, b * MXFP4_VALUES, &scales, MXFP4_VALUES);
        UNROLLED
        for (size_t k = 0; k < 2; k++, out += MXFP4_BYTES) {
            out[0] = (uint8_t)scales.stored[b + k];
            store_u8x16(out + MXFP4_PAIRS_AT, codes[2 * k] | shift_bytes_up(codes[2 * k + 1], 4));
        }
    }
    return refused;
}

/* A sixth of `largest` as an E4M3, with halves going up. As in ggml, the top binade all becomes the largest scale. */
INLINE vi32 nvfp4_scales(vf32 largest) {
    const vf32 wanted = f32_min(largest / 6, f32_all(448));
    const vi32 subnormal = i32_min(f32_to_truncated_i32(wanted * 512 + 0.5F), i32_all(7));
    const vi32 normal = (((vi32)wanted + (1 << 19)) >> 20) - ((127 - 7) << 3);
    return i32_select(wanted < 0x1p-6F, subnormal, i32_select(wanted < 248, normal, i32_all(NVFP4_TOP_SCALE)));
}

INLINE vf32 nvfp4_half_levels(vi32 stored) {
    const vf32 normal = (vf32)((stored + ((127 - 7) << 3)) << 20);
    return f32_select(stored < 8, i32_to_f32(stored) * 0x1p-9F, normal) / 4;
}

/* Refuses a block with a magnitude above `limit`. */
static uint32_t nvfp4_encode_batch(const float *values, uint8_t *out, float limit) {
    run_scales scales;
    uint32_t refused_runs = 0, refused = 0;
    for (size_t run = 0; run < RUNS; run += LANES) {
        const vf32 largest = largest_magnitudes(values + run * NVFP4_RUN, NVFP4_RUN);
        const vi32 stored = nvfp4_scales(largest);
        refused_runs |= lanes_set((vi32)largest > (vi32)f32_all(limit)) << run;
        store_i32(scales.stored + run, stored);
        store_f32(scales.half_level + run, nvfp4_half_levels(stored));
        store_f32(scales.reach + run, f32_or_zero(stored != 0, f32_all(LEVEL_12_FROM)));
    }
    for (size_t b = 0; b < RUNS / NVFP4_RUNS; b++, out += NVFP4_BYTES, refused_runs >>= NVFP4_RUNS) {
        u8x16 codes[NVFP4_RUNS];
        make_fp4_codes(codes, values, b * NVFP4_VALUES, &scales, NVFP4_RUN);
        UNROLLED
        for (size_t k = 0; k < NVFP4_RUNS; k++) {
            out[k] = (uint8_t)scales.stored[b * NVFP4_RUNS + k];
            ingot_store_u64(out + NVFP4_PAIRS_AT + 8 * k, ((u64x2)codes[k])[0] | ((u64x2)codes[k])[1] << 4);
        }
        refused |= (uint32_t)(refused_runs % (1 << NVFP4_RUNS) != 0) << b;
    }
    return refused;
}

static uint32_t nvfp4_encode_clamping(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    return nvfp4_encode_batch(values, out, FLT_MAX);
}

static uint32_t nvfp4_encode_strictly(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    return nvfp4_encode_batch(values, out, NVFP4_LARGEST);
}

static size_t nvfp4_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    const ingot_batch_encoder encoder = {NVFP4_VALUES, NVFP4_BYTES, RUNS / NVFP4_RUNS,
                                         params->overflow == INGOT_OVERFLOW_ERROR ? nvfp4_encode_strictly
                                                                                  : nvfp4_encode_clamping};
    return ingot_encode_batches(&encoder, src, dst, count, params);
}

DEFINE_BLOCK_CODEC(mxfp4, MXFP4_VALUES, MXFP4_BYTES, RUNS, FLT_MAX);
DEFINE_BLOCK_DECODER(nvfp4, NVFP4_VALUES, NVFP4_BYTES)
const ingot_codec INGOT_CODEC(nvfp4) = {nvfp4_decode,   nvfp4_encode,  nvfp4_value_at,
                                        -NVFP4_LARGEST, NVFP4_LARGEST, NULL};
