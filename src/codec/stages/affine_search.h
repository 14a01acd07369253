/* The search behind Q2_K, Q4_K and Q5_K, where value = d * scale * code - dmin * offset.
 *
 * The groups' free lines set d and dmin. Each group then keeps the line that best survives rounding to stored
 * integers, and last d and dmin are refitted to the winners. Each lane is one block. */
#ifndef INGOT_CODEC_STAGES_AFFINE_SEARCH_H
#define INGOT_CODEC_STAGES_AFFINE_SEARCH_H

#include "codec/stages/affine_trials.h"

/* A move from a group's stored integers. The offset first follows the scale, so as to keep the mean in place. */
typedef struct {
    float scale, offset;
} stored_move;

static const stored_move offset_moves[] = {{0, 1}, {0, -1}};
static const stored_move nearby_moves[] = {{0, 0}, {1, 0},  {-1, 0}, {0, 1},  {0, -1},
                                           {1, 1}, {1, -1}, {-1, 1}, {-1, -1}};

/* The values that are never refused. The lowest takes the largest offset, and that uses up one of the steps. */
#define AFFINE_LOWEST(top_scale) (-F16_LARGEST * (top_scale))
#define AFFINE_HIGHEST(top_code, top_scale) (F16_LARGEST * (top_scale) * ((top_code)-1))

typedef struct {
    affine_trials trials;
    /* What to try storing the largest step as, and then the largest offset. With none, each takes the top integer. */
    sweep largest_stored;
    sweep dominant_margins;   /* A grid of further trials, for groups that make most of their block's error. */
    const stored_move *moves; /* Each gets a trial of its own. */
    size_t move_count;
} affine_schedule;

typedef struct {
    vf32 scale, offset; /* The stored integers. */
    code_moments moments;
    vf32 error; /* As line_error() gives it. */
} stored_line;

typedef struct {
    vf32 d, dmin; /* Exact F16 values. */
    stored_line groups[MOST_GROUPS];
} affine_fit;

/* d and dmin in a group's positions, and their inverses. */
typedef struct {
    vf32 scale, offset, per_scale, per_offset;
} stored_steps;

INLINE stored_steps steps_of(const affine_group *group, vf32 d, vf32 dmin) {
    return (stored_steps){d * group->positions_per_unit, dmin * group->positions_per_unit,
                          f32_inverse(d) * group->position_size, f32_inverse(dmin) * group->position_size};
}

INLINE vf32 nearest_stored(const affine_format *format, vf32 ideal) {
    return f32_round(f32_clamp(ideal, 0, (float)format->top_scale));
}

/* Rounds the line's scale, and takes the best offset for that scale. */
INLINE stored_line store_line(const affine_format *format, const affine_group *group, const stored_steps *steps,
                              const free_line *line) {
    const vf32 scale = nearest_stored(format, line->step * steps->per_scale), step = scale * steps->scale;
    const vf32 ideal = ideal_offset(group, &line->moments, step);
    const vf32 offset = nearest_stored(format, ideal * steps->per_offset);
    return (stored_line){scale, offset, line->moments,
                         line_error(&line->moments, step, f32_fma(-offset, steps->offset, ideal))};
}

INLINE void keep_better_line(stored_line *best, stored_line other) {
    const vi32 better = other.error < best->error;
    *best = (stored_line){f32_select(better, other.scale, best->scale), f32_select(better, other.offset, best->offset),
                          select_moments(better, &other.moments, &best->moments), f32_min(other.error, best->error)};
}

INLINE stored_line best_stored_line(const affine_format *format, const affine_group *group, size_t lines, vf32 d,
                                    vf32 dmin) {
    const stored_steps steps = steps_of(group, d, dmin);
    stored_line best = store_line(format, group, &steps, &group->lines[0]);
    for (size_t k = 1; k < lines; k++) keep_better_line(&best, store_line(format, group, &steps, &group->lines[k]));
    return best;
}

/* Each group's part of the block's weight. */
INLINE void share_weight(const affine_format *format, const affine_block *block, vf32 *shares) {
    vf32 total = {0};
    for (size_t g = 0; g < format->shape.groups; g++) {
        shares[g] = block->groups[g].weight_unit * block->groups[g].total_weight;
        total += shares[g];
    }
    const vf32 per_total = 1.0F / total;
    for (size_t g = 0; g < format->shape.groups; g++) shares[g] *= per_total;
}

/* What the group's error, in positions, counts for in the block's. */
INLINE vf32 stake_of(const affine_block *block, const vf32 *shares, size_t g) {
    return shares[g] * block->groups[g].position_size * block->groups[g].position_size;
}

/* A few trials do well on average, but a group or two that outweigh the others are no average. Few blocks have
 * such groups, so more trials for them cost little. */
INLINE void search_dominant_groups(const affine_format *format, const sweep *margins, const vf32 *shares,
                                   affine_block *block) {
    vf32 first = {0}, second = {0}, others = {0};
    for (size_t g = 0; g < format->shape.groups; g++) {
        const vf32 stake = stake_of(block, shares, g), lesser = f32_min(stake, first);
        others += f32_min(lesser, second);
        second = f32_max(lesser, second);
        first = f32_max(stake, first);
    }
    for (size_t g = 0; g < format->shape.groups; g++) {
        affine_group *group = &block->groups[g];
        const vi32 dominant = stake_of(block, shares, g) > 2.0F * others;
        for (size_t t = 0, k = 0; lanes_set(dominant) && t < margins->count * margins->count; t++) {
            const affine_trial trial = trial_in_grid(format, margins, t);
            const code_sums sums = run_affine_trial(format, group, &trial, false);
            offer_line(format, group, fit_line(format, group, &sums), dominant, &group->lines[k]);
            k = k + 1 < block->lines ? k + 1 : 0;
        }
    }
}

INLINE vf32 affine_block_error(const affine_format *format, const affine_block *block, const vf32 *shares, vf32 d,
                               vf32 dmin) {
    vf32 sum = {0};
    for (size_t g = 0; g < format->shape.groups; g++) {
        sum = f32_fma(best_stored_line(format, &block->groups[g], block->lines, d, dmin).error,
                      stake_of(block, shares, g), sum);
    }
    return sum;
}

INLINE void choose_d_and_dmin(const affine_format *format, const affine_schedule *schedule, const affine_block *block,
                              const vf32 *shares, affine_fit *fit) {
    vf32 largest_step = {0}, largest_offset = {0}, least_error = f32_all(__builtin_inff());
    for (size_t g = 0; g < format->shape.groups; g++) {
        vf32 step, offset;
        best_line(format, &block->groups[g], block->lines, &step, &offset);
        largest_step = f32_max(step, largest_step);
        largest_offset = f32_max(offset, largest_offset);
    }
    fit->d = to_block_scale(largest_step * (1 / (float)format->top_scale));
    fit->dmin = to_block_scale(largest_offset * (1 / (float)format->top_scale));
    const size_t count = schedule->largest_stored.count;
    for (size_t i = 0; i < 2 * count; i++) {
        const float stored = sweep_at(&schedule->largest_stored, i < count ? i : i - count);
        const vf32 d = i < count ? to_block_scale(largest_step / stored) : fit->d;
        const vf32 dmin = i < count ? fit->dmin : to_block_scale(largest_offset / stored);
        const vf32 error = affine_block_error(format, block, shares, d, dmin);
        fit->d = f32_select(error < least_error, d, fit->d);
        fit->dmin = f32_select(error < least_error, dmin, fit->dmin);
        least_error = f32_min(error, least_error);
    }
}

/* With the integers fixed, the block's error is a quadratic in the changes a to d and b to dmin:
 *   dd * a^2 - 2 * dm * a * b + mm * b^2 - 2 * (pull_d * a + pull_m * b). */
typedef struct {
    vf32 dd, dm, mm, pull_d, pull_m;
} error_bowl;

INLINE error_bowl bowl_around(const affine_format *format, const affine_block *block, const vf32 *shares,
                              const affine_fit *fit) {
    error_bowl bowl = {{0}, {0}, {0}, {0}, {0}};
    for (size_t g = 0; g < format->shape.groups; g++) {
        const code_moments *moments = &fit->groups[g].moments;
        const vf32 scale = fit->groups[g].scale, offset = fit->groups[g].offset, step = fit->d * scale;
        const vf32 unit = block->groups[g].position_size;
        const vf32 mean_residual = block->groups[g].mean_value * unit + fit->dmin * offset - step * moments->code;
        const vf32 code_residual =
            moments->covariance * unit - step * moments->code_variance + moments->code * mean_residual;
        bowl.dd += shares[g] * scale * scale * (moments->code_variance + moments->code * moments->code);
        bowl.dm += shares[g] * scale * offset * moments->code;
        bowl.mm += shares[g] * offset * offset;
        bowl.pull_d += shares[g] * scale * code_residual;
        bowl.pull_m -= shares[g] * offset * mean_residual;
    }
    return bowl;
}

/* Moves d and dmin to the bottom of the bowl, unless rounding to F16 spoils the gain. */
INLINE void refit_d_and_dmin(error_bowl bowl, affine_fit *fit) {
    /* A little damping solves blocks that have no offsets or no scales. */
    const vf32 dd = f32_fma(bowl.dd, f32_all(1.001F), f32_all(1e-6F));
    const vf32 mm = f32_fma(bowl.mm, f32_all(1.001F), f32_all(1e-6F));
    const vf32 free_change = (bowl.pull_m * dd + bowl.pull_d * bowl.dm) / (dd * mm - bowl.dm * bowl.dm);
    const vf32 dmin = f32_round_to_f16(f32_clamp(fit->dmin + free_change, 0, F16_LARGEST)), b = dmin - fit->dmin;
    const vf32 d = f32_round_to_f16(f32_clamp(fit->d + (bowl.pull_d + bowl.dm * b) / dd, 0, F16_LARGEST));
    const vf32 a = d - fit->d;
    const vi32 better =
        a * (bowl.dd * a - 2.0F * (bowl.dm * b + bowl.pull_d)) + b * (bowl.mm * b - 2.0F * bowl.pull_m) < 0.0F;
    fit->d = f32_select(better, d, fit->d);
    fit->dmin = f32_select(better, dmin, fit->dmin);
}

/* The sums over the codes that a moved scale and offset really give. */
INLINE code_sums sum_moved(const affine_format *format, const affine_group *group, const stored_steps *steps,
                           const stored_line *from, stored_move move) {
    const vf32 scale = f32_clamp(from->scale + move.scale, 1, (float)format->top_scale), step = scale * steps->scale;
    const vf32 offset = nearest_stored(
        format, f32_fma(ideal_offset(group, &from->moments, step), steps->per_offset, f32_all(move.offset)));
    const vf32 start = f32_clamp(f32_fma(-offset, steps->offset, group->zero_position), -0x1p14F, 0x1p14F);
    return sum_codes(format, group, to_fixed_twice(start), to_fixed_twice(f32_clamp(0x1p15F / step, 0, 0x1p14F)),
                     false);
}

INLINE void try_moves(const affine_format *format, const affine_schedule *schedule, const affine_block *block,
                      affine_fit *fit) {
    const size_t groups = format->shape.groups;
    stored_steps steps[MOST_GROUPS];
    stored_line from[MOST_GROUPS];
    for (size_t g = 0; g < groups; g++) {
        stored_line *line = &fit->groups[g];
        steps[g] = steps_of(&block->groups[g], fit->d, fit->dmin);
        const vf32 step = line->scale * steps[g].scale, ideal = ideal_offset(&block->groups[g], &line->moments, step);
        line->error = line_error(&line->moments, step, f32_fma(-line->offset, steps[g].offset, ideal));
        from[g] = *line;
    }
    for (size_t m = 0; m < schedule->move_count; m++) {
        code_sums sums[MOST_GROUPS];
        free_line lines[MOST_GROUPS];
        for (size_t g = 0; g < groups; g++)
            sums[g] = sum_moved(format, &block->groups[g], &steps[g], &from[g], schedule->moves[m]);
        for (size_t g = 0; g < groups; g++) lines[g] = fit_line(format, &block->groups[g], &sums[g]);
        for (size_t g = 0; g < groups; g++) {
            keep_better_line(&fit->groups[g], store_line(format, &block->groups[g], &steps[g], &lines[g]));
        }
    }
}

/* Fits LANES blocks, and returns a bit for each that it refuses. */
INLINE uint32_t search_affine(const affine_format *format, const affine_schedule *schedule, search_input values,
                              const float *importance, affine_fit *fit) {
    affine_block block;
    vf32 shares[MOST_GROUPS];
    const uint32_t refused = prepare_affine(format, values, importance, &block);
    run_affine_trials(format, &schedule->trials, values, &block);
    share_weight(format, &block, shares);
    if (schedule->dominant_margins.count) search_dominant_groups(format, &schedule->dominant_margins, shares, &block);
    choose_d_and_dmin(format, schedule, &block, shares, fit);
    for (size_t g = 0; g < format->shape.groups; g++) {
        fit->groups[g] = best_stored_line(format, &block.groups[g], block.lines, fit->d, fit->dmin);
    }
    refit_d_and_dmin(bowl_around(format, &block, shares, fit), fit);
    if (schedule->move_count) {
        try_moves(format, schedule, &block, fit);
        refit_d_and_dmin(bowl_around(format, &block, shares, fit), fit);
    }
    return refused;
}

/* code = value * slope + intercept */
INLINE void affine_code_lines(const affine_format *format, const affine_fit *fit, vf32 *slopes, vf32 *intercepts) {
    for (size_t g = 0; g < format->shape.groups; g++) {
        slopes[g] = f32_inverse(fit->d * fit->groups[g].scale);
        intercepts[g] = fit->dmin * fit->groups[g].offset * slopes[g];
    }
}

#endif
