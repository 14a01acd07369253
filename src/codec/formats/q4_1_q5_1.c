/* Q4_1 and Q5_1. */
#include "codec/stages/lanes.h"
#include "codec/stages/nibbles.h"
#include "codec/stages/peaks.h"
#include "codec/stages/simple_search.h"

enum { VALUES = Q4_Q5_VALUES, BATCH = LONE_BATCH };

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

/* The plain rule: the codes span each block's range. It may overlook a NaN. */
static uint32_t span_ranges(const float *values, int top_code, float scales[BATCH], float least[BATCH]) {
    uint32_t refused = 0;
    for (size_t b = 0; b < BATCH; b += LANES, values += LANES * VALUES) {
        const vf32 lowest = (vf32)fold_runs(values, VALUES, -1, lesser);
        const vf32 highest = (vf32)fold_runs(values, VALUES, -1, greater);
        const vf32 scale = f32_abs(highest - lowest) / (float)top_code; /* Two zeros can differ by -0. */
        refused |= (lanes_beyond_f16(scale) | lanes_beyond_f16(lowest)) << b;
        store_f32(scales + b, scale);
        store_f32(least + b, first_of_magnitude(values, VALUES, lowest == 0, lowest));
    }
    return refused;
}

typedef struct {
    const float *values, *least, *inverse_scales;
} shifted_blocks;

INLINE vi32 round_at(const void *context, size_t i) {
    const shifted_blocks *blocks = context;
    const size_t b = i / VALUES;
    return f32_to_truncated_i32((load_f32(blocks->values + i) - blocks->least[b]) * blocks->inverse_scales[b] + 0.5F);
}

/* The plain rule needs no clamp, so there only a NaN gives a code below zero. Returns whether any code is. */
INLINE bool write_blocks(const float *values, const float scales[BATCH], const float least[BATCH], bool clamps,
                         uint8_t *out, int bits, size_t bytes) {
    uint16_t stored_scales[BATCH], stored_least[BATCH];
    float inverse_scales[BATCH];
    u8x16 every_bit = {0};
    for (size_t b = 0; b < BATCH; b += LANES) {
        store_f16_narrowed(stored_scales + b, load_f32(scales + b));
        store_f16_narrowed(stored_least + b, load_f32(least + b));
        store_f32(inverse_scales + b, f32_inverse(load_f32(scales + b)));
    }
    for (size_t b = 0; b < BATCH; b += 2) {
        u8x16 codes[4];
        prefetch_values(values, (BATCH + b) * VALUES, sizeof codes);
        make_codes(codes, sizeof codes, (int8_t)(clamps ? 0 : INT8_MIN), (int8_t)(clamps ? (1 << bits) - 1 : INT8_MAX),
                   round_at, &(shifted_blocks){values + b * VALUES, least + b, inverse_scales + b});
        UNROLLED
        for (size_t k = 0; k < 2; k++, out += bytes) {
            every_bit |= codes[2 * k] | codes[2 * k + 1];
            ingot_store_u16(out, stored_scales[b + k]);
            ingot_store_u16(out + Q4_Q5_M_AT, stored_least[b + k]);
            store_nibbles(out + Q4_Q5_CODES_AFTER_M, codes + 2 * k, bits);
        }
    }
    return bytes_set(every_bit) != 0;
}

static uint32_t blocks_with_nan(const float *values) {
    uint32_t blocks = 0;
    for (size_t i = 0; i < BATCH * VALUES; i++) {
        if (__builtin_isnan(ingot_load_f32(values + i))) blocks |= 1U << (i / VALUES);
    }
    return blocks;
}

INLINE uint32_t encode_batch(const float *values, const float *importance, ingot_effort effort, uint8_t *out, int bits,
                             size_t bytes) {
    const int top_code = (1 << bits) - 1;
    float scales[BATCH], least[BATCH];
    if (importance) {
        const uint32_t refused = search_simple_lines(values, importance, top_code, effort, scales, least);
        write_blocks(values, scales, least, true, out, bits, bytes);
        return refused;
    }
    const uint32_t refused = span_ranges(values, top_code, scales, least);
    return write_blocks(values, scales, least, false, out, bits, bytes) ? refused | blocks_with_nan(values) : refused;
}

DEFINE_NIBBLE_CODEC(q4_1, 4, Q4_1_BYTES, F16_LARGEST);
DEFINE_NIBBLE_CODEC(q5_1, 5, Q5_1_BYTES, F16_LARGEST);
