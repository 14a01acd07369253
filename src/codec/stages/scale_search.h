/* The search behind Q3_K, Q6_K and IQ4_XS, where value = d * scale * level.
 *
 * The groups' free steps set d. Each group then keeps the step that best survives rounding to a stored integer, and
 * last d is refitted to the winners. Each lane is one block. */
#ifndef INGOT_CODEC_STAGES_SCALE_SEARCH_H
#define INGOT_CODEC_STAGES_SCALE_SEARCH_H

#include "codec/stages/scale_trials.h"

typedef struct {
    scale_trials trials;
    sweep largest_scale; /* The magnitudes to try for the largest stored scale. With none, it is the format's reach. */
    sweep moves;         /* Changes to the magnitude of each stored scale, which get a trial of their own. */
} scale_schedule;

typedef struct {
    vf32 scale;           /* The stored integer. */
    vf32 step, stiffness; /* Of the free step that it came from. */
    vf32 error;
} stored_step;

typedef struct {
    vf32 d; /* An exact F16 value. */
    stored_step groups[MOST_GROUPS];
} scaled_fit;

/* d in a group's positions, and its inverse. */
typedef struct {
    vf32 size, per_size;
} scale_unit;

INLINE scale_unit unit_of(const scaled_group *group, vf32 d) {
    return (scale_unit){d * group->positions_per_unit, f32_inverse(d) * group->position_size};
}

INLINE vf32 clamp_scale(const scaled_format *format, vf32 scale) {
    return f32_clamp(scale, (float)-format->scale_reach, (float)(format->scale_reach - 1));
}

INLINE stored_step store_step(const scaled_format *format, scale_unit unit, free_step fit) {
    const vf32 scale = f32_round(clamp_scale(format, fit.step * unit.per_size));
    const vf32 miss = f32_fma(scale, unit.size, -fit.step);
    return (stored_step){scale, fit.step, fit.stiffness, f32_fma(fit.stiffness * miss, miss, -fit.saving)};
}

INLINE void keep_better_scale(stored_step *best, stored_step other) {
    const vi32 better = other.error < best->error;
    *best = (stored_step){f32_select(better, other.scale, best->scale), f32_select(better, other.step, best->step),
                          f32_select(better, other.stiffness, best->stiffness), f32_min(other.error, best->error)};
}

INLINE stored_step best_stored_step(const scaled_format *format, const scaled_group *group, size_t steps, vf32 d) {
    const scale_unit unit = unit_of(group, d);
    stored_step best = store_step(format, unit, group->steps[0]);
    for (size_t k = 1; k < steps; k++) keep_better_scale(&best, store_step(format, unit, group->steps[k]));
    return best;
}

/* What each group's errors count for. The heaviest weight unit counts as 1, which keeps sums within range. */
INLINE void share_errors(const scaled_format *format, const scaled_block *block, vf32 *shares) {
    vf32 heaviest = {0};
    for (size_t g = 0; g < format->shape.groups; g++) heaviest = f32_max(block->groups[g].weight_unit, heaviest);
    const vf32 per_heaviest = 1.0F / heaviest;
    for (size_t g = 0; g < format->shape.groups; g++) shares[g] = block->groups[g].weight_unit * per_heaviest;
}

/* The magnitude of the best step of the group whose heavy value counts most, or 0 if no group has one. */
INLINE vf32 find_anchor(const scaled_format *format, const scaled_block *block, const vf32 *shares) {
    vf32 anchor = {0}, heaviest = {0};
    for (size_t g = 0; g < format->shape.groups; g++) {
        if (!(block->heavy_groups >> g & 1)) continue;
        const scaled_group *group = &block->groups[g];
        const vf32 value = group->heavy.value * group->position_size,
                   weight = shares[g] * group->heavy.excess * value * value;
        anchor =
            f32_select(weight > heaviest, f32_abs(best_step(group, block->steps).step * group->position_size), anchor);
        heaviest = f32_max(weight, heaviest);
    }
    return anchor;
}

/* The largest step takes `scale` or a little less, so that `anchor` is a whole number of d. It takes the negative sign,
 * since those scales reach further. */
INLINE vf32 d_for(vf32 largest_step, float scale, vf32 anchor) {
    const vf32 least = f32_abs(largest_step) * (1 / scale), multiple = f32_round(anchor / least - 0.49F);
    const vf32 d = to_block_scale(f32_select(multiple >= 1.0F, anchor / multiple, least));
    return (vf32)((vi32)d | ((largest_step > 0.0F) & INT32_MIN));
}

INLINE vf32 choose_d(const scaled_format *format, const scale_schedule *schedule, const scaled_block *block,
                     const vf32 *shares) {
    vf32 largest = {0}, best_savings[MOST_GROUPS];
    for (size_t g = 0; g < format->shape.groups; g++) {
        const free_step best = best_step(&block->groups[g], block->steps);
        const vf32 step = best.step * block->groups[g].position_size;
        largest = f32_select(f32_abs(step) > f32_abs(largest), step, largest);
        best_savings[g] = best.saving;
    }
    const vf32 anchor = find_anchor(format, block, shares);
    vf32 best_d = d_for(largest, (float)format->scale_reach, anchor), least_loss = f32_all(__builtin_inff());
    for (size_t i = 0; i < schedule->largest_scale.count; i++) {
        const vf32 d = d_for(largest, sweep_at(&schedule->largest_scale, i), anchor);
        vf32 loss = {0};
        for (size_t g = 0; g < format->shape.groups; g++) {
            const scaled_group *group = &block->groups[g];
            loss = f32_fma(best_stored_step(format, group, block->steps, d).error + best_savings[g],
                           shares[g] * group->position_size * group->position_size, loss);
        }
        best_d = f32_select(loss < least_loss, d, best_d);
        least_loss = f32_min(loss, least_loss);
    }
    return best_d;
}

/* A stored scale far from its free step rounds the values differently, which only a trial of its own shows. */
INLINE void try_scale_moves(const scaled_format *format, const sweep *moves, const scaled_block *block,
                            scaled_fit *fit) {
    const size_t groups = format->shape.groups;
    scale_unit units[MOST_GROUPS];
    vf32 from[MOST_GROUPS];
    for (size_t g = 0; g < groups; g++) {
        units[g] = unit_of(&block->groups[g], fit->d);
        from[g] = fit->groups[g].step * units[g].per_size;
    }
    for (size_t m = 0; m < moves->count; m++) {
        const vf32 move = f32_all(sweep_at(moves, m));
        vi16 gains[MOST_GROUPS];
        level_sums sums[MOST_GROUPS];
        for (size_t g = 0; g < groups; g++) {
            const vf32 outward = (vf32)((vi32)move ^ ((vi32)from[g] & INT32_MIN));
            gains[g] = gain_of(format, units[g].per_size / f32_round(clamp_scale(format, from[g] + outward)));
        }
        for (size_t g = 0; g < groups; g++) sums[g] = sum_levels(format, &block->groups[g], gains[g]);
        for (size_t g = 0; g < groups; g++) {
            keep_better_scale(&fit->groups[g],
                              store_step(format, units[g], fit_group(format, block, g, gains[g], sums[g])));
        }
    }
}

/* The least-squares d for the chosen scales and their levels. It matters when few groups carry most of the weight. */
INLINE vf32 refit_d(const scaled_format *format, const scaled_block *block, const vf32 *shares, const scaled_fit *fit) {
    vf32 pull = {0}, stiffness = {0};
    for (size_t g = 0; g < format->shape.groups; g++) {
        const stored_step *stored = &fit->groups[g];
        const vf32 weight = shares[g] * stored->stiffness * stored->scale;
        pull = f32_fma(weight, f32_fma(-fit->d, stored->scale, stored->step * block->groups[g].position_size), pull);
        stiffness = f32_fma(weight, stored->scale, stiffness);
    }
    return f32_round_to_f16(f32_clamp(f32_fma(pull, f32_inverse(stiffness), fit->d), -F16_LARGEST, F16_LARGEST));
}

/* Fits LANES blocks, and returns a bit for each that it refuses. */
INLINE uint32_t search_scaled(const scaled_format *format, const scale_schedule *schedule, search_input values,
                              const float *importance, scaled_fit *fit) {
    scaled_block block;
    vf32 shares[MOST_GROUPS];
    const uint32_t refused = prepare_scaled(format, &schedule->trials, values, importance, &block);
    run_scale_trials(format, &schedule->trials, values, &block);
    share_errors(format, &block, shares);
    const vf32 d = choose_d(format, schedule, &block, shares);
    for (size_t g = 0; g < format->shape.groups; g++)
        fit->groups[g] = best_stored_step(format, &block.groups[g], block.steps, d);
    fit->d = d;
    if (schedule->moves.count) try_scale_moves(format, &schedule->moves, &block, fit);
    fit->d = refit_d(format, &block, shares, fit);
    return refused;
}

/* For evenly spaced levels: code = value * slope + intercept. */
INLINE void scaled_code_lines(const scaled_format *format, const scaled_fit *fit, vf32 *slopes, vf32 *intercepts) {
    for (size_t g = 0; g < format->shape.groups; g++) {
        slopes[g] = f32_inverse(fit->d * fit->groups[g].scale);
        intercepts[g] = f32_all((float)format->reach);
    }
}

#endif
