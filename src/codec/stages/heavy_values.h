/* Real models have columns that are millions of times as important as their neighbours, and their quality hangs on
 * those. Integer weights cannot say so much, so the heaviest value of such a group is carried apart, in floats. */
#ifndef INGOT_CODEC_STAGES_HEAVY_VALUES_H
#define INGOT_CODEC_STAGES_HEAVY_VALUES_H

#include "codec/stages/groups.h"

typedef struct {
    vf32 value;
    vf32 excess; /* The weight that it has beyond its integer one. 0 in lanes that have no such value. */
} heavy_value;

/* The lanes in which all weights but the top one have sunk to a few units. Half the weights add up within 16 bits. */
INLINE vi32 lanes_outweighed(const vi16 *weights, size_t count, int top) {
    enum { FEW = 4 };
    vu16 sums = {0};
    UNROLLED
    for (size_t i = 0; i < count / 2; i++) sums += (vu16)weights[i];
    return (vi32)(((vu32)sums & 0xFFFF) + ((vu32)sums >> 16)) < top + FEW * (int)count;
}

/* In `lanes`, weighs group `g` again with the second largest weight as `top`, and updates `unit` to match. */
INLINE heavy_value split_off_heaviest(const measured_block *block, const float *importance, block_shape shape, size_t g,
                                      float spread, int top, vi32 lanes, vi16 *weights, vf32 *unit) {
    vf32 exact[MOST_GROUP_VALUES], value = {0};
    const vf32 largest = weigh_exactly(block, importance, shape, g, spread, exact);
    vf32 second = largest * 0x1p-24F;
    for (size_t i = 0; i < shape.group_values; i++) {
        value = f32_select(exact[i] == largest, block->values[g * shape.group_values + i], value);
        second = f32_max(f32_or_zero(exact[i] < largest, exact[i]), second);
    }
    *unit = f32_select(lanes, second, largest);
    for (size_t i = 0; i < shape.group_values; i++) exact[i] = f32_min(exact[i], *unit);
    fix_weights(exact, shape.group_values, (float)top / *unit, weights);
    return (heavy_value){value, (largest / *unit - 1.0F) * (float)top};
}

#endif
