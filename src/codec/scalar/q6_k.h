/* Q6_K packs 256 values, in sixteen groups of 16, into 210 bytes:
 *   | 128 pairs of low nibbles | 64 bytes of top two bits | 16 signed scales | d: f16 |
 *   value = (d * scale) * (code - 32)
 * In each half of the block, nibble pair j holds values j and j + 64. */
#ifndef INGOT_CODEC_SCALAR_Q6_K_H
#define INGOT_CODEC_SCALAR_Q6_K_H

#include "codec/scalar/scalar.h"

enum { Q6_K_TOP_BITS_AT = 128, Q6_K_SCALES_AT = 192, Q6_K_D_AT = 208, Q6_K_BYTES = 210 };

INGOT_SCALAR float q6_k_value_at(const uint8_t *block, size_t i) {
    const int low = bits_at(block[64 * (i / 128) + i % 64], 4 * (i / 64 % 2), 4);
    const int code = low + 16 * two_bits_at(block + Q6_K_TOP_BITS_AT, i);
    return (f16_at(block + Q6_K_D_AT) * (float)(int8_t)block[Q6_K_SCALES_AT + i / 16]) * (float)(code - 32);
}

#endif
