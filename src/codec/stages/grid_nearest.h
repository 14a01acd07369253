/* Finds the entry with the least weighted error, out of the whole grid.
 *
 * Think of a grid as a sparse square matrix: the first half of an entry's digits give its column, and the second half
 * its row. Its cost is that of its column plus that of its row. So the best entry is the least, over the rows, of a
 * row's cost plus that of its cheapest column. This takes only additions and minimums, in an order that does not
 * depend on the values, so each 16-bit lane runs a search of its own. */
#ifndef INGOT_CODEC_STAGES_GRID_NEAREST_H
#define INGOT_CODEC_STAGES_GRID_NEAREST_H

#include "base/checked.h"
#include "codec/grids/schedules.h"
#include "codec/simd/saturate.h"
#include "codec/stages/grid_search.h"

/* Unrolled, a schedule becomes straight code with constant addresses, which is over twice as fast. */
#if defined(INGOT_COMPACT_KERNELS) || defined(__clang__)
#define UNROLLED_SCHEDULE UNROLLED
#else
#define UNROLLED_SCHEDULE _Pragma("GCC unroll 1024")
#endif

/* A term is a column, or the cheaper of two earlier terms, which then serves every row that has both. */
typedef struct {
    const uint8_t *merges; /* Pairs of terms. Each makes a new term, numbered on from the columns. */
    const uint8_t *rows;   /* The terms of each row in turn, each list ending in END_OF_ROW. */
    size_t merge_count, rows_length;
} grid_schedule;

#define GRID_SCHEDULE(name) \
    ((grid_schedule){name##_merges, name##_rows, INGOT_COUNT_OF(name##_merges) / 2, INGOT_COUNT_OF(name##_rows)})

enum {
    END_OF_ROW = 255,
    MOST_SPAN_VALUES = 8,
    MOST_RADIX = 8,
    MOST_QUARTERS = 9,
    /* The length of the anchor's weighted residuals. It makes a cost just short of 2^16, with room for a column. */
    ANCHOR_DISTANCE = 32600,
};

INLINE bool is_shifted(grid_shape shape) { return shape.lowest < 0; }

/* The digit of the level nearest zero. Every grid has an entry of this digit alone, which bounds the best cost. */
INLINE int anchor_of(grid_shape shape) { return is_shifted(shape) ? 1 : 0; }

/* A quarter of a span has one value or two. This is the number of ways to give it digits. */
INLINE size_t quarters_of(grid_shape shape) { return shape.span_values == 8 ? shape.radix * shape.radix : shape.radix; }
INLINE size_t side_of(grid_shape shape) { return quarters_of(shape) * quarters_of(shape); }

/* The low bits of a cost carry the column that it came from. */
INLINE uint16_t column_mask(grid_shape shape) { return side_of(shape) > 64 ? 127 : 63; }

/* The factors that take a span to fixed point, such that the anchor's cost and every gap just fit. */
typedef struct {
    vf32 value, anchor, gap;
} span_factors;

INLINE span_factors factors_for(grid_shape shape, const grid_batch *batch, size_t span, vf32 step, vf32 shift) {
    const grid_moments *sums = &batch->span_sums[span];
    const vf32 anchor = step * (is_shifted(shape) ? shift : f32_all(shape.lowest)), gap = step * (float)shape.gap;
    const vf32 anchor_error = sums->wxx + anchor * (anchor * sums->w - 2.0F * sums->wx);
    const vf32 scale =
        (float)ANCHOR_DISTANCE / f32_sqrt(f32_max(anchor_error, batch->largest_weights[span] * gap * gap));
    return (span_factors){-scale, scale * anchor, scale * gap};
}

INLINE vu16 cost_of(vi16 distance) {
    const vu16 half = (vu16)i16_mul_round(distance, distance);
    return u16_add_saturated(half, half);
}

/* The cost of each digit, for value i in the low half of each lane and its twin in the next span in the high half. */
INLINE void cost_digits(grid_shape shape, const grid_batch *batch, size_t i, const span_factors factors[2],
                        vu16 *costs) {
    vi32 distances[2], gaps[2];
    UNROLLED
    for (size_t k = 0; k < 2; k++, i += shape.span_values) {
        const vf32 anchor = f32_fma(batch->roots[i], factors[k].anchor, f32_all(ROUNDING_BIAS));
        distances[k] = (vi32)f32_fma(batch->values[i], factors[k].value, anchor);
        gaps[k] = (vi32)f32_fma(batch->roots[i], factors[k].gap, f32_all(ROUNDING_BIAS));
    }
    const vi16 gap = i16_pair(gaps[0], gaps[1]);
    vi16 distance = i16_pair(distances[0], distances[1]);
    if (anchor_of(shape) == 1) costs[0] = cost_of(i16_add_saturated(distance, -gap));
    UNROLLED
    for (size_t digit = (size_t)anchor_of(shape); digit < shape.radix - 1; digit++) {
        costs[digit] = cost_of(distance);
        distance = i16_add_saturated(distance, gap);
    }
    const vi16 extra = i16_mul_round(gap, i16_all((int16_t)(32768 * shape.top_extra / shape.gap)));
    costs[shape.radix - 1] = cost_of(shape.top_extra ? i16_add_saturated(distance, extra) : distance);
}

/* The costs of each quarter of two spans. The first two quarters carry their share of the column's number. */
INLINE void cost_quarters(grid_shape shape, const grid_batch *batch, size_t first, const span_factors factors[2],
                          vu16 quarters[4][MOST_QUARTERS]) {
    const bool twins = shape.span_values == 8;
    UNROLLED
    for (size_t q = 0; q < 4; q++) {
        vu16 low[MOST_RADIX], high[MOST_RADIX];
        cost_digits(shape, batch, first + (twins ? 2 * q : q), factors, low);
        if (twins) cost_digits(shape, batch, first + 2 * q + 1, factors, high);
        const size_t place = q == 0 ? 1 : q == 1 ? quarters_of(shape) : 0;
        UNROLLED
        for (size_t k = 0; k < quarters_of(shape); k++) {
            const vu16 cost = twins ? u16_add_saturated(low[k % shape.radix], high[k / shape.radix]) : low[k];
            quarters[q][k] = (cost & (uint16_t)~column_mask(shape)) | (uint16_t)(k * place);
        }
    }
}

INLINE vu16 cost_half(grid_shape shape, vu16 quarters[2][MOST_QUARTERS], size_t number) {
    return u16_add_saturated(quarters[0][number % quarters_of(shape)], quarters[1][number / quarters_of(shape)]);
}

/* The cell of the cheapest entry. A cost that saturates loses its column, but cannot win against the anchor. */
INLINE vu16 run_schedule(grid_shape shape, grid_schedule schedule, vu16 quarters[4][MOST_QUARTERS]) {
    const uint16_t side = (uint16_t)side_of(shape);
    vu16 terms[END_OF_ROW];
    UNROLLED_SCHEDULE
    for (size_t column = 0; column < side; column++) terms[column] = cost_half(shape, quarters, column);
    UNROLLED_SCHEDULE
    for (size_t m = 0; m < schedule.merge_count; m++) {
        terms[side + m] = u16_min(terms[schedule.merges[2 * m]], terms[schedule.merges[2 * m + 1]]);
    }
    vu16 least = ~(vu16){0}, cheapest = least, rows_since_best = {0};
    size_t row = 0;
    UNROLLED_SCHEDULE
    for (size_t i = 0; i < schedule.rows_length; i++) {
        const bool starts_row = i == 0 || schedule.rows[i - 1] == END_OF_ROW;
        if (schedule.rows[i] != END_OF_ROW) {
            cheapest = starts_row ? terms[schedule.rows[i]] : u16_min(cheapest, terms[schedule.rows[i]]);
            continue;
        }
        const vu16 before = least;
        if (!starts_row) least = u16_min(least, u16_add_saturated(cheapest, cost_half(shape, quarters + 2, row)));
        rows_since_best = (rows_since_best + 1) & (vu16)(least == before);
        row++;
    }
    return ((uint16_t)(side - 1) - rows_since_best) * side + (least & column_mask(shape));
}

/* The picks of two spans, whose values start at `first`, with their fits in full precision. */
INLINE void measure_picks(grid_shape shape, const grid_batch *batch, size_t first, vi16 cells, vf32 shift,
                          grid_pick picks[2]) {
    const vi16 per_radix = i16_all((int16_t)((65535 + shape.radix) / shape.radix));
    const vi32 shift_bit = is_shifted(shape) ? (shift < 0) & 1 << GRID_SHIFT_BIT : i32_all(0);
    picks[0].cell = ((vi32)cells & 0xFFFF) | shift_bit;
    picks[1].cell = (vi32)cells >> 16 | shift_bit;
    grid_fit fits[2] = {{{0}, {0}}, {{0}, {0}}};
    UNROLLED
    for (size_t i = first; i < first + shape.span_values; i++) {
        const vi16 rest = i16_mul_high(cells, per_radix), digits = cells - rest * (int16_t)shape.radix;
        const vi16 levels =
            digits * shape.gap + shape.lowest + ((digits == (int16_t)(shape.radix - 1)) & shape.top_extra);
        cells = rest;
        UNROLLED
        for (size_t k = 0; k < 2; k++) {
            const size_t at = i + k * shape.span_values;
            const vf32 level = i32_to_f32((k == 0 ? (vi32)((vu32)levels << 16) : (vi32)levels) >> 16);
            const vf32 weighted = (is_shifted(shape) ? level + shift : level) * batch->roots[at];
            fits[k].cross = f32_fma(weighted, batch->values[at], fits[k].cross);
            fits[k].square = f32_fma(weighted, weighted, fits[k].square);
        }
    }
    picks[0].fit = fits[0];
    picks[1].fit = fits[1];
}

/* Behaves as grid_format.find_nearest. Each stage is a loop of its own, so that its long chains overlap. */
INLINE void find_nearest_entries(grid_shape shape, grid_schedule schedule, const grid_batch *batch, const vf32 *steps,
                                 const vf32 *shifts, grid_pick *picks) {
    const size_t spans = GRID_BLOCK_VALUES / shape.span_values;
    const int group_shift = __builtin_ctzll(spans_in_group(batch->format));
    span_factors factors[GRID_MOST_SPANS];
    vu16 cells[GRID_MOST_SPANS / 2];
    for (size_t span = 0; span < spans; span++) {
        factors[span] = factors_for(shape, batch, span, steps[span >> group_shift], shifts[span >> group_shift]);
    }
    for (size_t span = 0; span < spans; span += 2) {
        vu16 quarters[4][MOST_QUARTERS];
        cost_quarters(shape, batch, span * shape.span_values, factors + span, quarters);
        cells[span / 2] = run_schedule(shape, schedule, quarters);
    }
    for (size_t span = 0; span < spans; span += 2) {
        measure_picks(shape, batch, span * shape.span_values, (vi16)cells[span / 2], shifts[span >> group_shift],
                      picks + span);
    }
}

#endif
