/* Four formats that pack 32 values as nibble pairs (see nibble_at), with a fifth bit for each in Q5_0 and Q5_1:
 *   Q4_0, 18 bytes:  | d: f16 | 16 pairs |                            value = d * (code - 8)
 *   Q5_0, 22 bytes:  | d: f16 | 32 fifth bits | 16 pairs |            value = d * (code - 16)
 *   Q4_1, 20 bytes:  | d: f16 | m: f16 | 16 pairs |                   value = d * code + m
 *   Q5_1, 24 bytes:  | d: f16 | m: f16 | 32 fifth bits | 16 pairs |   value = d * code + m */
#ifndef INGOT_CODEC_SCALAR_Q4_Q5_H
#define INGOT_CODEC_SCALAR_Q4_Q5_H

#include "codec/scalar/scalar.h"

enum { Q4_Q5_VALUES = 32, Q4_0_BYTES = 18, Q5_0_BYTES = 22, Q4_1_BYTES = 20, Q5_1_BYTES = 24 };
enum { Q4_Q5_M_AT = 2, Q4_Q5_CODES_AFTER_D = 2, Q4_Q5_CODES_AFTER_M = 4, FIFTH_BITS_BYTES = 4 };

INGOT_SCALAR int five_bits_at(const uint8_t *codes, size_t i) {
    return nibble_at(codes + FIFTH_BITS_BYTES, i) + 16 * bits_at(u32_at(codes), i, 1);
}

INGOT_SCALAR float q4_0_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)(nibble_at(block + Q4_Q5_CODES_AFTER_D, i) - 8);
}

INGOT_SCALAR float q5_0_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)(five_bits_at(block + Q4_Q5_CODES_AFTER_D, i) - 16);
}

INGOT_SCALAR float q4_1_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)nibble_at(block + Q4_Q5_CODES_AFTER_M, i) + f16_at(block + Q4_Q5_M_AT);
}

INGOT_SCALAR float q5_1_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)five_bits_at(block + Q4_Q5_CODES_AFTER_M, i) + f16_at(block + Q4_Q5_M_AT);
}

#endif
