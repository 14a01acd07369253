/* The codes of IQ4_NL and IQ4_XS pick from a table of 16 levels. Each 32 values take 16 nibble pairs.
 * IQ4_NL packs 32 values into 18 bytes:  | d: f16 | 16 nibble pairs |
 *   value = d * level
 * IQ4_XS packs 256 values, in eight groups of 32, into 136 bytes:
 *   | d: f16 | the scales' top two bits: u16 | their low nibbles: u32 | 128 nibble pairs |
 *   value = (d * (scale - 32)) * level */
#ifndef INGOT_CODEC_SCALAR_IQ4_H
#define INGOT_CODEC_SCALAR_IQ4_H

#include "codec/scalar/scalar.h"

enum {
    IQ4_NL_NIBBLES_AT = 2,
    IQ4_NL_BYTES = 18,
    IQ4_XS_SCALE_TOPS_AT = 2,
    IQ4_XS_SCALE_NIBBLES_AT = 4,
    IQ4_XS_NIBBLES_AT = 8,
    IQ4_XS_BYTES = 136,
};

INGOT_SCALAR_TABLE int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

INGOT_SCALAR float iq4_nl_value_at(const uint8_t *block, size_t i) {
    return f16_at(block) * (float)iq4_levels[nibble_at(block + IQ4_NL_NIBBLES_AT, i)];
}

INGOT_SCALAR float iq4_xs_value_at(const uint8_t *block, size_t i) {
    const size_t g = i / 32;
    const int scale = bits_at(u32_at(block + IQ4_XS_SCALE_NIBBLES_AT), 4 * g, 4) +
                      16 * bits_at(u16_at(block + IQ4_XS_SCALE_TOPS_AT), 2 * g, 2);
    const int code = nibble_at(block + IQ4_XS_NIBBLES_AT + 16 * g, i % 32);
    return (f16_at(block) * (float)(scale - 32)) * (float)iq4_levels[code];
}

#endif
