/* Finds the entry with the least weighted error, out of the whole grid.
 *
 * An entry's cost is that of its column plus that of its row (see grids.h). So the best entry is the least, over the
 * rows, of a row's cost plus that of its cheapest column. This takes only additions and minimums, in an order that
 * does not depend on the values, so each 16-bit lane runs a search of its own. */
#ifndef INGOT_CODEC_STAGES_GRID_NEAREST_H
#define INGOT_CODEC_STAGES_GRID_NEAREST_H

#include "codec/simd/saturate.h"
#include "codec/stages/grid_search.h"

enum {
    SEARCH_VECTORS = 2, /* Vectors that share each step of the plan. With more, the terms outgrow the cache. */
    SEARCH_PICKS = 2 * SEARCH_VECTORS,
    MOST_ELEMENTS = 8,
    MOST_RADIX = 8,
    MOST_QUARTERS = 9,
    /* The length of the anchor's residuals. Twice its square over 2^15 is a cost that leaves room for a column. */
    ANCHOR_DISTANCE = 32600,
};

/* What is fixed at compile time. */
typedef struct {
    size_t elements, radix;
    size_t anchor; /* A digit that makes an entry when every element has it. */
    bool shifted;
} grid_shape;

INLINE size_t quarters_of(grid_shape shape) { return shape.elements == 8 ? shape.radix * shape.radix : shape.radix; }
INLINE size_t side_of(grid_shape shape) { return quarters_of(shape) * quarters_of(shape); }

/* The low bits of a cost carry the column that it came from. */
INLINE uint16_t column_mask(grid_shape shape) { return side_of(shape) > 64 ? 127 : 63; }

/* For each element, times the root of its weight: how far it lies from the anchor's level, and the gap between levels.
 * Both are integers in the low 16 bits. They are scaled so that the anchor's cost just fits, and so the best entry's
 * does too. */
typedef struct {
    vi32 distance[MOST_ELEMENTS], gap[MOST_ELEMENTS];
} fixed_run;

INLINE void fix_run(grid_shape shape, const grid_batch *batch, size_t first, vf32 per_step, vf32 shift,
                    fixed_run *run) {
    const grid_levels levels = batch->format->levels;
    const vf32 per_gap = per_step / (float)levels.gap;
    const vf32 anchor = (shift + (float)levels.lowest) / (float)levels.gap + (float)shape.anchor;
    vf32 distances[MOST_ELEMENTS], total = {0}, largest = {0};
    vf32 roots[8];
    vf32 second = {0};
    for (size_t i = 0; i < shape.elements; i++) {
        vf32 r = batch->roots[first + i];
        second = f32_max(second, f32_min(r, largest));
        largest = f32_max(largest, r);
    }
    largest = f32_min(largest, second * batch->tuning->cap);
    UNROLLED
    for (size_t i = 0; i < shape.elements; i++) {
        roots[i] = f32_min(batch->roots[first + i], largest);
        distances[i] = (anchor - batch->values[first + i] * per_gap) * roots[i];
        total += distances[i] * distances[i];
    }
    const vf32 scale = (float)ANCHOR_DISTANCE / f32_max(f32_sqrt(total), largest);
    UNROLLED
    for (size_t i = 0; i < shape.elements; i++) {
        run->distance[i] = (vi32)(distances[i] * scale + ROUNDING_BIAS);
        run->gap[i] = (vi32)(roots[i] * scale + ROUNDING_BIAS);
    }
}

INLINE vu16 cost_of(vi16 distance) {
    const vu16 half = (vu16)i16_mul_round(distance, distance);
    return u16_add_saturated(half, half);
}

/* The cost of each digit for element i of two runs. */
INLINE void cost_digits(grid_shape shape, const fixed_run runs[2], size_t i, vi16 top_share, vu16 *costs) {
    const vi16 gap = i16_pair(runs[0].gap[i], runs[1].gap[i]);
    vi16 distance = i16_pair(runs[0].distance[i], runs[1].distance[i]);
    if (shape.anchor == 1) costs[0] = cost_of(i16_add_saturated(distance, -gap));
    UNROLLED
    for (size_t digit = shape.anchor; digit < shape.radix - 1; digit++) {
        costs[digit] = cost_of(distance);
        distance = i16_add_saturated(distance, gap);
    }
    costs[shape.radix - 1] = cost_of(i16_add_saturated(distance, i16_mul_round(gap, top_share)));
}

typedef struct {
    vu16 of[SEARCH_VECTORS];
} cost_set;

/* The costs of each quarter of an entry: of one element, or two. */
typedef struct {
    cost_set at[4][MOST_QUARTERS];
} quarter_costs;

INLINE void cost_quarters(grid_shape shape, const fixed_run runs[2], vi16 top_share, size_t v,
                          quarter_costs *quarters) {
    for (size_t q = 0; q < 4; q++) {
        vu16 low[MOST_RADIX], high[MOST_RADIX];
        cost_digits(shape, runs, q * shape.elements / 4, top_share, low);
        if (shape.elements == 8) cost_digits(shape, runs, 2 * q + 1, top_share, high);
        UNROLLED
        for (size_t k = 0; k < quarters_of(shape); k++) {
            const vu16 cost =
                shape.elements == 8 ? u16_add_saturated(low[k % shape.radix], high[k / shape.radix]) : low[k];
            quarters->at[q][k].of[v] = cost;
        }
    }
}

/* Fills in the first `side` terms of `columns`, and the costs of the rows. */
INLINE void cost_halves(grid_shape shape, const quarter_costs *quarters, cost_set *columns, cost_set *rows) {
    const size_t count = quarters_of(shape);
    const uint16_t cost_mask = (uint16_t)~column_mask(shape);
    for (size_t v = 0; v < SEARCH_VECTORS; v++) {
        vu16 column = {0};
        for (size_t high = 0; high < count; high++) {
            UNROLLED
            for (size_t low = 0; low < count; low++, column += 1) {
                columns[high * count + low].of[v] =
                    (u16_add_saturated(quarters->at[0][low].of[v], quarters->at[1][high].of[v]) & cost_mask) | column;
                rows[high * count + low].of[v] =
                    u16_add_saturated(quarters->at[2][low].of[v], quarters->at[3][high].of[v]) & cost_mask;
            }
        }
    }
}

INLINE cost_set cheaper_of(cost_set a, cost_set b) {
    UNROLLED
    for (size_t v = 0; v < SEARCH_VECTORS; v++) a.of[v] = u16_min(a.of[v], b.of[v]);
    return a;
}

/* The cell of the cheapest entry. */
INLINE cost_set run_plan(grid_shape shape, const ingot_grid_plan *plan, cost_set *terms, const cost_set *rows) {
    for (size_t m = 0; m < plan->merge_count; m++) {
        terms[side_of(shape) + m] = cheaper_of(terms[plan->merges[m][0]], terms[plan->merges[m][1]]);
    }
    cost_set least, best_row = {{{0}}};
    for (size_t v = 0; v < SEARCH_VECTORS; v++) least.of[v] = ~(vu16){0};
    const uint8_t *term = plan->row_terms;
    for (size_t r = 0; r < plan->row_count; r++) {
        const uint8_t *end = term + plan->rows[r].term_count;
        cost_set column = terms[*term++];
        while (term != end) column = cheaper_of(column, terms[*term++]);
        const vi16 row = i16_all(plan->rows[r].number);
        UNROLLED
        for (size_t v = 0; v < SEARCH_VECTORS; v++) {
            const vu16 cost = u16_add_saturated(column.of[v], rows[plan->rows[r].number].of[v]);
            least.of[v] = u16_min(least.of[v], cost);
            best_row.of[v] = (vu16)i32_select((vi32)(cost == least.of[v]), (vi32)row, (vi32)best_row.of[v]);
        }
    }
    for (size_t v = 0; v < SEARCH_VECTORS; v++) {
        best_row.of[v] = best_row.of[v] * (uint16_t)side_of(shape) + (least.of[v] & column_mask(shape));
    }
    return best_row;
}

/* The sums of two picks, whose values start at `first`, in full precision. */
INLINE void measure_picks(grid_shape shape, const grid_batch *batch, size_t first, vi16 cells, grid_pick picks[2]) {
    const grid_levels levels = batch->format->levels;
    const vi16 per_radix = i16_all((int16_t)((65535 + shape.radix) / shape.radix));
    vf32 cross[2] = {{0}}, square[2] = {{0}};
    picks[0].cell = (vi32)cells & 0xFFFF;
    picks[1].cell = (vi32)cells >> 16;
    UNROLLED
    for (size_t i = 0; i < shape.elements; i++) {
        const vi16 rest = i16_mul_high(cells, per_radix), digit = cells - rest * (int16_t)shape.radix;
        const vi16 both =
            digit * levels.gap + levels.lowest + ((digit == (int16_t)(shape.radix - 1)) & levels.top_extra);
        cells = rest;
        UNROLLED
        for (size_t k = 0; k < 2; k++) {
            const size_t at = first + k * shape.elements + i;
            vf32 level = i32_to_f32((k == 0 ? (vi32)((vu32)both << 16) : (vi32)both) >> 16);
            if (shape.shifted) level += picks[k].shift;
            const vf32 weighted = level * batch->roots[at];
            cross[k] += weighted * (batch->values[at] * batch->roots[at]);
            square[k] += weighted * weighted;
        }
    }
    for (size_t k = 0; k < 2; k++) {
        picks[k].cross = cross[k];
        picks[k].square = square[k];
    }
}

/* Behaves as grid_format.find_nearest. */
INLINE void find_nearest_entries(grid_shape shape, const grid_batch *batch, const vf32 *steps, grid_pick *picks) {
    const grid_levels levels = batch->format->levels;
    const vi16 top_share = i16_all((int16_t)(32768 * levels.top_extra / levels.gap));
    for (size_t p = 0; p < GRID_BLOCK_VALUES / shape.elements; p += SEARCH_PICKS) {
        quarter_costs quarters;
        for (size_t v = 0; v < SEARCH_VECTORS; v++) {
            fixed_run runs[2];
            const size_t pick = p + 2 * v, first = pick * shape.elements;
            const vf32 per_step = 1.0F / steps[first / batch->format->group_values];
            for (size_t k = 0; k < 2; k++) {
                fix_run(shape, batch, first + k * shape.elements, per_step, picks[pick + k].shift, &runs[k]);
            }
            cost_quarters(shape, runs, top_share, v, &quarters);
        }
        cost_set terms[GRID_MOST_TERMS], rows[GRID_LONGEST_SIDE];
        cost_halves(shape, &quarters, terms, rows);
        const cost_set cells = run_plan(shape, batch->plan, terms, rows);
        for (size_t v = 0; v < SEARCH_VECTORS; v++) {
            measure_picks(shape, batch, (p + 2 * v) * shape.elements, (vi16)cells.of[v], picks + p + 2 * v);
        }
    }
}

#endif
