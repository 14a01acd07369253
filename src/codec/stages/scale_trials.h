/* Fits value = step * level to a group, with no limit yet on what step can be stored.
 *
 * The group is mapped onto 16-bit "positions", its peak onto the last. A trial sends the peak to some level and rounds
 * the others to match. Two weighted sums over those levels give the best step for them, and the error of any other
 * step. Each lane is one block. */
#ifndef INGOT_CODEC_STAGES_SCALE_TRIALS_H
#define INGOT_CODEC_STAGES_SCALE_TRIALS_H

#include "codec/stages/groups.h"

/* 32 products of a position and a 16-bit number add up within 31 bits. */
enum { PEAK_POSITION = 2047 };

/* A trial's least-squares step, in positions. At another step, the weighted sum of squared errors is
 * stiffness * (the difference)^2 - gain, plus a constant of the group. */
typedef struct {
    vf32 step, stiffness, gain;
} free_step;

typedef struct {
    vi16 *position, *weight;
    vi16 *weighted_position; /* For formats that have a `prepare_levels`. */
    vf32 position_size;      /* It has the sign of the peak. */
    vf32 weight_unit;        /* What a weight of 1 stands for, comparable between the groups of a block. */
    free_step steps[KEPT_FITS];
} scaled_group;

typedef struct {
    vi16 positions[MOST_BLOCK_VALUES / 2], weights[MOST_BLOCK_VALUES / 2], weighted_positions[MOST_BLOCK_VALUES / 2];
    scaled_group groups[MOST_GROUPS];
    size_t steps; /* How many each group has. */
} scaled_block;

typedef struct {
    vi32 level_squared, level_position; /* Weighted. */
} level_sums;

/* Levels that are not evenly spaced bring their own rounding. */
typedef struct {
    void (*prepare)(scaled_group *group);
    /* Rounds position * gain / 2^15, which is in units of 1 / `fineness` of a level. */
    level_sums (*sum)(const scaled_group *group, vi16 gain);
    float fineness;
    int top_weight;
    float position_unit; /* What 1 stands for in `level_position`. */
} level_table;

typedef struct {
    block_shape shape;
    int reach;                /* The lowest level is -reach. Evenly spaced levels end at reach - 1. */
    int scale_reach;          /* Likewise for stored scales. 1 for lone groups, whose step is an F16. */
    float spread;             /* See weigh_by_importance(). */
    const level_table *table; /* NULL for evenly spaced levels. */
} scaled_format;

typedef struct {
    sweep peak_levels[2]; /* Where the trials send the peak. */
    /* Without importance, weight = (x / peak)^2 + this. ggml has 0, and a little more buys plain accuracy at almost no
     * weighted cost. At most 1. */
    float weight_floor;
} scale_trials;

INLINE void weigh_by_squares(const scaled_format *format, float floor, scaled_group *group) {
    const vu16 least = (vu16)i16_all((int16_t)(floor * 511));
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        group->weight[i] =
            (vi16)((vu16)i16_mul_round(group->position[i], (vi16)((vu16)group->position[i] << 2)) + least);
    }
    group->weight_unit = group->position_size * group->position_size;
}

/* Returns a bit for each block that has no finite encoding. */
INLINE uint32_t prepare_scaled(const scaled_format *format, const scale_trials *trials, const float *values,
                               const float *importance, scaled_block *block) {
    const block_shape shape = format->shape;
    const int top_weight = format->table ? format->table->top_weight : INT16_MAX / format->reach;
    measured_block measured;
    measure_block(values, shape, &measured);
    uint32_t refused = 0;
    for (size_t g = 0; g < shape.groups; g++) {
        const group_extent *extent = &measured.groups[g];
        const size_t first = g * shape.group_values;
        /* The floor is far below what any F16 scale resolves. */
        const vf32 high = f32_max(extent->high, f32_all(0x1p-40F));
        const vf32 peak = f32_select(-extent->low > high, extent->low, high), scale = (float)PEAK_POSITION / peak;
        scaled_group *group = &block->groups[g];
        group->position = block->positions + first / 2;
        group->weight = block->weights + first / 2;
        group->weighted_position = block->weighted_positions + first / 2;
        group->position_size = peak * (1.0F / PEAK_POSITION);
        UNROLLED
        for (size_t i = 0; i < shape.group_values; i += 2) {
            block->positions[(first + i) / 2] = to_fixed_pair(measured.values + first + i, scale, f32_all(0));
        }
        if (importance) {
            group->weight_unit =
                weigh_by_importance(&measured, importance, shape, g, format->spread, top_weight, group->weight);
        } else {
            weigh_by_squares(format, trials->weight_floor, group);
        }
        if (format->table) format->table->prepare(group);
        refused |= refusals(&measured, shape, g, peak / (float)(format->reach * format->scale_reach));
    }
    return refused;
}

/* `per_step` is levels per position. */
INLINE vi16 gain_of(const scaled_format *format, vf32 per_step) {
    return to_fixed_twice(
        f32_clamp(per_step * (format->table ? 0x1p15F * format->table->fineness : 0x1p15F), -0x1p14F, 0x1p14F));
}

INLINE level_sums sum_levels(const scaled_format *format, const scaled_group *group, vi16 gain) {
    if (format->table) return format->table->sum(group, gain);
    const vi16 lowest = i16_all((int16_t)-format->reach), highest = i16_all((int16_t)(format->reach - 1));
    level_sums sums = {{0}, {0}};
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        const vi16 level = i16_min(i16_max(i16_mul_round(group->position[i], gain), lowest), highest);
        const vi16 weighted = (vi16)((vu16)level * (vu16)group->weight[i]);
        sums.level_squared = i16_dot(sums.level_squared, weighted, level);
        sums.level_position = i16_dot(sums.level_position, weighted, group->position[i]);
    }
    return sums;
}

INLINE free_step fit_step(const scaled_format *format, level_sums sums) {
    const vf32 stiffness = f32_max(i32_to_f32(sums.level_squared), f32_all(1));
    const vf32 pull = i32_to_f32(sums.level_position) * (format->table ? format->table->position_unit : 1);
    const vf32 step = pull / stiffness;
    return (free_step){step, stiffness, step * pull};
}

INLINE void keep_better_step(free_step *best, free_step other) {
    const vi32 better = other.gain > best->gain;
    *best = (free_step){f32_select(better, other.step, best->step),
                        f32_select(better, other.stiffness, best->stiffness), f32_max(other.gain, best->gain)};
}

INLINE free_step best_step(const scaled_group *group, size_t steps) {
    free_step best = group->steps[0];
    for (size_t k = 1; k < steps; k++) keep_better_step(&best, group->steps[k]);
    return best;
}

INLINE void run_scale_trials(const scaled_format *format, const scale_trials *trials, const float *values,
                             scaled_block *block) {
    const size_t first_count = trials->peak_levels[0].count, count = first_count + trials->peak_levels[1].count;
    for (size_t t = 0; t < count; t++) {
        const float level =
            t < first_count ? sweep_at(&trials->peak_levels[0], t) : sweep_at(&trials->peak_levels[1], t - first_count);
        const vi16 gain = gain_of(format, f32_all(level * (1.0F / PEAK_POSITION)));
        level_sums sums[MOST_GROUPS];
        for (size_t g = 0; g < format->shape.groups; g++) {
            prefetch_next_batch(values, format->shape, t, g);
            sums[g] = sum_levels(format, &block->groups[g], gain);
        }
        for (size_t g = 0; g < format->shape.groups; g++) {
            if (t < KEPT_FITS) {
                block->groups[g].steps[t] = fit_step(format, sums[g]);
            } else {
                keep_better_step(&block->groups[g].steps[t % KEPT_FITS], fit_step(format, sums[g]));
            }
        }
    }
    block->steps = count < KEPT_FITS ? count : KEPT_FITS;
}

/* The best F16 step for each of LONE_BATCH blocks. Returns a bit for each that it refuses. */
INLINE uint32_t search_lone_steps(const scaled_format *format, const scale_trials *trials, const float *values,
                                  const float *importance, float steps[LONE_BATCH]) {
    scaled_block block;
    const uint32_t refused = prepare_scaled(format, trials, values, importance, &block);
    run_scale_trials(format, trials, values, &block);
    for (size_t g = 0; g < format->shape.groups; g++) {
        const scaled_group *group = &block.groups[g];
        vf32 best = {0}, least_error = {0};
        for (size_t k = 0; k < block.steps; k++) {
            const free_step *fit = &group->steps[k];
            const vf32 step = f32_round_to_f16(f32_clamp(fit->step * group->position_size, -F16_LARGEST, F16_LARGEST));
            const vf32 miss = f32_fma(step, 1.0F / group->position_size, -fit->step);
            const vf32 error = f32_fma(fit->stiffness * miss, miss, -fit->gain);
            best = f32_select(error < least_error, step, best);
            least_error = f32_min(error, least_error);
        }
        store_f32(steps + g * LANES, best);
    }
    return refused;
}

#endif
