/* The rule that the Q8 and ternary formats share: the scale maps a block's largest magnitude to the top level, and
 * each value takes the nearest level, with halves away from zero. */
#ifndef INGOT_CODEC_STAGES_SYMMETRIC_H
#define INGOT_CODEC_STAGES_SYMMETRIC_H

#include "codec/stages/codes.h"
#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum { MOST_BLOCKS = 32 };

typedef struct {
    float exact[MOST_BLOCKS], inverse[MOST_BLOCKS]; /* Levels come from the scale before it is rounded. */
    uint16_t stored[MOST_BLOCKS];
} symmetric_scales;

/* `blocks` is a multiple of LANES. Returns a bit for each block whose stored scale is not finite. */
INLINE uint32_t find_symmetric_scales(const float *values, size_t block_values, size_t blocks, float top_level,
                                      symmetric_scales *scales) {
    uint32_t refused = 0;
    for (size_t b = 0; b < blocks; b += LANES) {
        const vf32 scale = largest_magnitudes(values + b * block_values, block_values) / top_level;
        refused |= lanes_beyond_f16(scale) << b;
        store_f32(scales->exact + b, scale);
        store_f32(scales->inverse + b, f32_inverse(scale));
        store_f16_narrowed(scales->stored + b, scale);
    }
    return refused;
}

typedef struct {
    const float *values, *inverse_scales;
    size_t block_values;
} scaled_blocks;

/* A half has an even last bit, so setting that bit moves it outward and carries no other value across a half. */
INLINE vi32 nearest_level_at(const void *context, size_t i) {
    const scaled_blocks *blocks = context;
    const vf32 scaled = load_f32(blocks->values + i) * blocks->inverse_scales[i / blocks->block_values];
    return f32_to_nearest_i32((vf32)((vi32)scaled | 1));
}

/* The signed levels of `count` values, a multiple of 64, that start at a block. */
INLINE void make_symmetric_levels(u8x16 *levels, size_t count, scaled_blocks blocks) {
    make_codes(levels, count, INT8_MIN, INT8_MAX, nearest_level_at, &blocks);
}

#endif
