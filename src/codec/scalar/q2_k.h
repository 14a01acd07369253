/* Q2_K packs 256 values, in sixteen groups of 16, into 84 bytes:
 *   | 16 bytes of scale (low nibble) and offset | 64 bytes of 2-bit codes | d: f16 | dmin: f16 |
 *   value = (d * scale) * code - dmin * offset */
#ifndef INGOT_CODEC_SCALAR_Q2_K_H
#define INGOT_CODEC_SCALAR_Q2_K_H

#include "codec/scalar/scalar.h"

enum { Q2_K_CODES_AT = 16, Q2_K_D_AT = 80, Q2_K_DMIN_AT = 82, Q2_K_BYTES = 84 };

INGOT_SCALAR float q2_k_value_at(const uint8_t *block, size_t i) {
    const int scale = bits_at(block[i / 16], 0, 4), offset = bits_at(block[i / 16], 4, 4);
    const int code = two_bits_at(block + Q2_K_CODES_AT, i);
    return (f16_at(block + Q2_K_D_AT) * (float)scale) * (float)code - f16_at(block + Q2_K_DMIN_AT) * (float)offset;
}

#endif
