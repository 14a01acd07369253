/* The kernels of rounding that heeds a matrix's inputs. They give each row of a tile a lane of its own, so no sum
 * depends on vector width. Like codecs, they check nothing and assume the default float mode. */
#ifndef INGOT_CODEC_ROUNDER_H
#define INGOT_CODEC_ROUNDER_H

#include "codec/codec.h"

enum {
    INGOT_TILE_ROWS = 64,      /* Below, a "column" is one number for each of this many rows. */
    INGOT_COLUMN_BATCH = 64,   /* How many columns pass their errors to each other directly. */
    INGOT_LONGEST_GROUP = 128, /* Of the values that share a scale. */
};

/* An error counts for at most this, so that no sum of errors overflows. */
#define INGOT_LARGEST_ERROR 1e20F

/* What a format can store: level * scale + offset. */
typedef struct {
    bool has_table;
    float lowest, highest; /* Without a table, the levels are the integers in this range, and each is its own code. */
    float levels[16], codes[16]; /* The levels do not fall. */
} ingot_level_set;

/* Columns to round, one after another. */
typedef struct {
    size_t count; /* Up to INGOT_COLUMN_BATCH. */
    const uint32_t *order;
    /* Row j, of INGOT_COLUMN_BATCH, has what the jth of them takes from the error of each one before it. */
    const float *couplings;
    const float *scales, *offsets; /* A column for each group. */
    size_t group_length;
    const ingot_level_set *levels;
} ingot_column_batch;

/* One group in each row of a tile, and scales to try for it. */
typedef struct {
    const float *values; /* Rows, `stride` values apart. */
    size_t stride, length;
    const float *importance; /* For each of the `length` values, which is a multiple of 4. */
    const float *scales;     /* A column for each trial. None is zero. */
    size_t trials;
    const ingot_level_set *levels;
} ingot_scale_trials;

typedef struct ingot_rounder {
    /* Both arrays are dense, and both extents are multiples of 16. */
    void (*transpose)(const float *from, size_t rows, size_t columns, float *to);
    /* Replaces column order[j] of `columns` with the codes that are nearest to it plus column j of `errors` plus what
     * it takes from those before it. Leaves in `errors` each value less what its code stands for. */
    void (*round_columns)(const ingot_column_batch *batch, float *columns, float *errors);
    /* For each row, the first of the trials whose weighted squared error is least. */
    void (*choose_scales)(const ingot_scale_trials *trials, int32_t chosen[INGOT_TILE_ROWS]);
} ingot_rounder;

#endif
