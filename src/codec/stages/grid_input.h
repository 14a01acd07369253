/* The first stages of the grid search: from floats to weighted magnitudes, and a first guess at each group's step. */
#ifndef INGOT_CODEC_STAGES_GRID_INPUT_H
#define INGOT_CODEC_STAGES_GRID_INPUT_H

#include "base/checked.h"
#include "codec/stages/grid_search.h"
#include "codec/stages/lanes.h"

/* Transposes the values, and returns the bits of each block's largest magnitude. */
static inline vi32 load_blocks(const float *values, grid_batch *batch) {
    const size_t group_values = batch->format->group_values;
    vi32 block_peak = {0};
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        vi32 peak = {0};
        for (size_t i = g * group_values; i < (g + 1) * group_values; i += GRID_RUN_VALUES) {
            vf32 run[GRID_RUN_VALUES];
            load_lanes(values + i, GRID_BLOCK_VALUES, GRID_RUN_VALUES, run);
            UNROLLED
            for (size_t k = 0; k < GRID_RUN_VALUES; k++) {
                batch->values[i + k] = run[k];
                peak = i32_max(peak, magnitude_bits(run[k]));
            }
        }
        batch->peaks[g] = (vf32)peak;
        block_peak = i32_max(block_peak, peak);
    }
    return block_peak;
}

/* Divides the `usable` blocks by their peak, so that no later product overflows or vanishes, and zeroes the others.
 * Returns the mean square. */
static inline vf32 normalise(grid_batch *batch, vi32 usable, vf32 peak) {
    const vf32 per_peak = 1.0F / peak;
    vf32 sums[4] = {{0}};
    for (size_t i = 0; i < GRID_BLOCK_VALUES; i += 4) {
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const vf32 x = f32_or_zero(usable, batch->values[i + k]) * per_peak;
            batch->values[i + k] = x;
            sums[k] += x * x;
        }
    }
    for (size_t g = 0; g < groups_in(batch->format); g++)
        batch->peaks[g] = f32_or_zero(usable, batch->peaks[g]) * per_peak;
    return f32_max((sums[0] + sums[1]) + (sums[2] + sums[3]), f32_all(1)) / GRID_BLOCK_VALUES;
}

static inline void weigh_values(grid_batch *batch, const float *importance, vf32 mean_square) {
    const grid_tuning *tuning = batch->tuning;
    const size_t group_values = batch->format->group_values;
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        const vf32 floor =
            mean_square * tuning->weight.mean_floor + batch->peaks[g] * batch->peaks[g] * tuning->weight.peak_floor;
        for (size_t i = g * group_values; i < (g + 1) * group_values; i += 4) {
            vf32 columns[4] = {f32_all(1), f32_all(1), f32_all(1), f32_all(1)};
            if (importance) load_lanes(importance + i, GRID_BLOCK_VALUES, 4, columns);
            UNROLLED
            for (size_t k = 0; k < 4; k++) {
                const vf32 x = batch->values[i + k];
                vf32 root = f32_sqrt(x * x + floor);
                if (!tuning->weight.squared) root = f32_sqrt(root * columns[k]);
                batch->roots[i + k] = root;
                batch->values[i + k] = x * root;
            }
        }
    }
}

/* Makes a run positive, and returns its signs. */
INLINE vi32 take_signs(vf32 *values) {
    vi32 signs = {0};
    UNROLLED
    for (int i = 0; i < GRID_RUN_VALUES; i++) {
        signs |= (vi32)values[i] >> 31 & i32_all(1 << i);
        values[i] = f32_abs(values[i]);
    }
    return signs;
}

/* If an odd number of signs are set, flips the one with the least w |x|, whose value then becomes negative. */
INLINE vi32 make_even(vi32 signs, vf32 *values, const vf32 *roots) {
    vi32 cheapest = i32_all(INT32_MIN), parity = signs ^ signs >> 4;
    parity ^= parity >> 2;
    parity ^= parity >> 1;
    UNROLLED
    for (int i = 0; i < GRID_RUN_VALUES; i++) cheapest = i32_max(cheapest, ~((vi32)(values[i] * roots[i]) | 7) | i);
    const vi32 place = (cheapest & 7) | ((parity & 1) - 1); /* -1 if the run is even. */
    UNROLLED
    for (int i = 0; i < GRID_RUN_VALUES; i++) {
        signs ^= (place == i) & i32_all(1 << i);
        values[i] = (vf32)((vi32)values[i] | ((place == i) & INT32_MIN));
    }
    return signs;
}

static inline void split_signs(grid_batch *batch, vi32 *signs) {
    for (size_t run = 0; run < GRID_RUNS; run++) {
        vf32 *values = batch->values + run * GRID_RUN_VALUES;
        signs[run] = take_signs(values);
        if (batch->format->signing == GRID_EVEN_SIGNS) {
            signs[run] = make_even(signs[run], values, batch->roots + run * GRID_RUN_VALUES);
        }
    }
}

INLINE void sum_spans_of(size_t span_values, grid_batch *batch) {
    for (size_t span = 0; span < GRID_BLOCK_VALUES / span_values; span++) {
        grid_moments sums = {{0}, {0}, {0}};
        vf32 largest_root = {0};
        UNROLLED
        for (size_t i = 0; i < span_values; i++) {
            const vf32 root = batch->roots[span * span_values + i], value = batch->values[span * span_values + i];
            sums.w += root * root;
            sums.wx += root * value;
            sums.wxx += value * value;
            largest_root = f32_max(largest_root, root);
        }
        batch->span_sums[span] = sums;
        batch->largest_weights[span] = largest_root * largest_root;
    }
}

static inline void sum_moments(grid_batch *batch) {
    const size_t spans = spans_in_group(batch->format);
    if (batch->format->shape.span_values == 8) {
        sum_spans_of(8, batch);
    } else {
        sum_spans_of(4, batch);
    }
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        grid_moments sums = {{0}, {0}, {0}};
        for (size_t span = g * spans; span < (g + 1) * spans; span++) {
            sums.w += batch->span_sums[span].w;
            sums.wx += batch->span_sums[span].wx;
            sums.wxx += batch->span_sums[span].wxx;
        }
        batch->group_sums[g] = sums;
    }
}

static inline vf32 guess_step(const grid_batch *batch, size_t group) {
    const vf32 rms = f32_sqrt(batch->group_sums[group].wxx / batch->group_sums[group].w);
    const vf32 gap = rms * batch->tuning->guess.by_rms + batch->peaks[group] * batch->tuning->guess.by_peak;
    return f32_max(gap / (float)batch->format->shape.gap, f32_all(GRID_LEAST_STEP));
}

/* The fits, shifted up and shifted down, of levels of 0 up to the threshold and of 8 or -8 beyond it. */
INLINE void fit_ternary(const grid_batch *batch, size_t group, vf32 threshold, grid_fit fits[2]) {
    const size_t group_values = batch->format->group_values;
    vf32 cross = {0}, square = {0}, balance = {0};
    for (size_t i = group * group_values; i < (group + 1) * group_values; i++) {
        const vf32 value = batch->values[i];
        const vf32 root = f32_or_zero(f32_abs(value) > threshold * batch->roots[i], batch->roots[i]);
        const vf32 weight = root * root;
        cross += root * f32_abs(value);
        square += weight;
        balance += (vf32)((vi32)weight | ((vi32)value & INT32_MIN));
    }
    const grid_moments *sums = &batch->group_sums[group];
    fits[0] = (grid_fit){8.0F * cross + sums->wx, 64.0F * square + 16.0F * balance + sums->w};
    fits[1] = (grid_fit){8.0F * cross - sums->wx, 64.0F * square - 16.0F * balance + sums->w};
}

/* IQ1's grid is dense enough that the step and shift that suit free rounding suit it too, and that is far cheaper to
 * try. The thresholds are shares of the guessed gap, and stay below the peak: the shift alone needs a huge step. */
static inline void refine_ternary_guess(const grid_batch *batch, size_t group, vf32 *step, vf32 *shift) {
    static const float thresholds[] = {0.36F, 0.48F, 0.64F, 0.85F};
    const vf32 gap = f32_min(*step * (float)batch->format->shape.gap, batch->peaks[group] * 1.15F);
    vf32 least = f32_all(__builtin_inff());
    *shift = f32_all(1);
    for (size_t t = 0; t < INGOT_COUNT_OF(thresholds); t++) {
        grid_fit fits[2];
        fit_ternary(batch, group, gap * thresholds[t], fits);
        UNROLLED
        for (size_t k = 0; k < 2; k++) {
            const vf32 fitted = best_step(fits[k]), error = error_at(fits[k], fitted);
            *step = f32_select(error < least, fitted, *step);
            *shift = f32_select(error < least, f32_all(k == 0 ? 1.0F : -1.0F), *shift);
            least = f32_min(error, least);
        }
    }
}

#endif
