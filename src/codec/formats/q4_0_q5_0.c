/* Q4_0 packs 32 values into 18 bytes:  | d: f16 | 16 nibble pairs |               value = d * (code - 8)
 * Q5_0 packs 32 values into 22 bytes:  | d: f16 | 32 fifth bits | 16 nibble pairs |   value = d * (code - 16)
 * Nibble pair j holds value j (low) and value j + 16 (high). `middle` below is the code for zero, 8 or 16. */
#include "codec/batch.h"
#include "codec/stages/codes.h"
#include "codec/stages/decode.h"
#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum {
    VALUES = 32,
    PAIRS = 16,
    FIFTH_BITS_AT = 2,
    BATCH = 32,
    Q4_MIDDLE = 8,
    Q5_MIDDLE = 16,
    Q4_BYTES = 18,
    Q5_BYTES = 22
};

INLINE size_t bytes_of(int middle) { return middle == Q4_MIDDLE ? Q4_BYTES : Q5_BYTES; }
INLINE size_t nibbles_at(int middle) { return bytes_of(middle) - PAIRS; }

static int nibble(const uint8_t *pairs, size_t i) { return pairs[i % PAIRS] >> (4 * (i / PAIRS)) & 15; }

static float q4_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)(nibble(block + nibbles_at(Q4_MIDDLE), i) - Q4_MIDDLE);
}

static float q5_value_at(const uint8_t *block, size_t i) {
    const int fifth_bit = (int)(ingot_load_u32(block + FIFTH_BITS_AT) >> i & 1);
    return f16_at(block) * (float)(nibble(block + nibbles_at(Q5_MIDDLE), i) + 16 * fifth_bit - Q5_MIDDLE);
}

INLINE bool decode_block(const uint8_t *block, float *to, bool stream, int middle) {
    static const int32_t bit_of_lane[16] = {1,   2,   4,    8,    16,   32,   64,    128,
                                            256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    if (!f16_is_finite(ingot_load_u16(block))) return false;
    const float scale = load_f16(block);
    UNROLLED
    for (size_t i = 0; i < PAIRS; i += LANES) {
        const vi32 pairs = load_i8_widened(block + nibbles_at(middle) + i);
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            vi32 levels = pairs >> (half ? 4 : 0) & 15;
            if (middle == Q4_MIDDLE) {
                levels -= Q4_MIDDLE;
            } else {
                const vi32 fifth_bits = load_i32(bit_of_lane + i) & ingot_load_u16(block + FIFTH_BITS_AT + 2 * half);
                levels |= (fifth_bits == 0) & -Q5_MIDDLE;
            }
            put_values(to + half * PAIRS + i, i32_to_f32(levels) * scale, stream);
        }
    }
    return true;
}

/* Of two opposite values of the largest magnitude, the format takes the first. */
static float first_with_magnitude(const float *block, uint32_t magnitude) {
    while ((ingot_load_u32(block) & F32_MAGNITUDE_MASK) != magnitude) block++;
    return ingot_load_f32(block);
}

/* The peaks of LANES blocks. */
INLINE vf32 find_peaks(const float *values) {
    const reach extent = reach_from(fold_runs(values, VALUES, -1, i32_max), fold_runs(values, VALUES, -1, u32_max));
    float peaks[LANES];
    unsigned tied = lanes_set((extent.above == extent.below) & (extent.above != 0));
    if (__builtin_expect(!tied, 1)) return peak_of(extent);
    store_f32(peaks, peak_of(extent));
    for (; tied; tied &= tied - 1) {
        const size_t k = (size_t)__builtin_ctz(tied);
        peaks[k] = first_with_magnitude(values + k * VALUES, ingot_bits_of_f32(peaks[k]));
    }
    return load_f32(peaks);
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

INLINE void pack_block(uint8_t *block, uint16_t scale, u8x16 low, u8x16 high, int middle) {
    ingot_store_u16(block, scale);
    if (middle == Q5_MIDDLE) {
        ingot_store_u32(block + FIFTH_BITS_AT, bytes_set(shift_bytes_up(low, 3)) | bytes_set(shift_bytes_up(high, 3))
                                                                                       << 16);
        low &= 15;
        high &= 15;
    }
    store_u8x16(block + nibbles_at(middle), low | shift_bytes_up(high, 4));
}

INLINE uint32_t encode_batch(const float *values, const float *importance, uint8_t *out, int middle) {
    uint16_t scales[BATCH];
    float inverse_scales[BATCH];
    uint32_t refused = 0;
    for (size_t b = 0; b < BATCH; b += LANES) {
        vf32 scale = find_peaks(values + b * VALUES) / (float)-middle;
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
        for (size_t k = 0; k < 2; k++)
            pack_block(out + (b + k) * bytes_of(middle), scales[b + k], codes[2 * k], codes[2 * k + 1], middle);
    }
    return refused;
}

#define DEFINE_CODEC(name, middle, bytes, value_at)                                                                \
    INLINE bool name##_decode_block(const uint8_t *block, float *to, bool stream) {                                \
        return decode_block(block, to, stream, middle);                                                            \
    }                                                                                                              \
    static void name##_decode(const uint8_t *src, float *dst, size_t count) {                                      \
        decode_blocks(src, dst, count, VALUES, bytes, name##_decode_block, value_at);                              \
    }                                                                                                              \
    static uint32_t name##_encode_batch(const float *values, const float *importance, uint8_t *out) {              \
        return encode_batch(values, importance, out, middle);                                                      \
    }                                                                                                              \
    static size_t name##_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) { \
        static const ingot_batch_encoder encoder = {VALUES, bytes, BATCH, name##_encode_batch};                    \
        return ingot_encode_batches(&encoder, src, dst, count, params);                                            \
    }                                                                                                              \
    const ingot_codec INGOT_CODEC(name) = {name##_decode, name##_encode, value_at, -F16_LARGEST * (middle),        \
                                           F16_LARGEST * (middle)}

DEFINE_CODEC(q4_0, Q4_MIDDLE, Q4_BYTES, q4_value_at);
DEFINE_CODEC(q5_0, Q5_MIDDLE, Q5_BYTES, q5_value_at);
