/* Q4_1 and Q5_1. */
#include "codec/stages/lanes.h"
#include "codec/stages/nibbles.h"
#include "codec/stages/peaks.h"

enum { VALUES = Q4_Q5_VALUES, BATCH = 32 };

INLINE bool decode_block(const uint8_t *block, float *to, bool stream, int bits) {
    if (!f16_is_finite(ingot_load_u16(block)) || !f16_is_finite(ingot_load_u16(block + Q4_Q5_M_AT))) return false;
    const float scale = load_f16(block), least = load_f16(block + Q4_Q5_M_AT);
    UNROLLED
    for (size_t i = 0; i < VALUES; i += LANES) {
        put_values(to + i, i32_to_f32(load_levels(block + Q4_Q5_CODES_AFTER_M, i, bits, 0)) * scale + least, stream);
    }
    return true;
}

INLINE vi32 lesser(vi32 a, vi32 b) { return (vi32)f32_min((vf32)a, (vf32)b); }
INLINE vi32 greater(vi32 a, vi32 b) { return (vi32)f32_max((vf32)a, (vf32)b); }

/* The plain rule, for LANES blocks. It may overlook a NaN. */
INLINE void span_ranges(const float *values, int top_code, vf32 *scale, vf32 *least) {
    const vf32 lowest = (vf32)fold_runs(values, VALUES, -1, lesser),
               highest = (vf32)fold_runs(values, VALUES, -1, greater);
    *least = first_of_magnitude(values, VALUES, lowest == 0, lowest);
    *scale = f32_abs(highest - lowest) / (float)top_code; /* Two zeros can differ by -0. */
}

typedef struct {
    const float *values, *least, *inverse_scales;
} shifted_blocks;

INLINE vi32 round_at(const void *context, size_t i) {
    const shifted_blocks *blocks = context;
    const size_t b = i / VALUES;
    return f32_to_truncated_i32((load_f32(blocks->values + i) - blocks->least[b]) * blocks->inverse_scales[b] + 0.5F);
}

INLINE uint32_t encode_batch(const float *values, const float *importance, uint8_t *out, int bits, size_t bytes) {
    (void)importance;
    const int top_code = (1 << bits) - 1;
    uint16_t stored_scales[BATCH], stored_least[BATCH];
    float inverse_scales[BATCH], least[BATCH];
    uint32_t refused = 0;
    for (size_t b = 0; b < BATCH; b += LANES) {
        vf32 scale, lowest;
        span_ranges(values + b * VALUES, top_code, &scale, &lowest);
        refused |= (lanes_beyond_f16(scale) | lanes_beyond_f16(lowest)) << b;
        store_f16_narrowed(stored_scales + b, scale);
        store_f16_narrowed(stored_least + b, lowest);
        store_f32(inverse_scales + b, f32_inverse(scale));
        store_f32(least + b, lowest);
    }
    for (size_t b = 0; b < BATCH; b += 2) {
        u8x16 codes[4];
        prefetch_values(values, (BATCH + b) * VALUES, sizeof codes);
        make_codes(codes, sizeof codes, INT8_MIN, (int8_t)top_code, round_at,
                   &(shifted_blocks){values + b * VALUES, least + b, inverse_scales + b});
        UNROLLED
        for (size_t k = 0; k < 2; k++, out += bytes) {
            /* Only a NaN gives a negative code. */
            if (__builtin_expect(bytes_set(codes[2 * k] | codes[2 * k + 1]) != 0, 0)) refused |= 1U << (b + k);
            ingot_store_u16(out, stored_scales[b + k]);
            ingot_store_u16(out + Q4_Q5_M_AT, stored_least[b + k]);
            store_nibbles(out + Q4_Q5_CODES_AFTER_M, codes + 2 * k, bits);
        }
    }
    return refused;
}

DEFINE_NIBBLE_CODEC(q4_1, 4, Q4_1_BYTES, F16_LARGEST);
DEFINE_NIBBLE_CODEC(q5_1, 5, Q5_1_BYTES, F16_LARGEST);
