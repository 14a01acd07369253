/* The middle of the grid search. A trial picks every span's best entry for one step of its group. The trials together
 * then decide d, each group's multiple of it, and which of their picks each span keeps. */
#ifndef INGOT_CODEC_STAGES_GRID_TRIALS_H
#define INGOT_CODEC_STAGES_GRID_TRIALS_H

#include "base/checked.h"
#include "codec/stages/grid_search.h"

typedef struct {
    grid_pick picks[GRID_MOST_SPANS];
    grid_fit fits[GRID_MOST_GROUPS]; /* Of each group's picks together. */
    vf32 steps[GRID_MOST_GROUPS];    /* The best for those fits. */
} grid_trial;

typedef struct {
    size_t count;
    grid_trial trials[1 + GRID_MOST_TRIALS]; /* With room for the outcome of an earlier round. */
} trial_pool;

INLINE grid_fit select_fit(vi32 where, grid_fit yes, grid_fit no) {
    return (grid_fit){f32_select(where, yes.cross, no.cross), f32_select(where, yes.square, no.square)};
}

INLINE grid_pick select_pick(vi32 where, grid_pick yes, grid_pick no) {
    return (grid_pick){select_fit(where, yes.fit, no.fit), (vi32)f32_select(where, (vf32)yes.cell, (vf32)no.cell)};
}

/* Adds a group's fit to a block's, for which the step is d. */
INLINE void add_multiple(grid_fit *block, grid_fit group, vf32 multiple) {
    block->cross += multiple * group.cross;
    block->square += multiple * multiple * group.square;
}

INLINE void fit_group(grid_trial *trial, size_t group, size_t spans) {
    grid_fit sums = {{0}, {0}};
    for (size_t span = group * spans; span < (group + 1) * spans; span++) {
        sums.cross += trial->picks[span].fit.cross;
        sums.square += trial->picks[span].fit.square;
    }
    trial->fits[group] = sums;
    trial->steps[group] = best_step(sums);
}

INLINE vf32 group_error(const grid_trial *trial, size_t group) {
    return error_at(trial->fits[group], trial->steps[group]);
}

/* Lets each run take the opposite shift instead. */
static inline void try_other_shift(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    const size_t spans = spans_in_group(batch->format);
    grid_pick rivals[GRID_RUNS];
    vf32 opposites[GRID_MOST_GROUPS];
    for (size_t g = 0; g < groups_in(batch->format); g++) opposites[g] = -shifts[g];
    batch->format->find_nearest(batch, steps, opposites, rivals);
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        for (size_t span = g * spans; span < (g + 1) * spans; span++) {
            const vi32 better = error_at(rivals[span].fit, steps[g]) < error_at(picks[span].fit, steps[g]);
            picks[span] = select_pick(better, rivals[span], picks[span]);
        }
    }
}

static inline void add_trial(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, trial_pool *pool) {
    const grid_format *format = batch->format;
    const size_t spans = spans_in_group(format);
    grid_trial *trial = &pool->trials[pool->count++];
    format->find_nearest(batch, steps, shifts, trial->picks);
    if (format->signing == GRID_SHIFT_PER_RUN) try_other_shift(batch, steps, shifts, trial->picks);
    for (size_t g = 0; g < groups_in(format); g++) fit_group(trial, g, spans);
}

INLINE grid_fit flat_fit(const grid_moments *sums, float level) {
    return (grid_fit){sums->wx * level, sums->w * (level * level)};
}

/* Cell 0, all of the lowest level, suits a constant group, but at a step far from any guess. It needs no search. */
static inline void try_flat_entry(const grid_batch *batch, grid_trial *trial) {
    const size_t spans = spans_in_group(batch->format);
    const float level = batch->format->shape.lowest;
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        const grid_fit fit = flat_fit(&batch->group_sums[g], level);
        const vi32 better = error_at(fit, best_step(fit)) < group_error(trial, g);
        if (!lanes_set(better)) continue;
        for (size_t span = g * spans; span < (g + 1) * spans; span++) {
            const grid_pick flat = {flat_fit(&batch->span_sums[span], level), {0}};
            trial->picks[span] = select_pick(better, flat, trial->picks[span]);
        }
        fit_group(trial, g, spans);
    }
}

/* The storable odd multiple of d that is nearest to a step. */
INLINE vf32 multiple_for(const grid_format *format, vf32 step, vf32 per_d) {
    return 2.0F * f32_clamp(f32_round(step * (per_d * 0.5F) - 0.5F), 0, (float)format->top_scale) + 1.0F;
}

/* A block's d, as the search uses it. */
typedef struct {
    vf32 d;
    vf32 to_stored; /* The factor that gives the F16 field. */
} block_scale;

INLINE vf32 storable_d(vf32 d, vf32 to_stored) {
    return f32_round_to_f16(f32_clamp(d * to_stored, F16_LEAST, F16_LARGEST)) / to_stored;
}

/* Each group's best fit among the trials, and its step. */
static inline void find_leaders(const grid_format *format, const trial_pool *pool, grid_fit *fits, vf32 *steps) {
    for (size_t g = 0; g < groups_in(format); g++) {
        grid_fit fit = pool->trials[0].fits[g];
        vf32 least = group_error(&pool->trials[0], g);
        for (size_t t = 1; t < pool->count; t++) {
            const vf32 error = group_error(&pool->trials[t], g);
            fit = select_fit(error < least, pool->trials[t].fits[g], fit);
            least = f32_min(error, least);
        }
        fits[g] = fit;
        steps[g] = best_step(fit);
    }
}

/* A least-squares fit shrinks the values, and this factor on d undoes part of that. A close fit shrinks them little, so
 * there it tapers off, which bounds the share that it adds to the error. */
static inline vf32 enlargement(const grid_batch *batch, const grid_fit *fits, const vf32 *steps) {
    vf32 signal = {0}, explained = {0};
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        signal += batch->group_sums[g].wxx;
        explained -= error_at(fits[g], steps[g]);
    }
    const vf32 misfit = (signal / explained - 1.0F) / batch->tuning->boost.full_from;
    return 1.0F + batch->tuning->boost.share * f32_sqrt(f32_clamp(misfit, 0, 1));
}

/* Puts the largest step on a few places around the top multiple, and keeps the d that rounds all the steps best. */
static inline block_scale choose_d(const grid_batch *batch, const trial_pool *pool) {
    static const float offsets[] = {1.5F, 0.7F, -0.1F, -0.9F, -1.7F, -2.5F};
    const grid_format *format = batch->format;
    grid_fit fits[GRID_MOST_GROUPS];
    vf32 steps[GRID_MOST_GROUPS], largest = {0}, least = f32_all(__builtin_inff());
    find_leaders(format, pool, fits, steps);
    for (size_t g = 0; g < groups_in(format); g++) largest = f32_max(largest, steps[g]);
    block_scale best = {.to_stored = batch->peak / format->unit * enlargement(batch, fits, steps)};
    for (size_t t = 0; t < INGOT_COUNT_OF(offsets); t++) {
        const float place = (float)(2 * format->top_scale + 1) + offsets[t];
        const vf32 per_d = 1.0F / storable_d(largest * (1 / place), best.to_stored);
        grid_fit block = {{0}, {0}};
        for (size_t g = 0; g < groups_in(format); g++)
            add_multiple(&block, fits[g], multiple_for(format, steps[g], per_d));
        const vf32 d = storable_d(block.cross / block.square, best.to_stored), error = error_at(block, d);
        best.d = f32_select(error < least, d, best.d);
        least = f32_min(error, least);
    }
    return best;
}

/* The error at a step, divided by twice that step: enough to compare picks. */
INLINE vf32 rank_at(grid_fit fit, vf32 half_step) { return half_step * fit.square - fit.cross; }

/* The rank of a group whose spans each take their best pick out of all the trials. */
INLINE vf32 mixed_rank(const trial_pool *pool, size_t first_span, size_t spans, vf32 half_step) {
    vf32 total = {0};
    for (size_t span = first_span; span < first_span + spans; span += 2) {
        vf32 least[2] = {f32_all(__builtin_inff()), f32_all(__builtin_inff())};
        for (size_t t = 0; t < pool->count; t++) {
            UNROLLED
            for (size_t k = 0; k < 2; k++)
                least[k] = f32_min(least[k], rank_at(pool->trials[t].picks[span + k].fit, half_step));
        }
        total += least[0] + least[1];
    }
    return total;
}

/* Leaves a group's best picks in the first trial. Each trial proposes the multiple of d that is nearest its own step.
 * Spans that share a shift must all come from one trial. */
static inline void settle_group(const grid_format *format, trial_pool *pool, size_t group, vf32 d, vf32 per_d) {
    const size_t spans = spans_in_group(format), first = group * spans;
    const bool mixes = format->signing != GRID_SHIFT_PER_GROUP;
    vf32 least = f32_all(__builtin_inff()), best_half_step = {0};
    vi32 winner = {0};
    for (size_t t = 0; t < pool->count; t++) {
        const vf32 half_step = multiple_for(format, pool->trials[t].steps[group], per_d) * d * 0.5F;
        const vf32 error = half_step * (mixes ? mixed_rank(pool, first, spans, half_step)
                                              : rank_at(pool->trials[t].fits[group], half_step));
        best_half_step = f32_select(error < least, half_step, best_half_step);
        winner = i32_select(error < least, i32_all((int)t), winner);
        least = f32_min(error, least);
    }
    for (size_t span = first; span < first + spans; span++) {
        grid_pick pick = pool->trials[0].picks[span];
        vf32 least_rank = rank_at(pick.fit, best_half_step);
        for (size_t t = 1; t < pool->count; t++) {
            const vf32 rank = rank_at(pool->trials[t].picks[span].fit, best_half_step);
            pick = select_pick(mixes ? rank < least_rank : winner == (int)t, pool->trials[t].picks[span], pick);
            least_rank = f32_min(rank, least_rank);
        }
        pool->trials[0].picks[span] = pick;
    }
    fit_group(&pool->trials[0], group, spans);
}

/* Reduces the pool to one trial. */
static inline void settle(const grid_format *format, trial_pool *pool, vf32 d) {
    const vf32 per_d = 1.0F / d;
    for (size_t g = 0; g < groups_in(format) && pool->count > 1; g++) settle_group(format, pool, g, d, per_d);
    pool->count = 1;
}

#endif
