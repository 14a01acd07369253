/* IQ1_S and IQ1_M share a grid of 2048 entries, whose levels are -1, 0 and 1. In place of signs they have a shift bit.
 *   value = d * (2 * scale + 1) * (level + 1/8), or level - 1/8 if the bit is set
 *
 * IQ1_S, 50 bytes:  | d: f16 | low bytes of 32 entries | a u16 for each 32 values |
 * The u16 holds the top 3 bits of four entries, a 3-bit scale and the shift.
 *
 * IQ1_M, 56 bytes:  | low bytes of 32 entries | a nibble for each run | four u16 |
 * The nibble holds the entry's top 3 bits and its shift. A u16 holds four 3-bit scales, each for 16 values, and a
 * nibble of d. */
#ifndef INGOT_CODEC_SCALAR_IQ1_H
#define INGOT_CODEC_SCALAR_IQ1_H

#include "codec/scalar/grid.h"

enum { IQ1_S_BYTES = 50, IQ1_S_ENTRIES_AT = 2, IQ1_S_WORDS_AT = 34 };
enum { IQ1_M_BYTES = 56, IQ1_M_NIBBLES_AT = 32, IQ1_M_WORDS_AT = 48 };

#define IQ1_UNIT 0.125F

INGOT_SCALAR float iq1_value(float d, int scale, int entry, int shift, size_t i) {
    return grid_step(d, scale, IQ1_UNIT) * (float)(iq1_level(iq1_entries[entry], i % 8) + 1 - 2 * shift);
}

INGOT_SCALAR uint16_t iq1_s_word(const uint8_t *block, size_t group) {
    return u16_at(block + IQ1_S_WORDS_AT + 2 * group);
}
INGOT_SCALAR int iq1_s_entry(const uint8_t *block, size_t run) {
    return block[IQ1_S_ENTRIES_AT + run] | bits_at(iq1_s_word(block, run / 4), 3 * (run % 4), 3) << 8;
}
INGOT_SCALAR int iq1_s_shift(const uint8_t *block, size_t run) { return bits_at(iq1_s_word(block, run / 4), 15, 1); }
INGOT_SCALAR int iq1_s_scale(const uint8_t *block, size_t group) { return bits_at(iq1_s_word(block, group), 12, 3); }

INGOT_SCALAR float iq1_s_value_at(const uint8_t *block, size_t i) {
    return iq1_value(f16_at(block), iq1_s_scale(block, i / 32), iq1_s_entry(block, i / 8), iq1_s_shift(block, i / 8),
                     i);
}

INGOT_SCALAR uint16_t iq1_m_word(const uint8_t *block, size_t k) { return u16_at(block + IQ1_M_WORDS_AT + 2 * k); }
INGOT_SCALAR int iq1_m_entry(const uint8_t *block, size_t run) {
    return block[run] | bits_at(block[IQ1_M_NIBBLES_AT + run / 2], 4 * (run % 2), 3) << 8;
}
INGOT_SCALAR int iq1_m_shift(const uint8_t *block, size_t run) {
    return bits_at(block[IQ1_M_NIBBLES_AT + run / 2], 4 * (run % 2) + 3, 1);
}
INGOT_SCALAR int iq1_m_scale(const uint8_t *block, size_t group) {
    return bits_at(iq1_m_word(block, group / 4), 3 * (group % 4), 3);
}

/* The bits of d. */
INGOT_SCALAR uint16_t iq1_m_d(const uint8_t *block) {
    return (uint16_t)(iq1_m_word(block, 0) >> 12 | iq1_m_word(block, 1) >> 12 << 4 | iq1_m_word(block, 2) >> 12 << 8 |
                      iq1_m_word(block, 3) >> 12 << 12);
}

INGOT_SCALAR float iq1_m_value_at(const uint8_t *block, size_t i) {
    return iq1_value(f16_to_f32(iq1_m_d(block)), iq1_m_scale(block, i / 16), iq1_m_entry(block, i / 8),
                     iq1_m_shift(block, i / 8), i);
}

#endif
