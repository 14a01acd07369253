/* What a grid format tells the search of formats/grid_search.c, and what it gets back. Each lane is one block.
 * docs/grid-searches.md describes the method. */
#ifndef INGOT_CODEC_STAGES_GRID_SEARCH_H
#define INGOT_CODEC_STAGES_GRID_SEARCH_H

#include "codec/codec.h"
#include "codec/grids/grids.h"
#include "codec/scalar/grid.h"
#include "codec/simd/simd.h"

enum { GRID_MOST_GROUPS = 16, GRID_MOST_PICKS = 64, GRID_MOST_TRIALS = 12 };

typedef enum { GRID_ANY_SIGNS, GRID_EVEN_SIGNS, GRID_SHIFT_PER_GROUP, GRID_SHIFT_PER_RUN } grid_signing;

/* Digit n stands for lowest + n * gap, and the highest digit for top_extra more. */
typedef struct {
    int16_t lowest, gap, top_extra;
} grid_levels;

typedef struct {
    float by_rms, by_peak;
    float boost;
    float floor;
    float cap;
    float power;
    float factors[GRID_MOST_TRIALS];
    float follow, mix, d_first, d_step, d_count, trials, polish, single;
} grid_tuning;

typedef struct grid_format grid_format;

/* The input. Values are relative to the block's peak, and their signs are taken off if the format stores them. */
typedef struct {
    const grid_format *format;
    const grid_tuning *tuning;
    const ingot_grid_plan *plan;
    vf32 values[GRID_BLOCK_VALUES];
    vf32 roots[GRID_BLOCK_VALUES]; /* The square root of each value's weight. */
} grid_batch;

/* An entry chosen for some values x, whose levels are q. At a step s, the error is the sum of w x^2, which no choice
 * changes, plus s * (s * square - 2 * cross). */
typedef struct {
    vi32 cell;
    vf32 shift;  /* Part of each level: 1 or -1 in IQ1, else 0. */
    vf32 cross;  /* The sum of w x q. */
    vf32 square; /* The sum of w q^2. */
} grid_pick;

/* The fields of the blocks. */
typedef struct {
    vi32 d; /* As F16 bits. */
    vi32 scales[GRID_MOST_GROUPS];
    vi32 entries[GRID_MOST_PICKS];
    vi32 signs[GRID_RUNS]; /* A bit for each value, or the shift bit. */
} grid_fields;

struct grid_format {
    ingot_grid_id grid;
    grid_levels levels;
    grid_signing signing;
    size_t entry_values, group_values, block_bytes;
    int top_scale;
    float unit;
    float largest; /* The greatest magnitude that a block can hold. */
    float variance_share;
    bool plain_squares;
    grid_tuning tuning[2];
    /* Fills in each pick for its shift and its group's step. */
    void (*find_nearest)(const grid_batch *batch, const vf32 *steps, grid_pick *picks);
    void (*write_blocks)(const grid_fields *fields, uint8_t *out);
};

#define ingot_grid_encode_batch INGOT_JOIN(ingot_grid_encode_batch, INGOT_KERNEL_SUFFIX)

/* Behaves as ingot_batch_encoder.encode, for LANES blocks. */
uint32_t ingot_grid_encode_batch(const grid_format *format, ingot_effort effort, const float *values,
                                 const float *importance, uint8_t *out);

#endif
