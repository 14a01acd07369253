/* Q1_0 packs 128 values into 18 bytes:  | d: f16 | a bit for each, in order |   value = bit ? d : -d */
#ifndef INGOT_CODEC_SCALAR_Q1_0_H
#define INGOT_CODEC_SCALAR_Q1_0_H

#include "codec/scalar/scalar.h"

enum { Q1_0_VALUES = 128, Q1_0_BYTES = 18, Q1_0_BITS_AT = 2 };

INGOT_SCALAR float q1_0_value_at(const uint8_t *block, size_t i) {
    return bits_at(block[Q1_0_BITS_AT + i / 8], i % 8, 1) ? f16_at(block) : -f16_at(block);
}

#endif
