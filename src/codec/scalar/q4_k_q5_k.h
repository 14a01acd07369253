/* Q4_K and Q5_K pack 256 values, in eight groups of 32:
 *   Q4_K, 144 bytes:  | d: f16 | dmin: f16 | 6-bit scales and offsets: 12 bytes | 128 nibble pairs |
 *   Q5_K, 176 bytes:  | d: f16 | dmin: f16 | 6-bit scales and offsets: 12 bytes | 32 bytes of fifth bits | 128 pairs |
 *   value = (d * scale) * code - dmin * offset
 *
 * Each 32 nibble pairs hold one group (low) and the next (high). Byte j of the fifth bits holds value j of each
 * group. */
#ifndef INGOT_CODEC_SCALAR_Q4_K_Q5_K_H
#define INGOT_CODEC_SCALAR_Q4_K_Q5_K_H

#include "codec/scalar/scalar.h"

enum {
    Q4_K_DMIN_AT = 2, /* This and the next hold for Q5_K too. */
    Q4_K_SCALES_AT = 4,
    Q4_K_NIBBLES_AT = 16,
    Q4_K_BYTES = 144,
    Q5_K_FIFTH_BITS_AT = 16,
    Q5_K_NIBBLES_AT = 48,
    Q5_K_BYTES = 176,
};

INGOT_SCALAR int q4_k_nibble_at(const uint8_t *pairs, size_t i) {
    return bits_at(pairs[32 * (i / 64) + i % 32], 4 * (i / 32 % 2), 4);
}

/* The value of `code` in group `g`. */
INGOT_SCALAR float q4_k_value_of(const uint8_t *block, size_t g, int code) {
    const uint8_t *packed = block + Q4_K_SCALES_AT + g % 4;
    const uint8_t first = packed[0], second = packed[4], third = packed[8]; /* Read outside the branches, for a GPU. */
    const int scale = g < 4 ? bits_at(first, 0, 6) : bits_at(third, 0, 4) + 16 * bits_at(first, 6, 2);
    const int offset = g < 4 ? bits_at(second, 0, 6) : bits_at(third, 4, 4) + 16 * bits_at(second, 6, 2);
    return (f16_at(block) * (float)scale) * (float)code - f16_at(block + Q4_K_DMIN_AT) * (float)offset;
}

INGOT_SCALAR float q4_k_value_at(const uint8_t *block, size_t i) {
    return q4_k_value_of(block, i / 32, q4_k_nibble_at(block + Q4_K_NIBBLES_AT, i));
}

INGOT_SCALAR float q5_k_value_at(const uint8_t *block, size_t i) {
    const int fifth_bit = bits_at(block[Q5_K_FIFTH_BITS_AT + i % 32], i / 32, 1);
    return q4_k_value_of(block, i / 32, q4_k_nibble_at(block + Q5_K_NIBBLES_AT, i) + 16 * fifth_bit);
}

#endif
