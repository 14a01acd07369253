/* Q8_0, Q8_1 and Q8_K. */
#include "codec/scalar/q8.h"

#include <float.h>

#include "codec/stages/blocks.h"
#include "codec/stages/symmetric.h"

enum { BATCH = MOST_BLOCKS, TOP_LEVEL = 127, Q8_K_SUMMED = 16 };

INLINE bool decode_block(const uint8_t *block, float *to, bool stream, size_t codes_at) {
    if (!f16_is_finite(ingot_load_u16(block))) return false;
    put_scaled(to, block + codes_at, Q8_VALUES, load_f16(block), stream);
    return true;
}

INLINE bool q8_0_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_block(block, to, stream, Q8_0_CODES_AT);
}

INLINE bool q8_1_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_block(block, to, stream, Q8_1_CODES_AT);
}

INLINE bool q8_k_decode_block(const uint8_t *block, float *to, bool stream) {
    if (!__builtin_isfinite(ingot_load_f32(block))) return false;
    put_scaled(to, block + Q8_K_CODES_AT, Q8_K_VALUES, ingot_load_f32(block), stream);
    return true;
}

/* Writes all but Q8_1's sums. */
INLINE uint32_t encode_batch(const float *values, uint8_t *out, size_t bytes, symmetric_scales *scales) {
    const uint32_t refused = find_symmetric_scales(values, Q8_VALUES, BATCH, TOP_LEVEL, scales);
    for (size_t b = 0; b < BATCH; b += 2) {
        u8x16 codes[4];
        prefetch_values(values, (BATCH + b) * Q8_VALUES, sizeof codes);
        make_symmetric_levels(codes, sizeof codes,
                              (scaled_blocks){values + b * Q8_VALUES, scales->inverse + b, Q8_VALUES});
        UNROLLED
        for (size_t k = 0; k < 2; k++, out += bytes) {
            ingot_store_u16(out, scales->stored[b + k]);
            store_u8x16(out + bytes - 32, codes[2 * k]);
            store_u8x16(out + bytes - 16, codes[2 * k + 1]);
        }
    }
    return refused;
}

static uint32_t q8_0_encode_batch(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    symmetric_scales scales;
    return encode_batch(values, out, Q8_0_BYTES, &scales);
}

INLINE vi32 i32_add(vi32 a, vi32 b) { return a + b; }

/* Lane k is the sum of the `length` signed bytes at codes + k * stride. */
INLINE vi32 sum_codes(const uint8_t *codes, size_t stride, size_t length) {
    vi32 partial[LANES];
    UNROLLED
    for (size_t k = 0; k < LANES; k++) {
        partial[k] = load_i8_widened(codes + k * stride);
        UNROLLED
        for (size_t i = LANES; i < length; i += LANES) partial[k] += load_i8_widened(codes + k * stride + i);
    }
    return fold_each(partial, i32_add);
}

static uint32_t q8_1_encode_batch(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    symmetric_scales scales;
    uint32_t refused = encode_batch(values, out, Q8_1_BYTES, &scales);
    for (size_t b = 0; b < BATCH; b += LANES, out += LANES * Q8_1_BYTES) {
        const vf32 sums =
            load_f32(scales.exact + b) * i32_to_f32(sum_codes(out + Q8_1_CODES_AT, Q8_1_BYTES, Q8_VALUES));
        uint16_t stored[LANES];
        refused |= lanes_beyond_f16(sums) << b;
        store_f16_narrowed(stored, sums);
        UNROLLED
        for (size_t k = 0; k < LANES; k++) ingot_store_u16(out + k * Q8_1_BYTES + Q8_1_SUM_AT, stored[k]);
    }
    return refused;
}

INLINE vi32 q8_k_level_at(const void *context, size_t i) {
    const scaled_blocks *block = context;
    return f32_to_nearest_i32(load_f32(block->values + i) * *block->inverse_scales);
}

INLINE void write_q8_k_sums(uint8_t *block) {
    uint16_t sums[2 * Q8_K_VALUES / Q8_K_SUMMED];
    UNROLLED
    for (size_t run = 0; run < Q8_K_VALUES / Q8_K_SUMMED; run += LANES) {
        const vu32 sum = (vu32)sum_codes(block + Q8_K_CODES_AT + run * Q8_K_SUMMED, Q8_K_SUMMED, Q8_K_SUMMED) & 0xFFFF;
        store_u16(sums + run, u16_narrow(sum, sum));
    }
    memcpy(block + Q8_K_SUMS_AT, sums, Q8_K_BYTES - Q8_K_SUMS_AT);
}

/* The peak goes to level -127. A block so small that this factor overflows is stored as zeros. */
static uint32_t q8_k_encode_batch(const float *values, const float *importance, uint8_t *out) {
    (void)importance;
    const vf32 peaks = first_peaks(values, Q8_K_VALUES), quotients = (float)-TOP_LEVEL / peaks;
    const vf32 factors = f32_or_zero(magnitude_bits(quotients) < F32_INFINITY_BITS, quotients);
    float inverse_scales[LANES], scales[LANES];
    store_f32(inverse_scales, factors);
    store_f32(scales, f32_inverse(factors));
    for (size_t b = 0; b < LANES; b++) {
        uint8_t *block = out + b * Q8_K_BYTES;
        ingot_store_f32(block, scales[b]);
        for (size_t i = 0; i < Q8_K_VALUES; i += 64) {
            u8x16 codes[4];
            prefetch_values(values, (LANES + b) * Q8_K_VALUES + i, sizeof codes);
            make_codes(codes, sizeof codes, INT8_MIN, INT8_MAX, q8_k_level_at,
                       &(scaled_blocks){values + b * Q8_K_VALUES + i, inverse_scales + b, Q8_K_VALUES});
            UNROLLED
            for (size_t k = 0; k < 4; k++) store_u8x16(block + Q8_K_CODES_AT + i + 16 * k, codes[k]);
        }
    }
    for (size_t b = 0; b < LANES; b++) write_q8_k_sums(out + b * Q8_K_BYTES);
    /* Next to the largest F32, rounding can carry the decoded peak to infinity. */
    return lanes_set((magnitude_bits(peaks) >= F32_INFINITY_BITS) |
                     (magnitude_bits(load_f32(scales) * (float)TOP_LEVEL) >= F32_INFINITY_BITS));
}

DEFINE_BLOCK_CODEC(q8_0, Q8_VALUES, Q8_0_BYTES, BATCH, F16_LARGEST *TOP_LEVEL);
DEFINE_BLOCK_CODEC(q8_1, Q8_VALUES, Q8_1_BYTES, BATCH, F16_LARGEST / Q8_VALUES); /* The sum overflows first. */
DEFINE_BLOCK_CODEC(q8_k, Q8_K_VALUES, Q8_K_BYTES, LANES, FLT_MAX *(1 - 4 * FLT_EPSILON));
