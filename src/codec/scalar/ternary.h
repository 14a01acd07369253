/* Three formats with value = d * (code - 1). Code 3 is read, but never written.
 *   Q2_0, 64 values in 18 bytes:    | d: f16 | 2-bit codes, in order |
 *   TQ2_0, 256 values in 66 bytes:  | 2-bit codes (see two_bits_at) | d: f16 |
 *   TQ1_0, 256 values in 54 bytes:  | 32 bytes of 5 codes | 16 bytes of 5 codes | 4 bytes of 4 codes | d: f16 |
 * A TQ1_0 byte is a fraction of 256 whose leading digits in base 3 are its codes. Each of the three parts holds a run
 * of values in its first digits, the next run in its second digits, and so on. */
#ifndef INGOT_CODEC_SCALAR_TERNARY_H
#define INGOT_CODEC_SCALAR_TERNARY_H

#include "codec/scalar/scalar.h"

enum { Q2_0_VALUES = 64, Q2_0_BYTES = 18, Q2_0_CODES_AT = 2 };
enum { TQ_VALUES = 256, TQ2_0_BYTES = 66, TQ2_0_D_AT = 64, TQ1_0_BYTES = 54, TQ1_0_D_AT = 52 };
enum { TQ1_0_DIGITS = 5, TQ1_0_SECOND_PART_AT = 32, TQ1_0_THIRD_PART_AT = 48 };

INGOT_SCALAR float q2_0_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)(bits_at(block[Q2_0_CODES_AT + i / 4], 2 * (i % 4), 2) - 1);
}

INGOT_SCALAR float tq2_0_value_at(const uint8_t *block, size_t i) {
    return f16_at(block + TQ2_0_D_AT) * (float)(two_bits_at(block, i) - 1);
}

INGOT_SCALAR float tq1_0_value_at(const uint8_t *block, size_t i) {
    const size_t part = i < 160 ? 0 : i < 240 ? TQ1_0_SECOND_PART_AT : TQ1_0_THIRD_PART_AT;
    const size_t part_bytes = i < 160 ? 32 : i < 240 ? 16 : 4, place = i - TQ1_0_DIGITS * part;
    int fraction = block[part + place % part_bytes];
    for (size_t digit = place / part_bytes; digit > 0; digit--) fraction = 3 * fraction % 256;
    return f16_at(block + TQ1_0_D_AT) * (float)((3 * fraction >> 8) - 1);
}

#endif
