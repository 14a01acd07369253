/* The search that the IQ1, IQ2 and IQ3 encoders share. Each lane is one block. */
#include "codec/stages/grid_search.h"

#include "codec/stages/grid_input.h"
#include "codec/stages/grid_trials.h"

/* Below this, even the least d would give more error than zeros do. */
#define LEAST_PEAK 0x1p-40F

/* Between the steps of the further rounds of the best effort. */
#define WIDE_RATIO 1.22F
#define NARROW_RATIO 1.07F

/* A step and a shift for each group. The shifts are 0 outside IQ1. */
typedef struct {
    vf32 steps[GRID_MOST_GROUPS], shifts[GRID_MOST_GROUPS];
} group_guesses;

/* Returns a bit for each block that is refused. */
static uint32_t read_input(grid_batch *batch, const float *values, const float *importance, vi32 *signs) {
    const vi32 peak = load_blocks(values, batch);
    const vi32 accepted = peak <= (vi32)f32_all(batch->format->largest),
               usable = accepted & (peak > (vi32)f32_all(LEAST_PEAK));
    batch->peak = f32_select(usable, (vf32)peak, f32_all(1));
    weigh_values(batch, importance, normalise(batch, usable, batch->peak));
    if (!has_shifts(batch->format)) split_signs(batch, signs);
    sum_moments(batch);
    return lanes_set(~accepted);
}

static void make_guesses(const grid_batch *batch, group_guesses *guesses) {
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        guesses->steps[g] = guess_step(batch, g);
        guesses->shifts[g] = f32_all(0);
        if (has_shifts(batch->format)) refine_ternary_guess(batch, g, &guesses->steps[g], &guesses->shifts[g]);
    }
}

/* Tries `count` steps, `ratio` apart and centred on the guesses, and settles them with what the pool already holds. */
static block_scale try_steps(const grid_batch *batch, const group_guesses *guesses, size_t count, float ratio,
                             trial_pool *pool) {
    float factor = 1;
    for (size_t t = 1; t < count; t++) factor /= __builtin_sqrtf(ratio);
    for (size_t t = 0; t < count; t++) {
        vf32 steps[GRID_MOST_GROUPS];
        for (size_t g = 0; g < groups_in(batch->format); g++) steps[g] = guesses->steps[g] * factor;
        add_trial(batch, steps, guesses->shifts, pool);
        factor *= ratio;
    }
    if (!has_shifts(batch->format)) try_flat_entry(batch, &pool->trials[pool->count - 1]);
    const block_scale scale = choose_d(batch, pool);
    settle(batch->format, pool, scale.d);
    return scale;
}

/* Tries each group at exactly its stored step, and at the stored steps on either side. */
static void try_stored_steps(const grid_batch *batch, vf32 d, trial_pool *pool) {
    const grid_format *format = batch->format;
    const grid_trial *best = &pool->trials[0];
    for (int offset = -2; offset <= 2; offset += 2) {
        group_guesses stored;
        for (size_t g = 0; g < groups_in(format); g++) {
            const vi32 shifted_down = best->picks[g * spans_in_group(format)].cell >> GRID_SHIFT_BIT;
            stored.steps[g] = d * f32_max(multiple_for(format, best->steps[g], 1.0F / d) + (float)offset, f32_all(1));
            stored.shifts[g] = i32_to_f32(1 - 2 * shifted_down);
        }
        add_trial(batch, stored.steps, stored.shifts, pool);
    }
    settle(format, pool, d);
}

/* For the best effort: a wide range of steps, then a narrow one around the best so far with the opposite shifts, and
 * last the stored steps. */
static block_scale search_further(const grid_batch *batch, group_guesses *guesses, trial_pool *pool) {
    try_steps(batch, guesses, GRID_MOST_TRIALS, WIDE_RATIO, pool);
    for (size_t g = 0; g < groups_in(batch->format); g++) {
        guesses->steps[g] = pool->trials[0].steps[g];
        guesses->shifts[g] = -guesses->shifts[g];
    }
    const block_scale scale = try_steps(batch, guesses, GRID_MOST_TRIALS, NARROW_RATIO, pool);
    try_stored_steps(batch, scale.d, pool);
    return scale;
}

/* Refits d for the last time. It may now round to zero. */
static void fill_scales(const grid_format *format, const grid_trial *best, block_scale scale, grid_fields *fields) {
    grid_fit block = {{0}, {0}};
    for (size_t g = 0; g < groups_in(format); g++) {
        const vf32 multiple = multiple_for(format, best->steps[g], 1.0F / scale.d);
        add_multiple(&block, best->fits[g], multiple);
        fields->scales[g] = f32_to_nearest_i32(multiple) >> 1;
    }
    uint16_t halves[LANES];
    store_f16_narrowed(halves, f32_clamp(block.cross / block.square * scale.to_stored, 0, F16_LARGEST));
    fields->d = (vi32)load_u16_widened(halves);
}

static void fill_entries(const grid_format *format, const grid_trial *best, grid_fields *fields) {
    for (size_t span = 0; span < GRID_BLOCK_VALUES / format->shape.span_values; span++) {
        const vi32 cell = best->picks[span].cell & ((1 << GRID_SHIFT_BIT) - 1);
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++) fields->entries[span][lane] = format->entry_at[cell[lane]];
        if (has_shifts(format)) fields->signs[span] = best->picks[span].cell >> GRID_SHIFT_BIT;
    }
}

uint32_t ingot_grid_encode_batch(const grid_format *format, ingot_effort effort, const float *values,
                                 const float *importance, uint8_t *out) {
    /* These are large, and each stage fills in its own part. */
    grid_batch batch;
    trial_pool pool;
    grid_fields fields;
    group_guesses guesses;
    batch.format = format;
    batch.tuning = importance ? format->with_importance : format->plain;
    pool.count = 0;

    const uint32_t refused = read_input(&batch, values, importance, fields.signs);
    make_guesses(&batch, &guesses);
    block_scale scale = try_steps(&batch, &guesses, batch.tuning->trials.count, batch.tuning->trials.ratio, &pool);
    if (effort == INGOT_EFFORT_BEST) scale = search_further(&batch, &guesses, &pool);
    fill_scales(format, &pool.trials[0], scale, &fields);
    fill_entries(format, &pool.trials[0], &fields);
    format->write_blocks(&fields, out);
    return refused;
}
