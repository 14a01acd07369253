/* What a grid format tells the search of formats/grid_search.c, and what it gets back. Each lane is one block.
 * docs/grid-searches.md describes the method. */
#ifndef INGOT_CODEC_STAGES_GRID_SEARCH_H
#define INGOT_CODEC_STAGES_GRID_SEARCH_H

#include "codec/codec.h"
#include "codec/scalar/grid.h"
#include "codec/simd/simd.h"

enum {
    GRID_MOST_GROUPS = 16,
    GRID_MOST_SPANS = 64, /* A span is the values that one entry covers. */
    GRID_MOST_TRIALS = 6, /* In one round. */
    GRID_SHIFT_BIT = 15,  /* Above any cell. */
};

typedef enum { GRID_ANY_SIGNS, GRID_EVEN_SIGNS, GRID_SHIFT_PER_GROUP, GRID_SHIFT_PER_RUN } grid_signing;

/* Digit n stands for the level lowest + n * gap, and the highest digit for top_extra more. A level times its
 * group's step is a value. */
typedef struct {
    size_t span_values, radix;
    int16_t lowest, gap, top_extra;
} grid_shape;

#define IQ1_SHAPE \
    { .span_values = 8, .radix = 3, .lowest = -8, .gap = 8, .top_extra = 0 }
#define IQ2_SHAPE \
    { .span_values = 8, .radix = 3, .lowest = 8, .gap = 17, .top_extra = 1 }
#define IQ3_XXS_SHAPE \
    { .span_values = 4, .radix = 8, .lowest = 4, .gap = 8, .top_extra = 2 }
#define IQ3_S_SHAPE \
    { .span_values = 4, .radix = 8, .lowest = 1, .gap = 2, .top_extra = 0 }

/* Fitted for each format, as the manual's page tells. */
typedef struct {
    /* A value's weight is x^2 plus these shares of the block's mean square and of the square of its group's peak.
     * Unless `squared`, it is the root of that, times the importance if there is any. */
    struct {
        float mean_floor, peak_floor;
        bool squared;
    } weight;
    /* The gap between a group's levels is guessed as these shares of its weighted RMS and of its peak. */
    struct {
        float by_rms, by_peak;
    } guess;
    /* How many steps are tried around the guess, and how far apart. */
    struct {
        size_t count;
        float ratio;
    } trials;
    /* d grows by this share, or by less where the squared error is under `full_from` of what the fit explains. */
    struct {
        float share, full_from;
    } boost;
} grid_tuning;

typedef struct grid_format grid_format;

/* The sums of w, w x and w x^2 over some values x, whose weights are w. */
typedef struct {
    vf32 w, wx, wxx;
} grid_moments;

/* The input. Values are relative to the block's peak, and their signs are taken off if the format stores them. */
typedef struct {
    const grid_format *format;
    const grid_tuning *tuning;
    vf32 roots[GRID_BLOCK_VALUES];  /* The square root of each weight. */
    vf32 values[GRID_BLOCK_VALUES]; /* Each value times its root. */
    grid_moments span_sums[GRID_MOST_SPANS], group_sums[GRID_MOST_GROUPS];
    vf32 largest_weights[GRID_MOST_SPANS];
    vf32 peaks[GRID_MOST_GROUPS]; /* Each group's largest magnitude. */
    vf32 peak;                    /* The block's, which is the unit of all the rest. */
} grid_batch;

/* How well some levels q fit. At a step s, the error is the sum of w x^2 plus s * (s * square - 2 * cross). */
typedef struct {
    vf32 cross;  /* The sum of w x q. */
    vf32 square; /* The sum of w q^2. */
} grid_fit;

/* An entry for a span. */
typedef struct {
    grid_fit fit;
    vi32 cell; /* See grids/tables.h. GRID_SHIFT_BIT is set if the shift is downwards. */
} grid_pick;

/* The fields of the blocks. */
typedef struct {
    vi32 d; /* As F16 bits. */
    vi32 scales[GRID_MOST_GROUPS];
    vi32 entries[GRID_MOST_SPANS];
    vi32 signs[GRID_RUNS]; /* A bit for each value, or the shift bit. */
} grid_fields;

struct grid_format {
    grid_shape shape;
    grid_signing signing;
    size_t group_values, block_bytes;
    int top_scale; /* The largest stored scale. */
    float unit;    /* The step that d = 1 and a scale of 0 make. */
    float largest; /* The greatest magnitude that a block can hold. */
    const grid_tuning *plain, *with_importance;
    const uint16_t *entry_at; /* By cell. */
    /* Picks each span's best entry for its group's step and, in IQ1, its group's shift of 1 or -1. */
    void (*find_nearest)(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks);
    void (*write_blocks)(const grid_fields *fields, uint8_t *out);
};

/* These two avoid a division, as the stages' loops call them. */
INLINE size_t groups_in(const grid_format *format) { return format->group_values == 16 ? 16 : 8; }
INLINE size_t spans_in_group(const grid_format *format) {
    return format->group_values >> __builtin_ctzll(format->shape.span_values);
}
INLINE bool has_shifts(const grid_format *format) { return format->signing >= GRID_SHIFT_PER_GROUP; }

/* Relative to the block's peak. A group this small gets the least scale anyway. */
#define GRID_LEAST_STEP 0x1p-16F

INLINE vf32 best_step(grid_fit fit) { return f32_max(fit.cross / fit.square, f32_all(GRID_LEAST_STEP)); }

/* Leaves out the sum of w x^2, which no choice changes. */
INLINE vf32 error_at(grid_fit fit, vf32 step) { return step * (step * fit.square - 2.0F * fit.cross); }

#define ingot_grid_encode_batch INGOT_JOIN(ingot_grid_encode_batch, INGOT_KERNEL_SUFFIX)

/* Behaves as ingot_batch_encoder.encode, for LANES blocks. */
uint32_t ingot_grid_encode_batch(const grid_format *format, ingot_effort effort, const float *values,
                                 const float *importance, uint8_t *out);

#endif
