/* The IQ2 formats have grids of 256, 512 and 1024 entries, whose levels are 8, 25 and 43.
 *   value = sign * d * (2 * scale + 1) / 8 * level
 *
 * IQ2_XXS, 66 bytes:  | d: f16 | for each 32 values: four entries, and a u32 of 4 x 7 signs and a 4-bit scale |
 * IQ2_XS, 74 bytes:   | d: f16 | 32 u16 of a 9-bit entry and 7 signs | 16 4-bit scales |
 * IQ2_S, 82 bytes:    | d: f16 | low bytes of 32 entries | 32 bytes of signs | top 2 bits of each entry |
 *                     | 16 4-bit scales | */
#ifndef INGOT_CODEC_SCALAR_IQ2_H
#define INGOT_CODEC_SCALAR_IQ2_H

#include "codec/scalar/grid.h"

enum { IQ2_XXS_BYTES = 66, IQ2_XXS_ENTRIES_AT = 2, IQ2_XXS_WORDS_AT = 6, IQ2_XXS_RECORD_BYTES = 8 };
enum { IQ2_XS_BYTES = 74, IQ2_XS_WORDS_AT = 2, IQ2_XS_SCALES_AT = 66 };
enum { IQ2_S_BYTES = 82, IQ2_S_ENTRIES_AT = 2, IQ2_S_SIGNS_AT = 34, IQ2_S_TOP_BITS_AT = 66, IQ2_S_SCALES_AT = 74 };

#define IQ2_UNIT 0.125F

INGOT_SCALAR float iq2_value(const uint8_t *block, int scale, uint16_t entry, int signs, size_t i) {
    return signed_level(grid_step(f16_at(block), scale, IQ2_UNIT), iq2_level(entry, i % 8), signs, i);
}

INGOT_SCALAR uint32_t iq2_xxs_word(const uint8_t *block, size_t group) {
    return u32_at(block + IQ2_XXS_WORDS_AT + IQ2_XXS_RECORD_BYTES * group);
}
INGOT_SCALAR int iq2_xxs_entry(const uint8_t *block, size_t run) {
    return block[IQ2_XXS_ENTRIES_AT + IQ2_XXS_RECORD_BYTES * (run / 4) + run % 4];
}
INGOT_SCALAR int iq2_xxs_signs(const uint8_t *block, size_t run) {
    return bits_at(iq2_xxs_word(block, run / 4), 7 * (run % 4), 7);
}
INGOT_SCALAR int iq2_xxs_scale(const uint8_t *block, size_t group) {
    return bits_at(iq2_xxs_word(block, group), 28, 4);
}

INGOT_SCALAR float iq2_xxs_value_at(const uint8_t *block, size_t i) {
    return iq2_value(block, iq2_xxs_scale(block, i / 32), iq2_xxs_entries[iq2_xxs_entry(block, i / 8)],
                     with_even_signs(iq2_xxs_signs(block, i / 8)), i);
}

INGOT_SCALAR int iq2_xs_entry(const uint8_t *block, size_t run) {
    return bits_at(u16_at(block + IQ2_XS_WORDS_AT + 2 * run), 0, 9);
}
INGOT_SCALAR int iq2_xs_signs(const uint8_t *block, size_t run) {
    return bits_at(u16_at(block + IQ2_XS_WORDS_AT + 2 * run), 9, 7);
}
INGOT_SCALAR int iq2_xs_scale(const uint8_t *block, size_t group) {
    return bits_at(block[IQ2_XS_SCALES_AT + group / 2], 4 * (group % 2), 4);
}

INGOT_SCALAR float iq2_xs_value_at(const uint8_t *block, size_t i) {
    return iq2_value(block, iq2_xs_scale(block, i / 16), iq2_xs_entries[iq2_xs_entry(block, i / 8)],
                     with_even_signs(iq2_xs_signs(block, i / 8)), i);
}

INGOT_SCALAR int iq2_s_entry(const uint8_t *block, size_t run) {
    return block[IQ2_S_ENTRIES_AT + run] | bits_at(block[IQ2_S_TOP_BITS_AT + run / 4], 2 * (run % 4), 2) << 8;
}
INGOT_SCALAR int iq2_s_signs(const uint8_t *block, size_t run) { return block[IQ2_S_SIGNS_AT + run]; }
INGOT_SCALAR int iq2_s_scale(const uint8_t *block, size_t group) {
    return bits_at(block[IQ2_S_SCALES_AT + group / 2], 4 * (group % 2), 4);
}

INGOT_SCALAR float iq2_s_value_at(const uint8_t *block, size_t i) {
    return iq2_value(block, iq2_s_scale(block, i / 16), iq2_s_entries[iq2_s_entry(block, i / 8)],
                     iq2_s_signs(block, i / 8), i);
}

#endif
