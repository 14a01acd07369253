/* Q3_K packs 256 values, in sixteen groups of 16, into 110 bytes:
 *   | 32 bytes of third bits | 64 bytes of low two bits | sixteen 6-bit scales, in 12 bytes | d: f16 |
 *   value = (d * (scale - 32)) * (code - 4)
 * Byte j of the third bits holds values j, j + 32 and so on. The scales' low nibbles come before their top bits. */
#ifndef INGOT_CODEC_SCALAR_Q3_K_H
#define INGOT_CODEC_SCALAR_Q3_K_H

#include "codec/scalar/scalar.h"

enum { Q3_K_LOW_BITS_AT = 32, Q3_K_SCALES_AT = 96, Q3_K_D_AT = 108, Q3_K_BYTES = 110 };

INGOT_SCALAR float q3_k_value_at(const uint8_t *block, size_t i) {
    const uint8_t *scales = block + Q3_K_SCALES_AT;
    const size_t g = i / 16;
    const int scale = bits_at(scales[g % 8], 4 * (g / 8), 4) + 16 * bits_at(scales[8 + g % 4], 2 * (g / 4), 2);
    const int code = two_bits_at(block + Q3_K_LOW_BITS_AT, i) + 4 * bits_at(block[i % 32], i / 32, 1);
    return (f16_at(block + Q3_K_D_AT) * (float)(scale - 32)) * (float)(code - 4);
}

#endif
