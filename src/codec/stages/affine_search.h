/* The search behind Q4_K: blocks of eight groups of 32, with value = d * scale * code - dmin * offset.
 *
 * It minimises ggml's weighted error. Each group is mapped onto 16-bit "positions", 128 to a level. A few trial
 * roundings each propose codes; three sums over those codes give, in closed form, the best scale and offset for
 * them and the error that remains. The largest set d and dmin, each group keeps the trial that survives rounding to
 * stored integers best, and last d and dmin are refitted to the winners. Each lane is one block. */
#ifndef INGOT_CODEC_STAGES_AFFINE_SEARCH_H
#define INGOT_CODEC_STAGES_AFFINE_SEARCH_H

#include "codec/stages/lanes.h"
#include "codec/stages/peaks.h"

enum {
    GROUPS = 8,
    GROUP_VALUES = 32,
    GROUP_PAIRS = GROUP_VALUES / 2,
    BLOCK_VALUES = GROUPS * GROUP_VALUES,
    TOP_CODE = 15,
    TOP_SCALE = 63,                 /* Of offsets too. */
    LAST_POSITION = 128 * TOP_CODE, /* A group's range runs from position 0 to here. */
    /* Plain weights are at most 2 * LAST_POSITION >> 5 = 120, so 16 of weight * code add up within 16 bits. */
    PLAIN_WEIGHT_SHIFT = 5,
    /* Importance varies far more. 32 of weight * code * position still add up within 31 bits. */
    TOP_IMPORTANCE_WEIGHT = 2047,
};

/* Which roundings are worth trying depends on where zero, and so the bulk of a group, lies in its range. */
enum { ZERO_CENTRAL, ZERO_LOW, ZERO_HIGH, ZERO_AT_START, GROUP_KINDS };

/* Proposes code = round((position - start) * gain / 2^15), by kind of group. Start 0 and gain 256 span the range. */
typedef struct {
    int32_t start[GROUP_KINDS], gain[GROUP_KINDS];
} trial;

/* Both tables come from a random local search that minimised 0.7 of the weighted RMSE plus 0.3 of the plain one, on
 * synthetic distributions and model weights. Plain trials run unclamped, so each must keep positions -1 to 1921
 * within codes 0 to 15. */
static const trial plain_trials[] = {
    {{13, 14, 9, -16}, {259, 260, 258, 255}},       {{-15, -33, 0, -39}, {259, 252, 263, 257}},
    {{-1, 17, 8, -83}, {242, 239, 242, 232}},       {{44, 55, 25, -3}, {260, 261, 255, 252}},
    {{-107, -106, 28, -101}, {242, 228, 230, 245}},
};
static const trial importance_trials[] = {
    {{50, 8, -13, -1}, {264, 261, 258, 255}},      {{11, -18, 19, -7}, {259, 258, 231, 261}},
    {{-2, 26, 4, -91}, {241, 226, 244, 228}},      {{72, 39, 55, -49}, {263, 262, 259, 244}},
    {{-97, -96, -113, -79}, {243, 248, 242, 246}}, {{-279, -28, 15, -141}, {226, 232, 258, 241}},
    {{-5, 67, 73, -25}, {268, 265, 274, 264}},     {{3, -50, 7, -90}, {263, 250, 268, 252}},
};
enum {
    PLAIN_TRIALS = sizeof plain_trials / sizeof(trial),
    IMPORTANCE_TRIALS = sizeof importance_trials / sizeof(trial),
    MOST_TRIALS = IMPORTANCE_TRIALS,
};

typedef struct {
    vf32 values[GROUP_VALUES];
    vf32 low, high; /* `low` is at most 0, since offsets are only subtracted. */
    vf32 sum_squares;
} group_values;

typedef struct {
    vi16 position[GROUP_PAIRS], weight[GROUP_PAIRS];
    vf32 positions_per_unit, position_size, zero_position;
    vf32 weight_unit; /* What a weight of 1 stands for, comparable between the groups of a block. */
    vf32 total_weight, per_weight;
    vf32 mean_position, mean_value; /* Weighted. The second is measured from zero, in positions. */
    vi32 kind;
} fixed_group;

/* Weighted means over a group, for one set of codes. */
typedef struct {
    vf32 code, code_variance, covariance; /* The covariance is of code and position. */
} code_moments;

typedef struct {
    vf32 scale, offset; /* The stored integers. */
    code_moments moments;
} group_fit;

typedef struct {
    vf32 d, dmin; /* Exact F16 values. */
    group_fit groups[GROUPS];
} affine_fit;

INLINE void measure_group(const float *values, group_values *group) {
    vf32 low[2] = {{0}, {0}}, high[2], squares[2] = {{0}, {0}}; /* Two chains hide the latency. */
    UNROLLED
    for (size_t i = 0; i < GROUP_VALUES; i += 4) {
        vf32 x[4];
        load_lanes(values + i, BLOCK_VALUES, 4, x);
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            group->values[i + k] = x[k];
            low[k % 2] = f32_min(low[k % 2], x[k]);
            high[k % 2] = i + k < 2 ? x[k] : f32_max(high[k % 2], x[k]);
            squares[k % 2] = f32_fma(x[k], x[k], squares[k % 2]);
        }
    }
    group->low = f32_min(low[0], low[1]);
    group->high = f32_max(high[0], high[1]);
    group->sum_squares = squares[0] + squares[1];
}

/* The floors keep positions within range for constant groups, and for values far below what F16 scales resolve. */
INLINE vf32 range_of(const group_values *group) {
    return f32_max(group->high - group->low, f32_max(group->low * -0x1p-8F, f32_all(0x1p-40F)));
}

/* weight = |x| + the group's root mean square */
INLINE void weigh_plainly(const group_values *group, fixed_group *fixed) {
    const vf32 last = f32_all(LAST_POSITION);
    const vf32 rms = f32_sqrt(group->sum_squares * (1.0F / GROUP_VALUES));
    /* Zero lies past the last position if all values are negative. Weights are then nearly equal in any case. */
    const vi16 zero = to_fixed_twice(f32_min(fixed->zero_position, last));
    const vi16 base = to_fixed_twice(f32_min(rms * fixed->positions_per_unit, last) + (1 << PLAIN_WEIGHT_SHIFT) * 0.5F);
    UNROLLED
    for (size_t i = 0; i < GROUP_PAIRS; i++) {
        fixed->weight[i] =
            (vi16)(((vu16)i16_abs((vi16)((vu16)fixed->position[i] - (vu16)zero)) + (vu16)base) >> PLAIN_WEIGHT_SHIFT);
    }
    fixed->weight_unit = f32_max(group->high, f32_all(0)) - group->low;
}

/* weight = importance * sqrt(twice the block's mean square + x^2) */
INLINE void weigh_by_importance(const group_values *group, const float *importance, vf32 block_squares,
                                fixed_group *fixed) {
    const vf32 base = f32_max(block_squares * (2.0F / BLOCK_VALUES), f32_all(0x1p-80F));
    vf32 weights[GROUP_VALUES], largest = {0};
    load_lanes(importance, BLOCK_VALUES, GROUP_VALUES, weights);
    for (size_t i = 0; i < GROUP_VALUES; i++) {
        weights[i] *= f32_sqrt(f32_fma(group->values[i], group->values[i], base));
        largest = f32_max(largest, weights[i]);
    }
    const vf32 scale = (TOP_IMPORTANCE_WEIGHT - 1) / largest;
    for (size_t i = 0; i < GROUP_PAIRS; i++) fixed->weight[i] = to_fixed_pair(weights + 2 * i, scale, f32_all(1));
    fixed->weight_unit = largest;
}

INLINE void fix_group(const group_values *group, const float *importance, vf32 block_squares, fixed_group *fixed) {
    fixed->positions_per_unit = (float)LAST_POSITION / range_of(group);
    fixed->position_size = range_of(group) * (1.0F / LAST_POSITION);
    fixed->zero_position = f32_round(-group->low * fixed->positions_per_unit);
    UNROLLED
    for (size_t i = 0; i < GROUP_PAIRS; i++) {
        fixed->position[i] = to_fixed_pair(group->values + 2 * i, fixed->positions_per_unit, fixed->zero_position);
    }
    if (importance) {
        weigh_by_importance(group, importance, block_squares, fixed);
    } else {
        weigh_plainly(group, fixed);
    }
    vu16 weight_sums = {0};
    vi32 position_sum = {0};
    UNROLLED
    for (size_t i = 0; i < GROUP_PAIRS; i++) {
        weight_sums += (vu16)fixed->weight[i];
        position_sum = i16_dot(position_sum, fixed->weight[i], fixed->position[i]);
    }
    fixed->total_weight = f32_max(i32_to_f32(i16_dot(i32_all(0), (vi16)weight_sums, i16_all(1))), f32_all(1));
    fixed->per_weight = 1.0F / fixed->total_weight;
    fixed->mean_position = i32_to_f32(position_sum) * fixed->per_weight;
    fixed->mean_value = fixed->mean_position - fixed->zero_position;
    fixed->kind = ((fixed->zero_position < LAST_POSITION * 0.25F) & ZERO_LOW) |
                  ((fixed->zero_position > LAST_POSITION * 0.75F) & ZERO_HIGH) |
                  ((fixed->zero_position < 16.0F) & ZERO_AT_START);
}

typedef struct {
    vi32 code, code_squared, code_position;
} code_sums;

INLINE code_sums run_trial(const fixed_group *group, const trial *rounding, bool with_importance) {
    const vi32 lane_start = i32_lookup(rounding->start, group->kind),
               lane_gain = i32_lookup(rounding->gain, group->kind);
    const vi16 start = i16_pair(lane_start, lane_start), gain = i16_pair(lane_gain, lane_gain);
    code_sums sums = {{0}, {0}, {0}};
    vu16 narrow_code_sum = {0};
    UNROLLED
    for (size_t i = 0; i < GROUP_PAIRS; i++) {
        vi16 code = i16_mul_round((vi16)((vu16)group->position[i] - (vu16)start), gain);
        if (with_importance) code = i16_min(i16_max(code, i16_all(0)), i16_all(TOP_CODE));
        const vi16 weighted = (vi16)((vu16)code * (vu16)group->weight[i]);
        if (with_importance) {
            sums.code = i16_dot(sums.code, weighted, i16_all(1));
        } else {
            narrow_code_sum += (vu16)weighted;
        }
        sums.code_squared = i16_dot(sums.code_squared, weighted, code);
        sums.code_position = i16_dot(sums.code_position, weighted, group->position[i]);
    }
    if (!with_importance) sums.code = i16_dot(sums.code, (vi16)narrow_code_sum, i16_all(1));
    return sums;
}

/* A trial's least-squares line through its codes, before scale and offset are rounded. Lengths are in positions. */
typedef struct {
    code_moments moments;
    vf32 step;
} free_fit;

INLINE free_fit fit_freely(const fixed_group *group, const code_sums *sums) {
    const vf32 mean_code = i32_to_f32(sums->code) * group->per_weight;
    const vf32 mean_square = i32_to_f32(sums->code_squared) * group->per_weight;
    const vf32 variance = f32_fma(-mean_code, mean_code, mean_square);
    const vf32 covariance =
        f32_fma(-mean_code, group->mean_position, i32_to_f32(sums->code_position) * group->per_weight);
    /* A line that would need a negative offset goes through zero instead. The small terms give a group whose codes
     * are all equal the step of one level. */
    const vf32 rise = covariance + 128 * 0x1p-10F, run = variance + 0x1p-10F;
    const vi32 through_zero = rise * mean_code < group->mean_value * run;
    const vf32 step = f32_select(through_zero, f32_fma(group->mean_value, mean_code, covariance), rise) /
                      f32_select(through_zero, mean_square, run);
    return (free_fit){{mean_code, variance, covariance}, step};
}

/* The mean square error of a line that misses the mean by `bias`, less the variance of the positions. */
INLINE vf32 line_error(const code_moments *moments, vf32 step, vf32 bias) {
    return f32_fma(step, f32_fma(step, moments->code_variance, -2.0F * moments->covariance), bias * bias);
}

/* Raises `step` and `offset` to those of the group's best free fit, in the values' own units. */
INLINE void cover_best_fit(const fixed_group *group, const free_fit *fits, size_t trials, vf32 *step, vf32 *offset) {
    vf32 least_error = f32_all(__builtin_inff()), best_step = {0}, best_offset = {0};
    UNROLLED
    for (size_t t = 0; t < trials; t++) {
        const vf32 ideal_offset = f32_fma(fits[t].step, fits[t].moments.code, -group->mean_value);
        const vf32 error = line_error(&fits[t].moments, fits[t].step, f32_min(ideal_offset, f32_all(0)));
        best_step = f32_select(error < least_error, fits[t].step, best_step);
        best_offset = f32_select(error < least_error, ideal_offset, best_offset);
        least_error = f32_min(error, least_error);
    }
    *step = f32_max(best_step * group->position_size, *step);
    *offset = f32_max(best_offset * group->position_size, *offset);
}

INLINE vf32 nearest_stored(vf32 ideal) { return f32_round(f32_clamp(ideal, 0, TOP_SCALE)); }

/* Rounds each trial's scale, takes the best offset for that scale, and keeps the trial that ends up best. */
INLINE void fit_stored(const fixed_group *group, const free_fit *fits, size_t trials, vf32 d, vf32 dmin,
                       group_fit *best) {
    const vf32 scale_step = d * group->positions_per_unit, per_scale_step = f32_inverse(d) * group->position_size;
    const vf32 offset_step = dmin * group->positions_per_unit,
               per_offset_step = f32_inverse(dmin) * group->position_size;
    vf32 scales[MOST_TRIALS], offsets[MOST_TRIALS], ideal_offsets[MOST_TRIALS];
    UNROLLED
    for (size_t t = 0; t < trials; t++) scales[t] = nearest_stored(fits[t].step * per_scale_step);
    UNROLLED
    for (size_t t = 0; t < trials; t++)
        ideal_offsets[t] = f32_fma(scales[t] * scale_step, fits[t].moments.code, -group->mean_value);
    UNROLLED
    for (size_t t = 0; t < trials; t++) offsets[t] = nearest_stored(ideal_offsets[t] * per_offset_step);
    vf32 least_error = f32_all(__builtin_inff());
    *best = (group_fit){scales[0], offsets[0], fits[0].moments};
    UNROLLED
    for (size_t t = 0; t < trials; t++) {
        const code_moments *moments = &fits[t].moments;
        const vf32 error =
            line_error(moments, scales[t] * scale_step, f32_fma(-offsets[t], offset_step, ideal_offsets[t]));
        const vi32 better = error < least_error;
        least_error = f32_min(error, least_error);
        best->scale = f32_select(better, scales[t], best->scale);
        best->offset = f32_select(better, offsets[t], best->offset);
        best->moments.code = f32_select(better, moments->code, best->moments.code);
        best->moments.code_variance = f32_select(better, moments->code_variance, best->moments.code_variance);
        best->moments.covariance = f32_select(better, moments->covariance, best->moments.covariance);
    }
}

/* With the integers fixed, the block's error is a quadratic in the changes to d and dmin:
 *   dd * a^2 - 2 * dm * a * b + mm * b^2 - 2 * (pull_d * a + pull_m * b).
 * This moves to its minimum, unless rounding to F16 spoils the gain. */
INLINE void refit_block(const fixed_group *groups, affine_fit *fit) {
    vf32 dd = {0}, dm = {0}, mm = {0}, pull_d = {0}, pull_m = {0}, total_weight = {0};
    for (size_t g = 0; g < GROUPS; g++) total_weight += groups[g].weight_unit * groups[g].total_weight;
    const vf32 per_weight = 1.0F / total_weight;
    for (size_t g = 0; g < GROUPS; g++) {
        const fixed_group *group = &groups[g];
        const code_moments *moments = &fit->groups[g].moments;
        const vf32 scale = fit->groups[g].scale, offset = fit->groups[g].offset, step = fit->d * scale;
        const vf32 weight = group->weight_unit * group->total_weight * per_weight, unit = group->position_size;
        const vf32 mean_residual = group->mean_value * unit + fit->dmin * offset - step * moments->code;
        const vf32 code_residual =
            moments->covariance * unit - step * moments->code_variance + moments->code * mean_residual;
        dd += weight * scale * scale * (moments->code_variance + moments->code * moments->code);
        dm += weight * scale * offset * moments->code;
        mm += weight * offset * offset;
        pull_d += weight * scale * code_residual;
        pull_m -= weight * offset * mean_residual;
    }
    /* A little damping solves blocks that have no offsets or no scales. */
    const vf32 damped_dd = f32_fma(dd, f32_all(1.001F), f32_all(1e-6F)),
               damped_mm = f32_fma(mm, f32_all(1.001F), f32_all(1e-6F));
    const vf32 free_change = (pull_m * damped_dd + pull_d * dm) / (damped_dd * damped_mm - dm * dm);
    const vf32 dmin = f32_round_to_f16(f32_clamp(fit->dmin + free_change, 0, F16_LARGEST)), b = dmin - fit->dmin;
    const vf32 d = f32_round_to_f16(f32_clamp(fit->d + (pull_d + dm * b) / damped_dd, 0, F16_LARGEST)), a = d - fit->d;
    const vi32 better = a * (dd * a - 2.0F * (dm * b + pull_d)) + b * (mm * b - 2.0F * pull_m) < 0.0F;
    fit->d = f32_select(better, d, fit->d);
    fit->dmin = f32_select(better, dmin, fit->dmin);
}

/* Nearest, except among subnormals, where rounding down would clip the largest group noticeably. */
INLINE vf32 to_block_scale(vf32 largest) {
    return f32_round_to_f16(f32_min(largest * (1.0F / TOP_SCALE) + F16_LEAST / 2, f32_all(F16_LARGEST)));
}

/* Returns a bit for each block that has no finite encoding. */
INLINE unsigned fix_blocks(const float *values, const float *importance, fixed_group *fixed) {
    group_values groups[GROUPS];
    vf32 widest = {0}, lowest = {0}, block_squares = {0};
    for (size_t g = 0; g < GROUPS; g++) {
        measure_group(values + g * GROUP_VALUES, &groups[g]);
        widest = f32_max(widest, groups[g].high - groups[g].low);
        lowest = f32_min(lowest, groups[g].low);
        block_squares += groups[g].sum_squares;
    }
    for (size_t g = 0; g < GROUPS; g++) {
        fix_group(&groups[g], importance ? importance + g * GROUP_VALUES : NULL, block_squares, &fixed[g]);
    }
    /* The sum of squares is what shows a NaN: minima and maxima can drop one. */
    return lanes_beyond_f16(widest * (1.0F / (TOP_CODE * TOP_SCALE))) | lanes_beyond_f16(lowest * (1.0F / TOP_SCALE)) |
           lanes_set(magnitude_bits(block_squares) >= F32_INFINITY_BITS);
}

/* Fits LANES blocks, and returns a bit for each that it refuses. Each stage runs over all groups before the next
 * starts, so that the CPU can overlap their long chains of dependent operations. */
INLINE unsigned search_affine(const float *values, const float *importance, affine_fit *fit) {
    const trial *table = importance ? importance_trials : plain_trials;
    const size_t trials = importance ? IMPORTANCE_TRIALS : PLAIN_TRIALS;
    fixed_group fixed[GROUPS];
    const unsigned refused = fix_blocks(values, importance, fixed);

    code_sums sums[GROUPS][MOST_TRIALS];
    for (size_t t = 0; t < trials; t++) {
        for (size_t g = 0; g < GROUPS; g++) {
            enum { BATCH = LANES * BLOCK_VALUES, FETCHING_TRIALS = 4, SHARE = BATCH / (FETCHING_TRIALS * GROUPS) };
            if (t < FETCHING_TRIALS) prefetch_values(values, BATCH + (t * GROUPS + g) * SHARE, SHARE);
            sums[g][t] = run_trial(&fixed[g], &table[t], importance != NULL);
        }
    }
    free_fit fits[GROUPS][MOST_TRIALS];
    for (size_t g = 0; g < GROUPS; g++) {
        UNROLLED
        for (size_t t = 0; t < trials; t++) fits[g][t] = fit_freely(&fixed[g], &sums[g][t]);
    }
    vf32 largest_step = {0}, largest_offset = {0};
    for (size_t g = 0; g < GROUPS; g++) cover_best_fit(&fixed[g], fits[g], trials, &largest_step, &largest_offset);
    const vf32 d = to_block_scale(largest_step), dmin = to_block_scale(largest_offset);
    for (size_t g = 0; g < GROUPS; g++) {
        fit_stored(&fixed[g], fits[g], trials, d, dmin, &fit->groups[g]);
    }
    fit->d = d;
    fit->dmin = dmin;
    refit_block(fixed, fit);
    return refused;
}

#endif
