/* Q4_0 and Q5_0. `middle` below is the code for zero, 8 or 16. */
#include "codec/stages/lanes.h"
#include "codec/stages/nibbles.h"
#include "codec/stages/peaks.h"
#include "codec/stages/simple_search.h"

enum { VALUES = Q4_Q5_VALUES, BATCH = LONE_BATCH };

INLINE bool decode_block(const uint8_t *block, float *to, bool stream, int bits) {
    if (!f16_is_finite(ingot_load_u16(block))) return false;
    const float scale = load_f16(block);
    UNROLLED
    for (size_t i = 0; i < VALUES; i += LANES) {
        put_values(to + i, i32_to_f32(load_levels(block + Q4_Q5_CODES_AFTER_D, i, bits, 1 << (bits - 1))) * scale,
                   stream);
    }
    return true;
}

typedef struct {
    const float *values, *inverse_scales;
    float rounding; /* middle + 0.5 */
} scaled_blocks;

INLINE vi32 round_at(const void *context, size_t i) {
    const scaled_blocks *blocks = context;
    return f32_to_truncated_i32(load_f32(blocks->values + i) * blocks->inverse_scales[i / VALUES] + blocks->rounding);
}

INLINE void write_blocks(const float *values, const float scales[BATCH], uint8_t *out, int bits, size_t bytes) {
    const int middle = 1 << (bits - 1);
    uint16_t stored_scales[BATCH];
    float inverse_scales[BATCH];
    for (size_t b = 0; b < BATCH; b += LANES) {
        store_f16_narrowed(stored_scales + b, load_f32(scales + b));
        store_f32(inverse_scales + b, f32_inverse(load_f32(scales + b)));
    }
    for (size_t b = 0; b < BATCH; b += 2) {
        u8x16 codes[4];
        prefetch_values(values, (BATCH + b) * VALUES, sizeof codes);
        make_codes(codes, sizeof codes, 0, (int8_t)(2 * middle - 1), round_at,
                   &(scaled_blocks){values + b * VALUES, inverse_scales + b, (float)middle + 0.5F});
        UNROLLED
        for (size_t k = 0; k < 2; k++, out += bytes) {
            ingot_store_u16(out, stored_scales[b + k]);
            store_nibbles(out + Q4_Q5_CODES_AFTER_D, codes + 2 * k, bits);
        }
    }
}

/* The plain rule: the peak goes to the lowest level. */
static uint32_t scale_by_peaks(const float *values, int middle, float scales[BATCH]) {
    uint32_t refused = 0;
    for (size_t b = 0; b < BATCH; b += LANES) {
        const vf32 scale = first_peaks(values + b * VALUES, VALUES) / (float)-middle;
        refused |= lanes_beyond_f16(scale) << b;
        store_f32(scales + b, scale);
    }
    return refused;
}

INLINE uint32_t encode_batch(const float *values, const float *importance, ingot_effort effort, uint8_t *out, int bits,
                             size_t bytes) {
    const int middle = 1 << (bits - 1);
    float scales[BATCH];
    const uint32_t refused = importance ? search_simple_scales(values, importance, middle, effort, scales)
                                        : scale_by_peaks(values, middle, scales);
    write_blocks(values, scales, out, bits, bytes);
    return refused;
}

DEFINE_NIBBLE_CODEC(q4_0, 4, Q4_0_BYTES, F16_LARGEST * 8);
DEFINE_NIBBLE_CODEC(q5_0, 5, Q5_0_BYTES, F16_LARGEST * 16);
