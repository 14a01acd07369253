/* Fits value = step * code - offset to a group, with no limit yet on what step and offset can be stored.
 *
 * The group is mapped onto 16-bit "positions". A trial rounds those to codes, and three weighted sums over the codes
 * give, in closed form, the best line through them and the error of any other line. Each lane is one block. */
#ifndef INGOT_CODEC_STAGES_AFFINE_TRIALS_H
#define INGOT_CODEC_STAGES_AFFINE_TRIALS_H

#include "codec/stages/groups.h"

enum { LAST_POSITION = 1920 }; /* A group's range runs from position 0 to here. */

typedef struct {
    block_shape shape;
    int top_code;
    int top_scale;   /* Of offsets too. 1 for lone groups, whose step and offset are F16 and of either sign. */
    float spread;    /* See weigh_by_importance(). */
    float rms_share; /* Without importance, weight = |x| + this * the group's root mean square. */
} affine_format;

/* Which roundings are worth trying depends on where zero, and so the bulk of a group, lies in its range. */
enum { ZERO_CENTRAL, ZERO_LOW, ZERO_HIGH, ZERO_AT_START, GROUP_KINDS };

/* Proposes code = round((position - start) * gain / 2^15), by kind of group. */
typedef struct {
    int32_t start[GROUP_KINDS], gain[GROUP_KINDS];
} affine_trial;

enum { MARGIN_GRIDS = 2 };

typedef struct {
    const affine_trial *table;
    size_t count;
    /* Allowed without importance, if every trial keeps positions -1 to LAST_POSITION + 1 within the codes. */
    bool unclamped;
    /* After the table come grids: each of a sweep's margins, in levels, below the group with each above it. A negative
     * margin clips. */
    sweep margins[MARGIN_GRIDS];
} affine_trials;

/* Weighted means over a group, for one set of codes. */
typedef struct {
    vf32 code, code_variance, covariance; /* The covariance is of code and position. */
} code_moments;

/* A trial's least-squares line. Lengths are in positions. */
typedef struct {
    code_moments moments;
    vf32 step;
} free_line;

typedef struct {
    vi16 *position, *weight;
    vf32 positions_per_unit, position_size, zero_position;
    vf32 weight_unit; /* What a weight of 1 stands for, comparable between the groups of a block. */
    vf32 total_weight, per_weight;
    vf32 mean_position, mean_value; /* Weighted. The second is measured from zero, in positions. */
    vi32 kind;
    free_line lines[KEPT_FITS];
} affine_group;

typedef struct {
    vi16 positions[MOST_BLOCK_VALUES / 2], weights[MOST_BLOCK_VALUES / 2];
    affine_group groups[MOST_GROUPS];
    size_t lines; /* How many each group has. */
} affine_block;

/* Offsets that are only subtracted need a range that starts at zero or below. */
INLINE vf32 range_start(const affine_format *format, const group_extent *extent) {
    return format->shape.lone ? extent->low : f32_min(extent->low, f32_all(0));
}

/* Says how the group's values map onto positions. */
INLINE void frame_group(const affine_format *format, const group_extent *extent, affine_group *group) {
    const vf32 low = range_start(format, extent);
    /* The floors keep positions within range for constant groups, and for values far below what F16 scales resolve. */
    const vf32 range = f32_max(extent->high - low, f32_max(f32_abs(low) * 0x1p-8F, f32_all(0x1p-40F)));
    const vf32 positions_per_unit = (float)LAST_POSITION / range, zero = f32_round(-low * positions_per_unit);
    group->positions_per_unit = positions_per_unit;
    group->position_size = range * (1.0F / LAST_POSITION);
    group->zero_position = zero;
    group->kind = ((zero < LAST_POSITION * 0.25F) & ZERO_LOW) | ((zero > LAST_POSITION * 0.75F) & ZERO_HIGH) |
                  ((zero < 16.0F) & ZERO_AT_START);
}

/* weight = |x| + base, in so few bits that a lane's weight * code add up within 16. */
INLINE void weigh_by_magnitude(const affine_format *format, const group_extent *extent, vf32 base,
                               affine_group *group) {
    const int shift = format->top_code > 15 ? 6 : format->top_code > 3 ? 5 : 2;
    const vf32 last = f32_all(LAST_POSITION);
    /* Zero lies past the last position if all values are negative. Weights are then nearly equal in any case. */
    const vu16 zero = (vu16)to_fixed_twice(f32_min(group->zero_position, last));
    const vu16 least =
        (vu16)to_fixed_twice(f32_min(base * group->positions_per_unit, last) + (float)(1 << (shift - 1)));
    const vi16 *position = group->position;
    vi16 *weight = group->weight;
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        weight[i] = (vi16)(((vu16)i16_abs((vi16)((vu16)position[i] - zero)) + least) >> shift);
    }
    group->weight_unit = f32_max(extent->high, f32_all(0)) - f32_min(extent->low, f32_all(0));
}

INLINE void sum_weights(const affine_format *format, affine_group *group) {
    vu16 weight_sums = {0};
    vi32 position_sum = {0};
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        weight_sums += (vu16)group->weight[i];
        position_sum = i16_dot(position_sum, group->weight[i], group->position[i]);
    }
    group->total_weight = f32_max(i32_to_f32(i16_dot(i32_all(0), (vi16)weight_sums, i16_all(1))), f32_all(1));
    group->per_weight = 1.0F / group->total_weight;
    group->mean_position = i32_to_f32(position_sum) * group->per_weight;
    group->mean_value = group->mean_position - group->zero_position;
}

/* Weight * code fits 16 bits, and so 32 of weight * code * position add up within 31. Half a group's weights add up
 * within 16. */
INLINE int top_affine_weight(const affine_format *format) {
    const int pairs = (int)format->shape.group_values / 2;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no format has empty groups. */
    return INT16_MAX / (format->top_code > pairs ? format->top_code : pairs);
}

/* Returns a bit for each block that has no finite encoding. */
INLINE uint32_t prepare_affine(const affine_format *format, search_input values, const float *importance,
                               affine_block *block) {
    const block_shape shape = format->shape;
    measured_block measured;
    vf32 rms[MOST_GROUPS];
    uint32_t refused = 0;
    measure_block(values, shape, &measured);
    for (size_t g = 0; g < shape.groups; g++) {
        const group_extent *extent = &measured.groups[g];
        const vf32 low = range_start(format, extent), step = (extent->high - low) * (1 / (float)format->top_code);
        refused |= refusals(&measured, shape, g, f32_max(step, f32_abs(low)) * (1 / (float)format->top_scale));
        frame_group(format, extent, &block->groups[g]);
        rms[g] = f32_sqrt(extent->sum_squares * (1 / (float)shape.group_values));
    }
    for (size_t g = 0; g < shape.groups; g++) {
        affine_group *group = &block->groups[g];
        const size_t first = g * shape.group_values;
        group->position = block->positions + first / 2;
        group->weight = block->weights + first / 2;
        to_positions(measured.values + first, shape.group_values, group->positions_per_unit, group->zero_position,
                     group->position);
        if (importance) {
            group->weight_unit = weigh_by_importance(&measured, importance, shape, g, format->spread,
                                                     top_affine_weight(format), group->weight);
            sum_weights(format, group);
        } else {
            weigh_by_magnitude(format, &measured.groups[g], rms[g] * format->rms_share, group);
            sum_weights(format, group);
        }
    }
    return refused;
}

typedef struct {
    vi32 code, code_squared, code_position;
} code_sums;

INLINE code_sums sum_codes(const affine_format *format, const affine_group *group, vi16 start, vi16 gain,
                           bool unclamped) {
    code_sums sums = {{0}, {0}, {0}};
    vu16 narrow_code_sum = {0};
    UNROLLED
    for (size_t i = 0; i < format->shape.group_values / 2; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): prepare_affine() sets every group. */
        vi16 code = i16_mul_round((vi16)((vu16)group->position[i] - (vu16)start), gain);
        if (!unclamped) code = i16_min(i16_max(code, i16_all(0)), i16_all((int16_t)format->top_code));
        const vi16 weighted = (vi16)((vu16)code * (vu16)group->weight[i]);
        if (unclamped) {
            narrow_code_sum += (vu16)weighted;
        } else {
            sums.code = i16_dot(sums.code, weighted, i16_all(1));
        }
        sums.code_squared = i16_dot(sums.code_squared, weighted, code);
        sums.code_position = i16_dot(sums.code_position, weighted, group->position[i]);
    }
    if (unclamped) sums.code = i16_dot(sums.code, (vi16)narrow_code_sum, i16_all(1));
    return sums;
}

INLINE free_line fit_line(const affine_format *format, const affine_group *group, const code_sums *sums) {
    const vf32 mean_code = i32_to_f32(sums->code) * group->per_weight;
    const vf32 mean_square = i32_to_f32(sums->code_squared) * group->per_weight;
    const vf32 variance = f32_fma(-mean_code, mean_code, mean_square);
    const vf32 covariance =
        f32_fma(-mean_code, group->mean_position, i32_to_f32(sums->code_position) * group->per_weight);
    /* The small terms give a group whose codes are all equal the step of one level. */
    const vf32 rise = covariance + LAST_POSITION * 0x1p-10F / (float)format->top_code, run = variance + 0x1p-10F;
    /* A line that would need a negative offset goes through zero instead. */
    const vi32 through_zero = format->shape.lone ? i32_all(0) : rise * mean_code < group->mean_value * run;
    const vf32 step = f32_select(through_zero, f32_fma(group->mean_value, mean_code, covariance), rise) /
                      f32_select(through_zero, mean_square, run);
    return (free_line){{mean_code, variance, covariance}, step};
}

/* The offset at which a line of this step passes through the means. */
INLINE vf32 ideal_offset(const affine_group *group, const code_moments *moments, vf32 step) {
    return f32_fma(step, moments->code, -group->mean_value);
}

/* The mean square error of a line that misses the means by `bias`, less the variance of the positions. */
INLINE vf32 line_error(const code_moments *moments, vf32 step, vf32 bias) {
    return f32_fma(step, f32_fma(step, moments->code_variance, -2.0F * moments->covariance), bias * bias);
}

INLINE vf32 free_error(const affine_format *format, const affine_group *group, const free_line *line) {
    const vf32 offset = ideal_offset(group, &line->moments, line->step);
    return line_error(&line->moments, line->step, format->shape.lone ? f32_all(0) : f32_min(offset, f32_all(0)));
}

INLINE code_moments select_moments(vi32 mask, const code_moments *yes, const code_moments *no) {
    return (code_moments){f32_select(mask, yes->code, no->code),
                          f32_select(mask, yes->code_variance, no->code_variance),
                          f32_select(mask, yes->covariance, no->covariance)};
}

/* The step and the offset of the group's best line, in the values' own units. */
INLINE void best_line(const affine_format *format, const affine_group *group, size_t lines, vf32 *step, vf32 *offset) {
    vf32 least_error = f32_all(__builtin_inff()), best_step = {0}, best_offset = {0};
    for (size_t k = 0; k < lines; k++) {
        const free_line *line = &group->lines[k];
        const vf32 error = free_error(format, group, line);
        best_step = f32_select(error < least_error, line->step, best_step);
        best_offset = f32_select(error < least_error, ideal_offset(group, &line->moments, line->step), best_offset);
        least_error = f32_min(error, least_error);
    }
    *step = best_step * group->position_size;
    *offset = best_offset * group->position_size;
}

INLINE affine_trial trial_in_grid(const affine_format *format, const sweep *margins, size_t t) {
    const float below = sweep_at(margins, t / margins->count), above = sweep_at(margins, t % margins->count);
    const float step = LAST_POSITION / ((float)format->top_code - below - above);
    const int32_t start = (int32_t)(-below * step), gain = (int32_t)(0x1p15F / step + 0.5F);
    return (affine_trial){{start, start, start, start}, {gain, gain, gain, gain}};
}

/* Trial number `t`, or false if there are not so many. */
INLINE bool trial_at(const affine_format *format, const affine_trials *trials, size_t t, affine_trial *trial) {
    if (t < trials->count) {
        *trial = trials->table[t];
        return true;
    }
    t -= trials->count;
    for (const sweep *grid = trials->margins; grid < trials->margins + MARGIN_GRIDS; grid++) {
        if (t < grid->count * grid->count) {
            *trial = trial_in_grid(format, grid, t);
            return true;
        }
        t -= grid->count * grid->count;
    }
    return false;
}

/* Replaces `kept` in those of `lanes` where `line` is better. */
INLINE void offer_line(const affine_format *format, const affine_group *group, free_line line, vi32 lanes,
                       free_line *kept) {
    const vi32 better = lanes & (free_error(format, group, &line) < free_error(format, group, kept));
    *kept =
        (free_line){select_moments(better, &line.moments, &kept->moments), f32_select(better, line.step, kept->step)};
}

INLINE code_sums run_affine_trial(const affine_format *format, const affine_group *group, const affine_trial *trial,
                                  bool unclamped) {
    const vi32 starts = i32_lookup(trial->start, group->kind), gains = i32_lookup(trial->gain, group->kind);
    const vi16 start = i16_pair(starts, starts), gain = i16_pair(gains, gains);
    return sum_codes(format, group, start, gain, unclamped);
}

INLINE void run_on_all_groups(const affine_format *format, const affine_block *block, const affine_trial *trial,
                              bool unclamped, search_input values, size_t t, code_sums *sums) {
    for (size_t g = 0; g < format->shape.groups; g++) {
        prefetch_next_batch(values, format->shape, t, g);
        sums[g] = run_affine_trial(format, &block->groups[g], trial, unclamped);
    }
}

/* Each stage runs over all groups before the next starts, so that the CPU can overlap their long chains of dependent
 * operations. */
INLINE void run_affine_trials(const affine_format *format, const affine_trials *trials, search_input values,
                              affine_block *block) {
    size_t t = 0;
    for (affine_trial trial; trial_at(format, trials, t, &trial); t++) {
        code_sums sums[MOST_GROUPS];
        if (trials->unclamped) {
            run_on_all_groups(format, block, &trial, true, values, t, sums);
        } else {
            run_on_all_groups(format, block, &trial, false, values, t, sums);
        }
        for (size_t g = 0; g < format->shape.groups; g++) {
            affine_group *group = &block->groups[g];
            if (t < KEPT_FITS) {
                group->lines[t] = fit_line(format, group, &sums[g]);
            } else {
                offer_line(format, group, fit_line(format, group, &sums[g]), i32_all(-1), &group->lines[t % KEPT_FITS]);
            }
        }
    }
    block->lines = t < KEPT_FITS ? t : KEPT_FITS;
}

#endif
