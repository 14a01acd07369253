/* Whole rows that are rounded side by side. No row's result depends on the others. All of this assumes the default
 * floating-point mode. */
#ifndef INGOT_CODEC_FEEDBACK_TILE_H
#define INGOT_CODEC_FEEDBACK_TILE_H

#include "codec/feedback/gains.h"

enum { INGOT_SHORTEST_GROUP = 16 };

typedef struct {
    const ingot_codec_set *kernels;
    size_t rows;    /* Up to INGOT_TILE_ROWS. */
    size_t columns; /* A multiple of INGOT_SHORTEST_GROUP. */
    float *values;  /* The caller fills `rows` rows. Zeros follow, up to INGOT_TILE_ROWS. */
    /* For the caller to fill too: a column, as rounder.h has them, for each group. They start as zeros. */
    float *scales, *offsets;

    float *turned; /* The values, column by column. */
    float *errors; /* Room for the columns of one block. */
    float *state;  /* As gains.h has it: a column for each of its numbers. */
} ingot_tile;

size_t ingot_tile_bytes(size_t columns);
/* `memory` is aligned, and has that many bytes. */
ingot_tile ingot_tile_in(void *memory, const ingot_codec_set *kernels, size_t rows, size_t columns);

/* Replaces the values with codes, one column at a time. The gains have steps of 1. */
void ingot_tile_round(const ingot_tile *tile, const ingot_gains *gains, const ingot_level_set *levels,
                      size_t group_length);

/* ---- The stages of that, for rounding in other steps. `first` and `count` are whole batches in the gains' order. */

void ingot_tile_start(const ingot_tile *tile, const ingot_gains *gains);
/* Sets the errors to what the state asks those columns to be shifted by. */
void ingot_tile_find_shifts(const ingot_tile *tile, const ingot_gains *gains, size_t first, size_t count);
/* Adds their errors to the state. */
void ingot_tile_feed_back(const ingot_tile *tile, const ingot_gains *gains, size_t first, size_t count);

#endif
