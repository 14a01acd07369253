/* The search for the nearest entry, and the generated schedules that it follows, against a scan of the whole grid. */
#include "support/test.h"

#include <math.h>

#include "codec/grids/tables.h"
#include "codec/stages/grid_input.h"
#include "codec/stages/grid_nearest.h"

typedef struct {
    grid_format format;
    grid_schedule schedule;
    const uint16_t *entries;
    size_t count;
    int (*level_of)(uint16_t entry, size_t k);
} grid;

#define GRID(name, its_shape, level_of)                                                                             \
    (grid) {                                                                                                        \
        {.shape = its_shape, .group_values = 32, .entry_at = ingot_grid_tables.entry_at.name}, GRID_SCHEDULE(name), \
            name##_entries, INGOT_COUNT_OF(name##_entries), level_of                                                \
    }

/* One block in each lane, at a step of 1. */
typedef struct {
    float values[LANES][GRID_BLOCK_VALUES], weights[LANES][GRID_BLOCK_VALUES];
    float shift;
    size_t found[LANES][GRID_MOST_SPANS];
} problem;

static size_t spans_of(const grid *g) { return GRID_BLOCK_VALUES / g->format.shape.span_values; }
static double uniform(uint64_t *seed) { return (double)(test_random(seed) >> 11) * 0x1p-53; }

static void solve(const grid *g, problem *p) {
    static grid_batch batch;
    grid_pick picks[GRID_MOST_SPANS];
    vf32 steps[GRID_MOST_GROUPS], shifts[GRID_MOST_GROUPS];
    batch.format = &g->format;
    for (size_t i = 0; i < GRID_BLOCK_VALUES; i++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            batch.roots[i][lane] = sqrtf(p->weights[lane][i]);
            batch.values[i][lane] = batch.roots[i][lane] * p->values[lane][i];
        }
        steps[i % GRID_MOST_GROUPS] = f32_all(1);
        shifts[i % GRID_MOST_GROUPS] = f32_all(p->shift);
    }
    sum_moments(&batch);
    find_nearest_entries(g->format.shape, g->schedule, &batch, steps, shifts, picks);
    for (size_t span = 0; span < spans_of(g); span++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            const int cell = picks[span].cell[lane] & ((1 << GRID_SHIFT_BIT) - 1);
            assert_in_range(cell, 0, side_of(g->format.shape) * side_of(g->format.shape) - 1);
            p->found[lane][span] = g->format.entry_at[cell];
        }
    }
}

static double error_of(const grid *g, const problem *p, size_t lane, size_t span, size_t entry) {
    double error = 0;
    for (size_t k = 0; k < g->format.shape.span_values; k++) {
        const size_t i = span * g->format.shape.span_values + k;
        const double miss = (double)p->values[lane][i] - g->level_of(g->entries[entry], k) - p->shift;
        error += p->weights[lane][i] * miss * miss;
    }
    return error;
}

static void finds_every_entry(void **state) {
    const grid *g = *state;
    const size_t span_values = g->format.shape.span_values, spans = spans_of(g);
    static problem p;
    p.shift = is_shifted(g->format.shape) ? 1 : 0;
    for (size_t first = 0; first < g->count; first += LANES * spans) {
        for (size_t i = 0; i < LANES * GRID_BLOCK_VALUES; i++) {
            const int level = g->level_of(g->entries[(first + i / span_values) % g->count], i % span_values);
            p.values[i / GRID_BLOCK_VALUES][i % GRID_BLOCK_VALUES] = (float)level + p.shift;
            p.weights[i / GRID_BLOCK_VALUES][i % GRID_BLOCK_VALUES] = 1;
        }
        solve(g, &p);
        for (size_t n = 0; n < LANES * spans; n++)
            assert_int_equal(p.found[n / spans][n % spans], (first + n) % g->count);
    }
}

/* Costs have at least 9 bits, and each of an entry's four quarters is rounded down. The top of their range is the
 * anchor's error, or the cost of one gap if that is more. */
static double resolution(const grid *g, const problem *p, size_t lane, size_t span) {
    const grid_shape shape = g->format.shape;
    const size_t anchor = g->format.entry_at[is_shifted(shape) ? TERNARY_CELLS / 2 : 0];
    double range = error_of(g, p, lane, span, anchor);
    for (size_t i = span * shape.span_values; i < (span + 1) * shape.span_values; i++) {
        range = fmax(range, (double)p->weights[lane][i] * shape.gap * shape.gap);
    }
    return range * 4.5 / 512;
}

/* Later rounds have weights over more decades, and values further outside the grid. */
static void is_as_good_as_a_scan(void **state) {
    const grid *g = *state;
    const grid_shape shape = g->format.shape;
    static problem p;
    uint64_t seed = 1;
    for (int round = 0; round < 6; round++) {
        const double reach = (double)shape.radix * shape.gap * (round < 4 ? 1 : pow(30, round - 3));
        p.shift = is_shifted(shape) ? (float)(round % 2 * 2 - 1) : 0;
        for (size_t i = 0; i < LANES * GRID_BLOCK_VALUES; i++) {
            p.values[i % LANES][i / LANES] = (float)(reach * (uniform(&seed) - (is_shifted(shape) ? 0.5 : 0.1)));
            p.weights[i % LANES][i / LANES] = (float)pow(10, -2 * round * uniform(&seed));
        }
        solve(g, &p);
        for (size_t n = 0; n < LANES * spans_of(g); n++) {
            const size_t lane = n % LANES, span = n / LANES;
            double least = INFINITY;
            for (size_t entry = 0; entry < g->count; entry++) least = fmin(least, error_of(g, &p, lane, span, entry));
            assert_true(error_of(g, &p, lane, span, p.found[lane][span]) <= least + resolution(g, &p, lane, span));
        }
    }
}

#define CASES(name)                                                            \
    {#name " finds_every_entry", finds_every_entry, NULL, NULL, &name}, {      \
#name " is_as_good_as_a_scan", is_as_good_as_a_scan, NULL, NULL, &name \
    }

int main(void) {
    grid iq1 = GRID(iq1, IQ1_SHAPE, iq1_level);
    grid iq2_xxs = GRID(iq2_xxs, IQ2_SHAPE, iq2_level);
    grid iq2_xs = GRID(iq2_xs, IQ2_SHAPE, iq2_level);
    grid iq2_s = GRID(iq2_s, IQ2_SHAPE, iq2_level);
    grid iq3_xxs = GRID(iq3_xxs, IQ3_XXS_SHAPE, iq3_xxs_level);
    grid iq3_s = GRID(iq3_s, IQ3_S_SHAPE, iq3_s_level);
    const struct CMUnitTest tests[] = {CASES(iq1),   CASES(iq2_xxs), CASES(iq2_xs),
                                       CASES(iq2_s), CASES(iq3_xxs), CASES(iq3_s)};
    ingot_grid_tables_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
