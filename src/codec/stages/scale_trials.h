/* Fits value = step * level to a group, with no limit yet on what step can be stored.
 *
 * The group is mapped onto 16-bit "positions", its peak onto the last. A trial sends the peak to some level and rounds
 * the others to match. Two weighted sums over those levels give the best step for them, and the error of any other
 * step. Each lane is one block. */
#ifndef INGOT_CODEC_STAGES_SCALE_TRIALS_H
#define INGOT_CODEC_STAGES_SCALE_TRIALS_H

#include "codec/stages/heavy_values.h"

/* 32 products of a position and a 16-bit number add up within 31 bits. */
enum { PEAK_POSITION = 2047 };

/* A trial's least-squares step, in positions. At another step, the weighted sum of squared errors is
 * stiffness * (the difference)^2 - saving, plus a constant of the group. */
typedef struct {
    vf32 step, stiffness, saving;
} free_step;

typedef struct {
    vi16 *position, *weight;
    vi16 *weighted_position;                /* For formats that have a level_table. */
    vf32 position_size, positions_per_unit; /* With the sign of the peak. */
    vf32 weight_unit; /* What a weight of 1 stands for, comparable between the groups of a block. */
    free_step steps[KEPT_FITS];
    heavy_value heavy; /* In positions. Set only if the group has a bit in `heavy_groups`. */
} scaled_group;

typedef struct {
    vi16 positions[MOST_BLOCK_VALUES / 2], weights[MOST_BLOCK_VALUES / 2], weighted_positions[MOST_BLOCK_VALUES / 2];
    scaled_group groups[MOST_GROUPS];
    size_t steps;          /* How many each group has. */
    unsigned heavy_groups; /* A bit for each group that has a heavy value in any lane. */
} scaled_block;

typedef struct {
    vi32 level_squared, level_position; /* Weighted. */
} level_sums;

/* Levels that are not evenly spaced bring their own rounding. */
typedef struct {
    void (*prepare)(scaled_group *group);
    /* These round position * gain / 2^15, which is in units of 1 / `fineness` of a level. */
    vi16 (*round)(vi16 position, vi16 gain);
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

enum { PEAK_SWEEPS = 3 };

typedef struct {
    sweep peak_levels[PEAK_SWEEPS]; /* Where the trials send the peak. */
    /* Without importance, weight = x^2 + this * the block's mean square. ggml has 0, and a little more buys plain
     * accuracy at almost no weighted cost. */
    float weight_floor;
} scale_trials;

/* Weight * level fits 16 bits, and half a group's weights add up within 16. */
INLINE int top_weight(const scaled_format *format) {
    return format->table ? format->table->top_weight : INT16_MAX / format->reach;
}

/* weight = x^2 + floor, where `floor` is in squared positions. Positions count `zoom` times over, up to the peak's. */
INLINE void weigh_by_squares(const scaled_format *format, vf32 floor, vf32 zoom, scaled_group *group) {
    const int shift = top_weight(format) >= 2047 ? 3 : 2, top_square = (128 << shift) - 1;
    const vu16 least =
        (vu16)to_fixed_twice(f32_clamp(floor * zoom * zoom * (0x1p-15F * (float)(1 << shift)), 1, (float)top_square));
    const vu16 factor = (vu16)to_fixed_twice(zoom);
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        vi16 size = group->position[i];
        if (format->shape.lone) size = i16_min(i16_abs((vi16)((vu16)size * factor)), i16_all(PEAK_POSITION));
        group->weight[i] = (vi16)((vu16)i16_mul_round(size, (vi16)((vu16)size << shift)) + least);
    }
    group->weight_unit = group->position_size * group->position_size;
}

/* The peak of a lone group may stand so far out that the other weights would all round to nothing. It settles the step
 * whatever its weight, so the weights zoom in on the others. `squares` is the mean square, in positions. */
INLINE void weigh_plainly(const scaled_format *format, float floor_share, vf32 squares, scaled_group *group) {
    enum { DEVIATIONS_SHOWN = 12, MOST_ZOOM = INT16_MAX / PEAK_POSITION };
    vf32 zoom = f32_all(1);
    if (format->shape.lone) {
        squares =
            f32_max(squares - (float)(PEAK_POSITION * PEAK_POSITION) / (float)format->shape.group_values, f32_all(1));
        zoom = f32_round(f32_clamp((float)PEAK_POSITION / DEVIATIONS_SHOWN / rough_sqrt(squares), 1, MOST_ZOOM));
    }
    weigh_by_squares(format, floor_share * squares, zoom, group);
}

/* The floor is far below what any F16 scale resolves. */
INLINE vf32 group_peak(const group_extent *extent) {
    const vf32 high = f32_max(extent->high, f32_all(0x1p-40F));
    return f32_select(-extent->low > high, extent->low, high);
}

INLINE void weigh_scaled_group(const scaled_format *format, const measured_block *measured, const float *importance,
                               size_t g, scaled_block *block) {
    const int top = top_weight(format);
    scaled_group *group = &block->groups[g];
    group->weight_unit =
        weigh_by_importance(measured, importance, format->shape, g, format->spread, top, group->weight);
    const vi32 outweighed = lanes_outweighed(group->weight, format->shape.group_values, top);
    if (__builtin_expect(lanes_set(outweighed) != 0, 0)) {
        group->heavy = split_off_heaviest(measured, importance, format->shape, g, format->spread, top, outweighed,
                                          group->weight, &group->weight_unit);
        group->heavy.value *= group->positions_per_unit;
        block->heavy_groups |= 1U << g;
    }
}

/* Returns a bit for each block that has no finite encoding. */
INLINE uint32_t prepare_scaled(const scaled_format *format, const scale_trials *trials, search_input values,
                               const float *importance, scaled_block *block) {
    const block_shape shape = format->shape;
    measured_block measured;
    uint32_t refused = 0;
    block->heavy_groups = 0;
    measure_block(values, shape, &measured);
    for (size_t g = 0; g < shape.groups; g++) {
        const vf32 peak = group_peak(&measured.groups[g]);
        block->groups[g].position_size = peak * (1.0F / PEAK_POSITION);
        block->groups[g].positions_per_unit = (float)PEAK_POSITION / peak;
        refused |= refusals(&measured, shape, g, peak * (1 / (float)(format->reach * format->scale_reach)));
    }
    for (size_t g = 0; g < shape.groups; g++) {
        scaled_group *group = &block->groups[g];
        const size_t first = g * shape.group_values;
        group->position = block->positions + first / 2;
        group->weight = block->weights + first / 2;
        group->weighted_position = block->weighted_positions + first / 2;
        to_positions(measured.values + first, shape.group_values, group->positions_per_unit, f32_all(0),
                     group->position);
        if (importance) {
            weigh_scaled_group(format, &measured, importance, g, block);
        } else {
            const vf32 squares =
                mean_square(&measured, shape, g) * group->positions_per_unit * group->positions_per_unit;
            weigh_plainly(format, trials->weight_floor, squares, group);
        }
        if (format->table) format->table->prepare(group);
    }
    return refused;
}

/* `per_step` is levels per position. */
INLINE vi16 gain_of(const scaled_format *format, vf32 per_step) {
    return to_fixed_twice(
        f32_clamp(per_step * (format->table ? 0x1p15F * format->table->fineness : 0x1p15F), -0x1p14F, 0x1p14F));
}

INLINE vi16 round_to_levels(const scaled_format *format, vi16 position, vi16 gain) {
    if (format->table) return format->table->round(position, gain);
    return i16_min(i16_max(i16_mul_round(position, gain), i16_all((int16_t)-format->reach)),
                   i16_all((int16_t)(format->reach - 1)));
}

INLINE level_sums sum_levels(const scaled_format *format, const scaled_group *group, vi16 gain) {
    if (format->table) return format->table->sum(group, gain);
    level_sums sums = {{0}, {0}};
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        const vi16 level = round_to_levels(format, group->position[i], gain);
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

/* Adds a heavy value's excess weight to a fit, in a form that does not cancel however great the excess is. */
INLINE free_step add_heavy_value(const scaled_format *format, const heavy_value *heavy, vi16 gain, free_step fit) {
    const vf32 level = i32_to_f32((vi32)round_to_levels(format, to_fixed_twice(heavy->value), gain) >> 16);
    const vf32 miss = f32_fma(level, fit.step, -heavy->value);
    const vf32 stiffness = f32_fma(heavy->excess * level, level, fit.stiffness);
    const vf32 yield = heavy->excess * miss / stiffness;
    return (free_step){f32_fma(-yield, level, fit.step), stiffness, f32_fma(-yield * miss, fit.stiffness, fit.saving)};
}

/* The fit of group `g`, from the sums of a trial at `gain`. */
INLINE free_step fit_group(const scaled_format *format, const scaled_block *block, size_t g, vi16 gain,
                           level_sums sums) {
    const free_step fit = fit_step(format, sums);
    if (__builtin_expect(!(block->heavy_groups >> g & 1), 1)) return fit;
    return add_heavy_value(format, &block->groups[g].heavy, gain, fit);
}

INLINE void keep_better_step(free_step *best, free_step other) {
    const vi32 better = other.saving > best->saving;
    *best = (free_step){f32_select(better, other.step, best->step),
                        f32_select(better, other.stiffness, best->stiffness), f32_max(other.saving, best->saving)};
}

INLINE free_step best_step(const scaled_group *group, size_t steps) {
    free_step best = group->steps[0];
    for (size_t k = 1; k < steps; k++) keep_better_step(&best, group->steps[k]);
    return best;
}

/* Trial number `t`. Each stage runs over all groups before the next starts, so that the CPU can overlap them. */
INLINE void run_scale_trial(const scaled_format *format, size_t t, float peak_level, search_input values,
                            scaled_block *block) {
    const vi16 gain = gain_of(format, f32_all(peak_level * (1.0F / PEAK_POSITION)));
    level_sums sums[MOST_GROUPS];
    for (size_t g = 0; g < format->shape.groups; g++) {
        prefetch_next_batch(values, format->shape, t, g);
        sums[g] = sum_levels(format, &block->groups[g], gain);
    }
    for (size_t g = 0; g < format->shape.groups; g++) {
        free_step *kept = &block->groups[g].steps[t % KEPT_FITS];
        const free_step fit = fit_group(format, block, g, gain, sums[g]);
        if (t < KEPT_FITS) {
            *kept = fit;
        } else {
            keep_better_step(kept, fit);
        }
    }
}

INLINE void run_scale_trials(const scaled_format *format, const scale_trials *trials, search_input values,
                             scaled_block *block) {
    size_t t = 0;
    for (size_t s = 0; s < PEAK_SWEEPS; s++) {
        const sweep *levels = &trials->peak_levels[s];
        for (size_t i = 0; i < levels->count; i++) run_scale_trial(format, t++, sweep_at(levels, i), values, block);
    }
    block->steps = t < KEPT_FITS ? t : KEPT_FITS;
}

/* The best F16 step for each of LONE_BATCH blocks. Returns a bit for each that it refuses. */
INLINE uint32_t search_lone_steps(const scaled_format *format, const scale_trials *trials, search_input values,
                                  const float *importance, float steps[LONE_BATCH]) {
    scaled_block block;
    const uint32_t refused = prepare_scaled(format, trials, values, importance, &block);
    run_scale_trials(format, trials, values, &block);
    for (size_t g = 0; g < format->shape.groups; g++) {
        const scaled_group *group = &block.groups[g];
        vf32 best = {0}, least_error = f32_all(__builtin_inff());
        for (size_t k = 0; k < block.steps; k++) {
            const free_step *fit = &group->steps[k];
            const vf32 step = f32_round_to_f16(f32_clamp(fit->step * group->position_size, -F16_LARGEST, F16_LARGEST));
            const vf32 miss = f32_fma(step, group->positions_per_unit, -fit->step);
            const vf32 error = f32_fma(fit->stiffness * miss, miss, -fit->saving);
            best = f32_select(error < least_error, step, best);
            least_error = f32_min(error, least_error);
        }
        store_f32(steps + g * LANES, best);
    }
    return refused;
}

#endif
