/* What the IQ1, IQ2 and IQ3 formats share. A block has 256 values in runs of 8. A run is one entry of a grid (two in
 * IQ3) and has signs or a shift. A group of 16 or 32 values has a scale, which stands for an odd multiple of d. */
#ifndef INGOT_CODEC_SCALAR_GRID_H
#define INGOT_CODEC_SCALAR_GRID_H

#include "codec/scalar/grid_entries.h"

enum { GRID_BLOCK_VALUES = 256, GRID_RUN_VALUES = 8, GRID_RUNS = 32 };

/* The level of element k of an entry. IQ1's are in eighths. */
INGOT_SCALAR int iq1_level(uint16_t entry, size_t k) { return 8 * bits_at(entry, 2 * k, 2) - 8; }

INGOT_SCALAR int iq2_level(uint16_t entry, size_t k) {
    const int digit = bits_at(entry, 2 * k, 2);
    return digit == 2 ? 43 : 17 * digit + 8;
}

INGOT_SCALAR int iq3_xxs_level(uint16_t entry, size_t k) {
    const int digit = bits_at(entry, 3 * k, 3);
    return digit == 7 ? 62 : 8 * digit + 4;
}

INGOT_SCALAR int iq3_s_level(uint16_t entry, size_t k) { return 2 * bits_at(entry, 3 * k, 3) + 1; }

/* Adds the eighth sign, which makes the number of negative values even. */
INGOT_SCALAR int with_even_signs(int seven) {
    const int parity = bits_at(0x6996, (size_t)((seven ^ seven >> 4) & 15), 1); /* Bit n is the parity of n. */
    return seven | parity << 7;
}

/* What a level of 1 stands for in a group. */
INGOT_SCALAR float grid_step(float d, int scale, float unit) { return (d * (float)(2 * scale + 1)) * unit; }

/* Value `i` of a block, given the signs of its run. */
INGOT_SCALAR float signed_level(float step, int level, int signs, size_t i) {
    const float value = step * (float)level;
    return bits_at((uint32_t)signs, i % GRID_RUN_VALUES, 1) ? -value : value;
}

#endif
