/* Q2_0, TQ2_0 and TQ1_0. */
#include "codec/scalar/ternary.h"

#include "codec/simd/lookup.h"
#include "codec/stages/blocks.h"
#include "codec/stages/symmetric.h"

/* The four values that a block's codes stand for. False if its scale is not finite. */
INLINE bool load_levels(const uint8_t *scale, f32x4 *levels) {
    *levels = (f32x4){-1, 0, 1, 2} * load_f16(scale);
    return f16_is_finite(ingot_load_u16(scale));
}

INLINE bool q2_0_decode_block(const uint8_t *block, float *to, bool stream) {
    f32x4 levels;
    if (!load_levels(block, &levels)) return false;
    put_packed_levels(to, block + Q2_0_CODES_AT, Q2_0_VALUES, 2, levels, stream);
    return true;
}

INLINE bool tq2_0_decode_block(const uint8_t *block, float *to, bool stream) {
    f32x4 levels;
    if (!load_levels(block + TQ2_0_D_AT, &levels)) return false;
    UNROLLED
    for (size_t i = 0; i < TQ_VALUES; i += LANES) {
        const vi32 bytes = load_u8_widened(block + 32 * (i / 128) + i % 32);
        put_values(to + i, level_of(levels, bytes >> (int)(2 * (i / 32 % 4))), stream);
    }
    return true;
}

/* Multiplying a fraction of 256 by 3 carries its leading digit into the next byte. */
INLINE void put_digits(float *to, const uint8_t *bytes, size_t count, f32x4 levels, bool stream) {
    vi32 fractions[TQ1_0_SECOND_PART_AT / LANES];
    UNROLLED
    for (size_t digit = 0; digit < TQ1_0_DIGITS; digit++) {
        UNROLLED
        for (size_t i = 0; i < count; i += LANES) {
            const vi32 fraction = digit == 0 ? load_u8_widened(bytes + i) : fractions[i / LANES] & 0xFF;
            fractions[i / LANES] = fraction + fraction + fraction;
            put_values(to + digit * count + i, level_of(levels, fractions[i / LANES] >> 8), stream);
        }
    }
}

INLINE bool tq1_0_decode_block(const uint8_t *block, float *to, bool stream) {
    static const int32_t powers[16] = {1, 1, 1, 1, 3, 3, 3, 3, 9, 9, 9, 9, 27, 27, 27, 27};
    f32x4 levels;
    if (!load_levels(block + TQ1_0_D_AT, &levels)) return false;
    put_digits(to, block, 32, levels, stream);
    put_digits(to + TQ1_0_DIGITS * TQ1_0_SECOND_PART_AT, block + TQ1_0_SECOND_PART_AT, 16, levels, stream);
    const vi32 last_bytes = i32_all((int32_t)ingot_load_u32(block + TQ1_0_THIRD_PART_AT)) >> (lane_numbers() & 3) * 8;
    UNROLLED
    for (size_t i = 0; i < 16; i += LANES) {
        const vi32 fraction = (vi32)((vu16)last_bytes * (vu16)load_i32(powers + i)) & 0xFF;
        put_values(to + TQ1_0_DIGITS * TQ1_0_THIRD_PART_AT + i, level_of(levels, fraction * 3 >> 8), stream);
    }
    return true;
}

/* `pack` takes the block's codes, sixteen to an element. */
INLINE uint32_t encode_batch(const float *values, uint8_t *out, size_t block_values, size_t block_bytes, size_t d_at,
                             void (*pack)(const u8x16 *codes, uint8_t *block)) {
    symmetric_scales scales;
    const uint32_t refused = find_symmetric_scales(values, block_values, LANES, 1, &scales);
    for (size_t b = 0; b < LANES; b++, out += block_bytes) {
        u8x16 codes[TQ_VALUES / 16];
        UNROLLED
        for (size_t i = 0; i < block_values; i += 64) {
            prefetch_values(values, (LANES + b) * block_values + i, 64);
            make_symmetric_levels(codes + i / 16, 64,
                                  (scaled_blocks){values + b * block_values + i, scales.inverse + b, 64});
        }
        UNROLLED
        for (size_t i = 0; i < block_values / 16; i++) codes[i] += 1;
        pack(codes, out);
        ingot_store_u16(out + d_at, scales.stored[b]);
    }
    return refused;
}

/* Each word of four codes folds into its low byte, and the four vectors fill a byte of the word each. */
INLINE void pack_q2_0(const u8x16 *codes, uint8_t *block) {
    const u8x16 in_order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    u32x4 bytes = {0};
    UNROLLED
    for (int k = 0; k < 4; k++) {
        const u32x4 twos = (u32x4)codes[k] | (u32x4)codes[k] >> 6;
        bytes |= ((twos | twos >> 12) & 0xFF) << (8 * k);
    }
    store_u8x16(block + Q2_0_CODES_AT, u8x16_lookup((u8x16)bytes, in_order));
}

INLINE void pack_tq2_0(const u8x16 *codes, uint8_t *block) {
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const u8x16 *first = codes + 8 * (k / 2) + k % 2;
        store_u8x16(block + 16 * k,
                    first[0] | shift_bytes_up(first[2], 2) | shift_bytes_up(first[4], 4) | shift_bytes_up(first[6], 6));
    }
}

/* Reads five codes as a number n in base 3, and gives 256 n / 243 rounded up. No byte carries into its neighbour. */
INLINE u8x16 pack_digits(const u8x16 *codes, size_t stride) {
    u16x8 numbers = (u16x8)codes[0];
    UNROLLED
    for (size_t digit = 1; digit < TQ1_0_DIGITS; digit++) numbers = numbers * 3 + (u16x8)codes[digit * stride];
    const u16x8 low = ((numbers << 8) + 242) / 243, high = ((numbers & 0xFF00) + 242) / 243;
    return (u8x16)(low | high << 8);
}

INLINE void pack_tq1_0(const u8x16 *codes, uint8_t *block) {
    store_u8x16(block, pack_digits(codes, 2));
    store_u8x16(block + 16, pack_digits(codes + 1, 2));
    store_u8x16(block + TQ1_0_SECOND_PART_AT, pack_digits(codes + 2 * TQ1_0_DIGITS, 1));
    const u32x4 last = (u32x4)codes[3 * TQ1_0_DIGITS];
    const u8x16 digits[TQ1_0_DIGITS] = {
        (u8x16)last, (u8x16)(u32x4){last[1]}, (u8x16)(u32x4){last[2]}, (u8x16)(u32x4){last[3]}, {0}};
    ingot_store_u32(block + TQ1_0_THIRD_PART_AT, ((u32x4)pack_digits(digits, 1))[0]);
}

#define DEFINE_TERNARY(name, block_values, bytes, d_at)                                               \
    static uint32_t name##_encode_batch(const float *values, const float *importance, uint8_t *out) { \
        (void)importance;                                                                             \
        return encode_batch(values, out, block_values, bytes, d_at, pack_##name);                     \
    }                                                                                                 \
    DEFINE_BLOCK_CODEC(name, block_values, bytes, LANES, F16_LARGEST)

DEFINE_TERNARY(q2_0, Q2_0_VALUES, Q2_0_BYTES, 0);
DEFINE_TERNARY(tq2_0, TQ_VALUES, TQ2_0_BYTES, TQ2_0_D_AT);
DEFINE_TERNARY(tq1_0, TQ_VALUES, TQ1_0_BYTES, TQ1_0_D_AT);
