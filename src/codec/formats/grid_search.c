/* The search that the IQ1, IQ2 and IQ3 encoders share. Each lane is one block. */
#include "codec/stages/grid_search.h"

#include "codec/stages/lanes.h"

/* Relative to the block's peak. A group this small gets the least scale anyway. */
#define LEAST_STEP 0x1p-16F

static size_t groups_in(const grid_format *format) { return GRID_BLOCK_VALUES / format->group_values; }
static size_t picks_in_group(const grid_format *format) { return format->group_values / format->entry_values; }
static bool has_shifts(const grid_format *format) { return format->signing >= GRID_SHIFT_PER_GROUP; }

/* Returns the unit of the values. A refused block becomes zeros. */
static vf32 load_values(const float *values, grid_batch *batch, uint32_t *refused) {
    vi32 peak = {0};
    for (size_t i = 0; i < GRID_BLOCK_VALUES; i += 4) {
        load_lanes(values + i, GRID_BLOCK_VALUES, 4, batch->values + i);
        UNROLLED
        for (size_t k = 0; k < 4; k++) peak = i32_max(peak, magnitude_bits(batch->values[i + k]));
    }
    const vi32 accepted = peak <= (vi32)f32_all(batch->format->largest);
    const vi32 usable = accepted & (peak > (vi32)f32_all(0x1p-40F));
    *refused = lanes_set(~accepted);
    const vf32 unit = f32_select(usable, (vf32)peak, f32_all(1)), per_unit = 1.0F / unit;
    for (size_t i = 0; i < GRID_BLOCK_VALUES; i++) batch->values[i] = f32_or_zero(usable, batch->values[i]) * per_unit;
    return unit;
}

static void weigh_values(const float *importance, grid_batch *batch) {
    const vf32 *x = batch->values;
    vf32 sums[4] = {{0}};
    for (size_t i = 0; i < GRID_BLOCK_VALUES; i += 4) {
        UNROLLED
        for (size_t k = 0; k < 4; k++) sums[k] += x[i + k] * x[i + k];
    }
    const vf32 variance = f32_max((sums[0] + sums[1]) + (sums[2] + sums[3]), f32_all(1)) / GRID_BLOCK_VALUES;
    const vf32 floor = variance * batch->tuning->floor;
    for (size_t i = 0; i < GRID_BLOCK_VALUES; i += 4) {
        vf32 columns[4];
        if (importance) load_lanes(importance + i, GRID_BLOCK_VALUES, 4, columns);
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const vf32 root = f32_sqrt(x[i + k] * x[i + k] + floor);
            batch->roots[i + k] = importance                     ? f32_sqrt(root * columns[k])
                                  : batch->format->plain_squares ? root
                                                                 : f32_sqrt(root);
        }
    }
}

/* Where the number of negatives must be even, the value that minds least gets the wrong sign, and stays negative. */
static vi32 take_signs(vf32 *x, const vf32 *roots, bool even) {
    vi32 signs = {0}, odd = {0}, cheapest = i32_all(INT32_MIN);
    UNROLLED
    for (int i = 0; i < GRID_RUN_VALUES; i++) {
        const vi32 negative = (vi32)x[i] >> 31;
        signs |= negative & 1 << i;
        odd ^= negative;
        x[i] = f32_abs(x[i]);
        if (even) cheapest = i32_max(cheapest, (~(vi32)(x[i] * roots[i] * roots[i]) & ~7) | i);
    }
    if (!even) return signs;
    UNROLLED
    for (int i = 0; i < GRID_RUN_VALUES; i++) {
        const vi32 flipped = odd & ((cheapest & 7) == i);
        signs ^= flipped & 1 << i;
        x[i] = (vf32)((vi32)x[i] | (flipped & INT32_MIN));
    }
    return signs;
}

static void guess_steps(const grid_batch *batch, vf32 *steps) {
    const grid_format *format = batch->format;
    for (size_t g = 0; g < groups_in(format); g++) {
        vf32 squares = {0}, weights = {0}, peak = {0};
        for (size_t i = g * format->group_values; i < (g + 1) * format->group_values; i++) {
            const vf32 square = batch->values[i] * batch->values[i];
            vf32 w = batch->roots[i];
            if (batch->tuning->power == 0) w = f32_all(1);
            if (batch->tuning->power == 2) w = w * w;
            squares += square * w;
            weights += w;
            peak = f32_max(peak, square);
        }
        steps[g] =
            f32_max((f32_sqrt(squares / weights) * batch->tuning->by_rms + f32_sqrt(peak) * batch->tuning->by_peak) /
                        (float)format->levels.gap,
                    f32_all(LEAST_STEP));
    }
}

typedef struct {
    vf32 cross, square;
} fit;

INLINE fit fit_of(const grid_pick *picks, size_t count) {
    fit sums = {picks[0].cross, picks[0].square};
    for (size_t p = 1; p < count; p++) {
        sums.cross += picks[p].cross;
        sums.square += picks[p].square;
    }
    return sums;
}

INLINE vf32 best_step(fit sums) { return f32_max(sums.cross / sums.square, f32_all(LEAST_STEP)); }
INLINE vf32 error_at(fit sums, vf32 step) { return step * (step * sums.square - 2.0F * sums.cross); }

INLINE void replace_picks(vi32 where, grid_pick *picks, const grid_pick *rivals, size_t count) {
    for (size_t p = 0; p < count; p++) {
        picks[p].cell = i32_select(where, rivals[p].cell, picks[p].cell);
        picks[p].shift = f32_select(where, rivals[p].shift, picks[p].shift);
        picks[p].cross = f32_select(where, rivals[p].cross, picks[p].cross);
        picks[p].square = f32_select(where, rivals[p].square, picks[p].square);
    }
}

/* Takes each rival that is better at its group's step. */
static void merge_at(const grid_format *format, const vf32 *steps, grid_pick *picks, const grid_pick *rivals) {
    const size_t count = picks_in_group(format), together = format->signing == GRID_SHIFT_PER_GROUP ? count : 1;
    for (size_t g = 0; g < groups_in(format); g++) {
        for (size_t p = g * count; p < (g + 1) * count; p += together) {
            const vi32 better =
                error_at(fit_of(rivals + p, together), steps[g]) < error_at(fit_of(picks + p, together), steps[g]);
            replace_picks(better, picks + p, rivals + p, together);
        }
    }
}

/* Takes each group of rivals that is better when both sides have their best steps. */
static void merge_freely(const grid_format *format, grid_pick *picks, const grid_pick *rivals) {
    const size_t count = picks_in_group(format);
    for (size_t p = 0; p < groups_in(format) * count; p += count) {
        const fit ours = fit_of(picks + p, count), theirs = fit_of(rivals + p, count);
        replace_picks(error_at(theirs, best_step(theirs)) < error_at(ours, best_step(ours)), picks + p, rivals + p,
                      count);
    }
}

static void fit_steps(const grid_format *format, const grid_pick *picks, vf32 *steps) {
    const size_t count = picks_in_group(format);
    for (size_t g = 0; g < groups_in(format); g++) steps[g] = best_step(fit_of(picks + g * count, count));
}

static void find_with_shift(const grid_batch *batch, const vf32 *steps, float shift, grid_pick *picks) {
    for (size_t p = 0; p < GRID_BLOCK_VALUES / batch->format->entry_values; p++) picks[p].shift = f32_all(shift);
    batch->format->find_nearest(batch, steps, picks);
}

static void find_picks(const grid_batch *batch, const vf32 *steps, grid_pick *picks) {
    find_with_shift(batch, steps, has_shifts(batch->format) ? 1 : 0, picks);
    if (!has_shifts(batch->format)) return;
    grid_pick rivals[GRID_RUNS];
    find_with_shift(batch, steps, -1, rivals);
    if (batch->format->signing == GRID_SHIFT_PER_GROUP)
        merge_freely(batch->format, picks, rivals);
    else
        merge_at(batch->format, steps, picks, rivals);
}

/* The entry of the lowest levels is exact for a constant group, at a step far from the usual ones. */
static void try_flat(const grid_batch *batch, grid_pick *picks) {
    const grid_format *format = batch->format;
    const float level = format->levels.lowest;
    grid_pick rivals[GRID_MOST_PICKS];
    for (size_t p = 0; p < GRID_BLOCK_VALUES / format->entry_values; p++) {
        vf32 cross = {0}, square = {0};
        for (size_t i = p * format->entry_values; i < (p + 1) * format->entry_values; i++) {
            cross += batch->roots[i] * batch->roots[i] * batch->values[i];
            square += batch->roots[i] * batch->roots[i];
        }
        rivals[p] = (grid_pick){.cross = cross * level, .square = square * (level * level)};
    }
    merge_freely(format, picks, rivals);
}

static void try_steps(const grid_batch *batch, grid_pick *picks) {
    const grid_format *format = batch->format;
    vf32 guesses[GRID_MOST_GROUPS], steps[GRID_MOST_GROUPS];
    guess_steps(batch, guesses);
    find_picks(batch, guesses, picks);
    for (size_t t = 1; t < (size_t)batch->tuning->trials; t++) {
        grid_pick rivals[GRID_MOST_PICKS];
        fit_steps(format, picks, steps);
        for (size_t g = 0; g < groups_in(format); g++)
            steps[g] = f32_max((guesses[g] + (steps[g] - guesses[g]) * batch->tuning->follow), guesses[g] * 0.25F) *
                       batch->tuning->factors[t];
        find_picks(batch, steps, rivals);
        if (batch->tuning->mix > 0) {
            fit_steps(format, rivals, steps);
            merge_at(format, steps, rivals, picks);
        }
        merge_freely(format, picks, rivals);
    }
}

/* The odd multiple of d that is nearest to a step. */
INLINE vf32 multiple_for(const grid_format *format, vf32 step, vf32 per_d) {
    return 2.0F * f32_clamp(f32_round(step * per_d * 0.5F - 0.5F), 0, (float)format->top_scale) + 1.0F;
}

INLINE vf32 storable(vf32 d, vf32 unit, float least) {
    return f32_round_to_f16(f32_clamp(d * unit, least, F16_LARGEST));
}

/* Returns d, in the values' own unit. */
static vf32 choose_d(const grid_batch *batch, const grid_pick *picks, vf32 unit, vf32 *multiples) {
    const grid_format *format = batch->format;
    const size_t count = picks_in_group(format);
    fit fits[GRID_MOST_GROUPS];
    vf32 steps[GRID_MOST_GROUPS], largest = {0};
    for (size_t g = 0; g < groups_in(format); g++) {
        fits[g] = fit_of(picks + g * count, count);
        steps[g] = best_step(fits[g]);
        largest = f32_max(largest, steps[g]);
    }
    vf32 least_error = f32_all(__builtin_inff()), best = {0}, best_trial = {0};
    for (int t = 0; t < (int)batch->tuning->d_count; t++) {
        const vf32 trial = storable(largest * ((batch->tuning->d_first + batch->tuning->d_step * (float)t) /
                                               (float)(2 * format->top_scale + 1)),
                                    unit, F16_LEAST);
        const vf32 per_d = unit / trial;
        fit sums = {{0}, {0}};
        for (size_t g = 0; g < groups_in(format); g++) {
            const vf32 multiple = multiple_for(format, steps[g], per_d);
            sums.cross += multiple * fits[g].cross;
            sums.square += multiple * multiple * fits[g].square;
        }
        const vf32 d = storable(sums.cross / sums.square, unit, F16_LEAST) / unit, error = error_at(sums, d);
        best = f32_select(error < least_error, d, best);
        best_trial = f32_select(error < least_error, per_d, best_trial);
        least_error = f32_min(error, least_error);
    }
    for (size_t g = 0; g < groups_in(format); g++) multiples[g] = multiple_for(format, steps[g], 1.0F / best);
    return best;
}

static void polish(const grid_batch *batch, vf32 d, vf32 *multiples, grid_pick *picks, float offset) {
    const grid_format *format = batch->format;
    const size_t count = picks_in_group(format);
    vf32 steps[GRID_MOST_GROUPS];
    grid_pick rivals[GRID_MOST_PICKS];
    for (size_t g = 0; g < groups_in(format); g++)
        steps[g] = d * f32_clamp(multiples[g] + offset, 1, (float)(2 * format->top_scale + 1));
    for (size_t p = 0; p < groups_in(format) * count; p++) rivals[p].shift = picks[p].shift;
    format->find_nearest(batch, steps, rivals);
    merge_at(format, steps, rivals, picks);
    const vf32 per_d = 1.0F / d;
    for (size_t g = 0; g < groups_in(format); g++) {
        const fit ours = fit_of(picks + g * count, count), theirs = fit_of(rivals + g * count, count);
        const vf32 multiple = multiple_for(format, best_step(theirs), per_d);
        const vi32 better = error_at(theirs, d * multiple) < error_at(ours, d * multiples[g]);
        replace_picks(better, picks + g * count, rivals + g * count, count);
        multiples[g] = f32_select(better, multiple, multiples[g]);
    }
}

static void fill_fields(const grid_batch *batch, const grid_pick *picks, const vf32 *multiples, vf32 unit,
                        grid_fields *fields) {
    const grid_format *format = batch->format;
    const size_t count = picks_in_group(format);
    fit sums = {{0}, {0}};
    for (size_t g = 0; g < groups_in(format); g++) {
        const fit group = fit_of(picks + g * count, count);
        sums.cross += multiples[g] * group.cross;
        sums.square += multiples[g] * multiples[g] * group.square;
        fields->scales[g] = f32_to_nearest_i32(multiples[g]) >> 1;
    }
    uint16_t halves[LANES];
    store_f16_narrowed(halves, storable(sums.cross / sums.square, unit, 0));
    fields->d = (vi32)load_u16_widened(halves);
    for (size_t p = 0; p < groups_in(format) * count; p++) {
        for (size_t lane = 0; lane < LANES; lane++)
            fields->entries[p][lane] = batch->plan->entry_at[picks[p].cell[lane]];
        if (has_shifts(format)) fields->signs[p] = (picks[p].shift < 0) & 1;
    }
}

uint32_t ingot_grid_encode_batch(const grid_format *format, ingot_effort effort, const float *values,
                                 const float *importance, uint8_t *out) {
    (void)effort;
    grid_batch batch;
    batch.format = format;
    batch.tuning = &format->tuning[importance != NULL];
    batch.plan = ingot_grid_plan_get(format->grid);
    grid_fields fields;
    uint32_t refused;
    const vf32 unit = load_values(values, &batch, &refused) * (batch.tuning->boost / format->unit);
    weigh_values(importance, &batch);
    for (size_t run = 0; run < GRID_RUNS && !has_shifts(format); run++) {
        const size_t first = run * GRID_RUN_VALUES;
        fields.signs[run] = take_signs(batch.values + first, batch.roots + first, format->signing == GRID_EVEN_SIGNS);
    }
    grid_pick picks[GRID_MOST_PICKS];
    vf32 multiples[GRID_MOST_GROUPS];
    try_steps(&batch, picks);
    if (!has_shifts(format)) try_flat(&batch, picks);
    const vf32 d = choose_d(&batch, picks, unit, multiples);
    for (int t = 0; t < (int)batch.tuning->polish; t++)
        polish(&batch, d, multiples, picks, t == 0 ? 0 : t % 2 ? -2 : 2);
    fill_fields(&batch, picks, multiples, unit, &fields);
    format->write_blocks(&fields, out);
    return refused;
}
