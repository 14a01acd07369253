/* Q4_0 and Q5_0. `middle` below is the code for zero, 8 or 16. */
#include "codec/stages/lanes.h"
#include "codec/stages/nibbles.h"
#include "codec/stages/peaks.h"

enum { VALUES = Q4_Q5_VALUES, BATCH = 32 };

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

/* With importance the scale is searched for. Each trial maps the peak to some level, rounds the block to match, and
 * fits a scale to those codes by least squares, under the weights importance * sqrt(mean square + x^2). */
static vf32 search_scales(const float *values, const float *importance, vf32 plain_scale, int middle) {
    static const float peak_shifts[] = {0, -1.2F, -0.9F, -0.6F, -0.3F, 0.25F, 0.5F, 0.8F, 1.2F}; /* In levels. */
    vf32 x[VALUES], weight[VALUES], weighted_x[VALUES], mean_square = {0};
    load_lanes(values, VALUES, VALUES, x);
    load_lanes(importance, VALUES, VALUES, weight);
    const vf32 to_levels = f32_inverse(plain_scale);
    for (size_t i = 0; i < VALUES; i++) {
        x[i] *= to_levels;
        mean_square = f32_fma(x[i], x[i] * (1.0F / VALUES), mean_square);
    }
    for (size_t i = 0; i < VALUES; i++) {
        weight[i] *= f32_sqrt(f32_fma(x[i], x[i], mean_square));
        weighted_x[i] = weight[i] * x[i];
    }
    vf32 best_gain = {0}, best_factor = f32_all(1);
    for (size_t trial = 0; trial < sizeof peak_shifts / sizeof *peak_shifts; trial++) {
        const float stretch = 1 + peak_shifts[trial] / (float)middle;
        vf32 sum_xq = {0}, sum_qq = {0};
        for (size_t i = 0; i < VALUES; i++) {
            const vf32 level = f32_clamp(f32_round(x[i] * stretch), (float)-middle, (float)middle - 1);
            sum_xq = f32_fma(weighted_x[i], level, sum_xq);
            sum_qq = f32_fma(weight[i] * level, level, sum_qq);
        }
        const vf32 factor = sum_xq / sum_qq, gain = factor * sum_xq;
        const vi32 better = (gain > best_gain) & (f32_abs(plain_scale * factor) <= F16_LARGEST);
        best_gain = f32_select(better, gain, best_gain);
        best_factor = f32_select(better, factor, best_factor);
    }
    return f32_round_to_f16(plain_scale * best_factor);
}

typedef struct {
    const float *values, *inverse_scales;
    float rounding; /* middle + 0.5 */
} scaled_blocks;

INLINE vi32 round_at(const void *context, size_t i) {
    const scaled_blocks *blocks = context;
    return f32_to_truncated_i32(load_f32(blocks->values + i) * blocks->inverse_scales[i / VALUES] + blocks->rounding);
}

INLINE uint32_t encode_batch(const float *values, const float *importance, uint8_t *out, int bits, size_t bytes) {
    const int middle = 1 << (bits - 1);
    uint16_t scales[BATCH];
    float inverse_scales[BATCH];
    uint32_t refused = 0;
    for (size_t b = 0; b < BATCH; b += LANES) {
        vf32 scale = first_peaks(values + b * VALUES, VALUES) / (float)-middle;
        refused |= lanes_beyond_f16(scale) << b;
        if (importance) scale = search_scales(values + b * VALUES, importance + b * VALUES, scale, middle);
        store_f16_narrowed(scales + b, scale);
        store_f32(inverse_scales + b, f32_inverse(scale));
    }
    for (size_t b = 0; b < BATCH; b += 2) {
        u8x16 codes[4];
        prefetch_values(values, (BATCH + b) * VALUES, sizeof codes);
        make_codes(codes, sizeof codes, 0, (int8_t)(2 * middle - 1), round_at,
                   &(scaled_blocks){values + b * VALUES, inverse_scales + b, (float)middle + 0.5F});
        UNROLLED
        for (size_t k = 0; k < 2; k++, out += bytes) {
            ingot_store_u16(out, scales[b + k]);
            store_nibbles(out + Q4_Q5_CODES_AFTER_D, codes + 2 * k, bits);
        }
    }
    return refused;
}

DEFINE_NIBBLE_CODEC(q4_0, 4, Q4_0_BYTES, F16_LARGEST * 8);
DEFINE_NIBBLE_CODEC(q5_0, 5, Q5_0_BYTES, F16_LARGEST * 16);
