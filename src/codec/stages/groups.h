/* What the scalar searches do first: load a block into each lane, measure its groups and weigh its values. */
#ifndef INGOT_CODEC_STAGES_GROUPS_H
#define INGOT_CODEC_STAGES_GROUPS_H

#include <ingot/codec.h>

#include "codec/stages/search_input.h"

enum {
    MOST_BLOCK_VALUES = 256,
    MOST_GROUPS = 16,
    MOST_GROUP_VALUES = 32,
    LONE_BATCH = 32, /* How many blocks of a single group are searched together. */
    /* The fits that a group keeps. Trials beyond this many compete for the places. */
    KEPT_FITS = 8,
};

typedef struct {
    size_t groups, group_values;
    /* Each group is a block of its own, and group g of lane k is block g * LANES + k. Several are searched together
     * only to give the CPU independent work. */
    bool lone;
} block_shape;

#define LONE_SHAPE \
    { LONE_BATCH / LANES, 32, true }

typedef struct {
    vf32 low, high, sum_squares;
} group_extent;

typedef struct {
    vf32 values[MOST_BLOCK_VALUES];
    group_extent groups[MOST_GROUPS];
    vf32 sum_squares;
} measured_block;

/* Eight values of group `g`, from `first` on. */
INLINE void load_group_lanes(search_input batch, block_shape shape, size_t g, size_t first, vf32 out[8]) {
    const size_t lane_stride = shape.lone ? shape.group_values : shape.groups * shape.group_values;
    load_eight_columns(input_from(batch, g * shape.group_values * (shape.lone ? LANES : 1) + first), lane_stride, out);
}

INLINE group_extent measure_group(search_input batch, block_shape shape, size_t g, vf32 *values) {
    vf32 low[2], high[2], squares[2] = {{0}, {0}}; /* Two chains hide the latency. */
    UNROLLED
    for (size_t i = 0; i < shape.group_values; i += 8) {
        vf32 x[8];
        load_group_lanes(batch, shape, g, i, x);
        UNROLLED
        for (size_t k = 0; k < 8; k++) {
            values[i + k] = x[k];
            low[k % 2] = i + k < 2 ? x[k] : f32_min(low[k % 2], x[k]);
            high[k % 2] = i + k < 2 ? x[k] : f32_max(high[k % 2], x[k]);
            squares[k % 2] = f32_fma(x[k], x[k], squares[k % 2]);
        }
    }
    return (group_extent){f32_min(low[0], low[1]), f32_max(high[0], high[1]), squares[0] + squares[1]};
}

INLINE void measure_block(search_input batch, block_shape shape, measured_block *block) {
    vf32 sum_squares = {0};
    for (size_t g = 0; g < shape.groups; g++) {
        block->groups[g] = measure_group(batch, shape, g, block->values + g * shape.group_values);
        sum_squares += block->groups[g].sum_squares;
    }
    block->sum_squares = sum_squares;
}

/* A bit for each block in which group `g` has a NaN or needs an F16 `scale` that overflows. The sum of squares is
 * what shows a NaN: minima and maxima can drop one. */
INLINE uint32_t refusals(const measured_block *block, block_shape shape, size_t g, vf32 scale) {
    const vi32 refused = (magnitude_bits(scale) >= (vi32)f32_all(F16_OVERFLOWS_AT)) |
                         (magnitude_bits(block->groups[g].sum_squares) >= F32_INFINITY_BITS);
    return lanes_set(refused) << (shape.lone ? g * LANES : 0);
}

/* Two to a lane: round(value * scale) + offset. */
INLINE void to_positions(const vf32 *values, size_t count, vf32 scale, vf32 offset, vi16 *positions) {
    UNROLLED
    for (size_t i = 0; i < count; i += 2) positions[i / 2] = to_fixed_pair(values + i, scale, offset);
}

/* Over the block that holds group `g`. */
INLINE vf32 mean_square(const measured_block *block, block_shape shape, size_t g) {
    return shape.lone ? block->groups[g].sum_squares * (1 / (float)shape.group_values)
                      : block->sum_squares * (1 / (float)(shape.groups * shape.group_values));
}

/* Within 4%, which is plenty for a weight, and far quicker than the real one: halves the exponent. */
INLINE vf32 rough_sqrt(vf32 a) { return (vf32)(((vu32)a >> 1) + 0x1FBB4F2E); }

/* weight = importance * sqrt(spread * the block's mean square + x^2), or the importance alone if `spread` is 0.
 * Gives those of group `g`, and returns the largest. */
INLINE vf32 weigh_exactly(const measured_block *block, const float *importance, block_shape shape, size_t g,
                          float spread, vf32 *weights) {
    const vf32 *values = block->values + g * shape.group_values;
    const vf32 base = f32_max(mean_square(block, shape, g) * spread, f32_all(0x1p-80F));
    vf32 largest[2] = {{0}, {0}};
    UNROLLED
    for (size_t i = 0; i < shape.group_values; i++) {
        if (i % 8 == 0) load_group_lanes(f32_input(importance), shape, g, i, weights + i);
        if (spread > 0) weights[i] *= rough_sqrt(f32_fma(values[i], values[i], base));
        largest[i % 2] = f32_max(largest[i % 2], weights[i]);
    }
    return f32_max(largest[0], largest[1]);
}

/* No weight is 0, so no value is ever ignored. */
INLINE void fix_weights(const vf32 *exact, size_t count, vf32 scale, vi16 *weights) {
    UNROLLED
    for (size_t i = 0; i < count; i += 2)
        weights[i / 2] = i16_max(to_fixed_pair(exact + i, scale, f32_all(0)), i16_all(1));
}

/* The same weights, scaled to run from 1 to `top`. Returns what `top` stands for. */
INLINE vf32 weigh_by_importance(const measured_block *block, const float *importance, block_shape shape, size_t g,
                                float spread, int top, vi16 *weights) {
    vf32 exact[MOST_GROUP_VALUES];
    const vf32 largest = weigh_exactly(block, importance, shape, g, spread, exact);
    fix_weights(exact, shape.group_values, (float)top / largest, weights);
    return largest;
}

/* Fetches group `g`'s share of the next batch, a part with each of the first trials. */
INLINE void prefetch_next_batch(search_input batch, block_shape shape, size_t trial, size_t g) {
    enum { PARTS = 4 };
    const size_t share = LANES * shape.group_values / PARTS;
    if (trial < PARTS) prefetch_input(batch, ((PARTS + trial) * shape.groups + g) * share, share);
}

/* The F16 for a block's scale, which is not negative: the nearest, except among subnormals, where rounding down would
 * clip the largest group noticeably. */
INLINE vf32 to_block_scale(vf32 ideal) {
    return f32_round_to_f16(f32_min(ideal + F16_LEAST / 2, f32_all(F16_LARGEST)));
}

/* A schedule lists the trials that a search makes. A format has one for each effort, without importance and with it.
 * docs/searches.md says where their numbers come from. */
enum { EFFORTS = INGOT_EFFORT_BEST + 1 };
enum { WITHOUT_IMPORTANCE, WITH_IMPORTANCE };

/* An array, as a pointer and a count. */
#define TABLE(array) (array), sizeof(array) / sizeof *(array)

/* `count` numbers, evenly spaced. */
typedef struct {
    float first, step;
    size_t count;
} sweep;

INLINE float sweep_at(const sweep *numbers, size_t i) { return numbers->first + numbers->step * (float)i; }

#endif
