/* Q4_K packs 256 values, in eight groups of 32, into 144 bytes:
 *   | d: f16 | dmin: f16 | eight 6-bit scales and offsets, in 12 bytes | 128 nibble pairs |
 *   value = (d * scale) * code - dmin * offset
 * Each 32 nibble pairs hold one group (low) and the next (high). */
#include "codec/batch.h"
#include "codec/stages/affine_search.h"
#include "codec/stages/codes.h"
#include "codec/stages/decode.h"

enum { BYTES = 144, DMIN_AT = 2, SCALES_AT = 4, NIBBLES_AT = 16 };

static float value_at(const uint8_t *block, size_t i) {
    const uint8_t *packed = block + SCALES_AT;
    const size_t g = i / GROUP_VALUES;
    const int scale = g < 4 ? packed[g] & 63 : (packed[g + 4] & 15) | packed[g - 4] >> 6 << 4;
    const int offset = g < 4 ? packed[g + 4] & 63 : packed[g + 4] >> 4 | packed[g] >> 6 << 4;
    const int code = block[NIBBLES_AT + 32 * (g / 2) + i % 32] >> (4 * (g % 2)) & 15;
    return (f16_at(block) * (float)scale) * (float)code - f16_at(block + DMIN_AT) * (float)offset;
}

/* The 12 packed bytes are three words, each with a byte for each of four groups: the first four scales, the first
 * four offsets, and the low nibbles of the other scales and offsets, whose top two bits ride on the first two words. */
#define LOW_SIX_BITS 0x3F3F3F3FU
#define LOW_NIBBLES 0x0F0F0F0FU
#define BITS_FOUR_AND_FIVE 0x30303030U

INLINE bool decode_block(const uint8_t *block, float *to, bool stream) {
    if (!f16_is_finite(ingot_load_u16(block)) || !f16_is_finite(ingot_load_u16(block + DMIN_AT))) return false;
    uint32_t words[3];
    memcpy(words, block + SCALES_AT, sizeof words);
    const uint64_t scales =
        (words[0] & LOW_SIX_BITS) | (uint64_t)((words[2] & LOW_NIBBLES) | (words[0] >> 2 & BITS_FOUR_AND_FIVE)) << 32;
    const uint64_t offsets = (words[1] & LOW_SIX_BITS) |
                             (uint64_t)((words[2] >> 4 & LOW_NIBBLES) | (words[1] >> 2 & BITS_FOUR_AND_FIVE)) << 32;
    const uint64_t padded[2][2] = {{scales, 0}, {offsets, 0}};
    float steps[16], shifts[16];
    put_scaled(steps, padded[0], GROUPS, load_f16(block), false);
    put_scaled(shifts, padded[1], GROUPS, -load_f16(block + DMIN_AT), false);
    for (size_t g = 0; g < GROUPS; g += 2) {
        vi32 pairs[GROUP_VALUES / LANES];
        UNROLLED
        for (size_t i = 0; i < GROUP_VALUES; i += LANES)
            pairs[i / LANES] = load_i8_widened(block + NIBBLES_AT + 16 * g + i);
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            const vf32 step = f32_all(steps[g + half]), shift = f32_all(shifts[g + half]);
            UNROLLED
            for (size_t i = 0; i < GROUP_VALUES; i += LANES) {
                const vf32 code = i32_to_f32(pairs[i / LANES] >> (half ? 4 : 0) & 15);
                put_values(to + (g + half) * GROUP_VALUES + i, code * step + shift, stream);
            }
        }
    }
    return true;
}

static void decode(const uint8_t *src, float *dst, size_t count) {
    decode_blocks(src, dst, count, BLOCK_VALUES, BYTES, decode_block, value_at);
}

INLINE void write_headers(const affine_fit *fit, uint8_t *out) {
    vu32 scales[2] = {{0}, {0}}, offsets[2] = {{0}, {0}};
    UNROLLED
    for (unsigned g = 0; g < GROUPS; g++) {
        scales[g / 4] |= (vu32)f32_to_nearest_i32(fit->groups[g].scale) << (8 * (g % 4));
        offsets[g / 4] |= (vu32)f32_to_nearest_i32(fit->groups[g].offset) << (8 * (g % 4));
    }
    const vu32 words[3] = {scales[0] | (scales[1] & BITS_FOUR_AND_FIVE) << 2,
                           offsets[0] | (offsets[1] & BITS_FOUR_AND_FIVE) << 2,
                           (scales[1] & LOW_NIBBLES) | (offsets[1] & LOW_NIBBLES) << 4};
    uint16_t d[LANES], dmin[LANES];
    store_f16_narrowed(d, fit->d);
    store_f16_narrowed(dmin, fit->dmin);
    for (size_t lane = 0; lane < LANES; lane++, out += BYTES) {
        ingot_store_u16(out, d[lane]);
        ingot_store_u16(out + DMIN_AT, dmin[lane]);
        for (size_t w = 0; w < 3; w++) ingot_store_u32(out + SCALES_AT + 4 * w, words[w][lane]);
    }
}

/* code = value * slope + intercept, for the block in one lane. */
typedef struct {
    const float *values;
    const vf32 *slopes, *intercepts;
    size_t lane;
} code_lines;

INLINE vi32 round_at(const void *context, size_t i) {
    const code_lines *lines = context;
    const size_t g = i / GROUP_VALUES;
    return f32_to_nearest_i32(f32_fma(load_f32(lines->values + i), f32_all(lines->slopes[g][lines->lane]),
                                      f32_all(lines->intercepts[g][lines->lane])));
}

INLINE void write_codes(const float *values, const affine_fit *fit, uint8_t *out) {
    vf32 slopes[GROUPS], intercepts[GROUPS];
    for (size_t g = 0; g < GROUPS; g++) {
        slopes[g] = f32_inverse(fit->d * fit->groups[g].scale);
        intercepts[g] = fit->dmin * fit->groups[g].offset * slopes[g];
    }
    for (size_t lane = 0; lane < LANES; lane++, out += BYTES) {
        UNROLLED
        for (size_t g = 0; g < GROUPS; g += 2) {
            u8x16 codes[4];
            make_codes(
                codes, sizeof codes, 0, TOP_CODE, round_at,
                &(code_lines){values + lane * BLOCK_VALUES + g * GROUP_VALUES, slopes + g, intercepts + g, lane});
            store_u8x16(out + NIBBLES_AT + 16 * g, codes[0] | shift_bytes_up(codes[2], 4));
            store_u8x16(out + NIBBLES_AT + 16 * g + 16, codes[1] | shift_bytes_up(codes[3], 4));
        }
    }
}

static uint32_t encode_batch(const float *values, const float *importance, uint8_t *out) {
    affine_fit fit;
    const unsigned refused = importance ? search_affine(values, importance, &fit) : search_affine(values, NULL, &fit);
    write_headers(&fit, out);
    write_codes(values, &fit, out);
    return refused;
}

static size_t encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) {
    static const ingot_batch_encoder encoder = {BLOCK_VALUES, BYTES, LANES, encode_batch};
    return ingot_encode_batches(&encoder, src, dst, count, params);
}

/* The lowest value takes the largest offset, and that uses up one of the 15 steps. */
const ingot_codec INGOT_CODEC(q4_k) = {decode, encode, value_at, -F16_LARGEST *TOP_SCALE,
                                       F16_LARGEST *TOP_SCALE *(TOP_CODE - 1)};
