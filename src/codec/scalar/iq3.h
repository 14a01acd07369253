/* An entry of the IQ3 grids covers 4 values. IQ3_XXS has 256 entries, with levels 4, 12, ..., 52 and 62, in quarters.
 * IQ3_S has 512, with levels 1, 3, ..., 15.
 *   value = sign * d * (2 * scale + 1) * level
 *
 * IQ3_XXS, 98 bytes:  | d: f16 | 64 entries | for each 32 values, a u32 of 4 x 7 signs and a 4-bit scale |
 * IQ3_S, 110 bytes:   | d: f16 | low bytes of 64 entries | top bit of each | 32 bytes of signs | 8 4-bit scales | */
#ifndef INGOT_CODEC_SCALAR_IQ3_H
#define INGOT_CODEC_SCALAR_IQ3_H

#include "codec/scalar/grid.h"

enum { IQ3_ENTRIES_AT = 2, IQ3_ENTRY_VALUES = 4 };
enum { IQ3_XXS_BYTES = 98, IQ3_XXS_WORDS_AT = 66 };
enum { IQ3_S_BYTES = 110, IQ3_S_TOP_BITS_AT = 66, IQ3_S_SIGNS_AT = 74, IQ3_S_SCALES_AT = 106 };

#define IQ3_XXS_UNIT 0.25F
#define IQ3_S_UNIT 1.0F

INGOT_SCALAR uint32_t iq3_xxs_word(const uint8_t *block, size_t group) {
    return u32_at(block + IQ3_XXS_WORDS_AT + 4 * group);
}
INGOT_SCALAR int iq3_xxs_entry(const uint8_t *block, size_t k) { return block[IQ3_ENTRIES_AT + k]; }
INGOT_SCALAR int iq3_xxs_signs(const uint8_t *block, size_t run) {
    return bits_at(iq3_xxs_word(block, run / 4), 7 * (run % 4), 7);
}
INGOT_SCALAR int iq3_xxs_scale(const uint8_t *block, size_t group) {
    return bits_at(iq3_xxs_word(block, group), 28, 4);
}

INGOT_SCALAR float iq3_xxs_value_at(const uint8_t *block, size_t i) {
    return signed_level(grid_step(f16_at(block), iq3_xxs_scale(block, i / 32), IQ3_XXS_UNIT),
                        iq3_xxs_level(iq3_xxs_entries[iq3_xxs_entry(block, i / 4)], i % 4),
                        with_even_signs(iq3_xxs_signs(block, i / 8)), i);
}

INGOT_SCALAR int iq3_s_entry(const uint8_t *block, size_t k) {
    return block[IQ3_ENTRIES_AT + k] | bits_at(block[IQ3_S_TOP_BITS_AT + k / 8], k % 8, 1) << 8;
}
INGOT_SCALAR int iq3_s_signs(const uint8_t *block, size_t run) { return block[IQ3_S_SIGNS_AT + run]; }
INGOT_SCALAR int iq3_s_scale(const uint8_t *block, size_t group) {
    return bits_at(block[IQ3_S_SCALES_AT + group / 2], 4 * (group % 2), 4);
}

INGOT_SCALAR float iq3_s_value_at(const uint8_t *block, size_t i) {
    return signed_level(grid_step(f16_at(block), iq3_s_scale(block, i / 32), IQ3_S_UNIT),
                        iq3_s_level(iq3_s_entries[iq3_s_entry(block, i / 4)], i % 4), iq3_s_signs(block, i / 8), i);
}

#endif
