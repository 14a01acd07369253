/* Three formats of signed bytes, with value = d * code. Their sums serve dot products, and decoding ignores them.
 *   Q8_0, 34 bytes:   | d: f16 | 32 codes |
 *   Q8_1, 36 bytes:   | d: f16 | sum of the values: f16 | 32 codes |
 *   Q8_K, 292 bytes:  | d: f32 | 256 codes | the sum of each 16 codes: i16 | */
#ifndef INGOT_CODEC_SCALAR_Q8_H
#define INGOT_CODEC_SCALAR_Q8_H

#include "codec/scalar/scalar.h"

enum { Q8_VALUES = 32, Q8_0_BYTES = 34, Q8_0_CODES_AT = 2, Q8_1_BYTES = 36, Q8_1_SUM_AT = 2, Q8_1_CODES_AT = 4 };
enum { Q8_K_VALUES = 256, Q8_K_BYTES = 292, Q8_K_CODES_AT = 4, Q8_K_SUMS_AT = 260 };

INGOT_SCALAR float q8_0_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)(int8_t)block[Q8_0_CODES_AT + i];
}

INGOT_SCALAR float q8_1_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)(int8_t)block[Q8_1_CODES_AT + i];
}

INGOT_SCALAR float q8_k_value_at(const uint8_t *block, size_t i) {
    return f32_with_bits(u32_at(block)) * (float)(int8_t)block[Q8_K_CODES_AT + i];
}

#endif
