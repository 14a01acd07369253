#include "codec/feedback/tile.h"

#include <string.h>

#include "base/checked.h"
#include "codec/product.h"

enum { ROWS = INGOT_TILE_ROWS, BATCH = INGOT_COLUMN_BATCH, COLUMN_BYTES = ROWS * sizeof(float) };

_Static_assert(ROWS % INGOT_PRODUCT_STEP == 0, "a column must be whole steps of a product");

size_t ingot_tile_bytes(size_t columns) {
    return (2 * (columns + columns / INGOT_SHORTEST_GROUP) + INGOT_LARGEST_BLOCK + INGOT_MOST_FEEDBACK_RANK) *
           COLUMN_BYTES;
}

ingot_tile ingot_tile_in(void *memory, const ingot_codec_set *kernels, size_t rows, size_t columns) {
    const size_t groups = columns / INGOT_SHORTEST_GROUP;
    ingot_tile tile = {kernels, rows, columns, .values = memory};
    tile.scales = tile.values + columns * ROWS;
    tile.offsets = tile.scales + groups * ROWS;
    tile.turned = tile.offsets + groups * ROWS;
    tile.errors = tile.turned + columns * ROWS;
    tile.state = tile.errors + INGOT_LARGEST_BLOCK * ROWS;
    memset(tile.values + rows * columns, 0, (ROWS - rows) * columns * sizeof(float) + 2 * groups * COLUMN_BYTES);
    return tile;
}

void ingot_tile_start(const ingot_tile *tile, const ingot_gains *gains) {
    tile->kernels->rounder->transpose(tile->values, ROWS, tile->columns, tile->turned);
    memset(tile->state, 0, gains->rank * COLUMN_BYTES);
}

void ingot_tile_find_shifts(const ingot_tile *tile, const ingot_gains *gains, size_t first, size_t count) {
    const ingot_product product = {gains->gains + first * gains->rank, tile->state, count, gains->rank, ROWS, ROWS, 1};
    memset(tile->errors, 0, count * COLUMN_BYTES);
    tile->kernels->multiplier->add_product(&product, tile->errors, ROWS);
}

void ingot_tile_feed_back(const ingot_tile *tile, const ingot_gains *gains, size_t first, size_t count) {
    for (size_t done = 0; done < count; done += BATCH) {
        const ingot_product product = {gains->factors + (first + done) * gains->rank,
                                       tile->errors + done * ROWS,
                                       gains->rank,
                                       BATCH,
                                       ROWS,
                                       ROWS,
                                       1};
        tile->kernels->multiplier->add_product(&product, tile->state, ROWS);
    }
}

void ingot_tile_round(const ingot_tile *tile, const ingot_gains *gains, const ingot_level_set *levels,
                      size_t group_length) {
    ingot_tile_start(tile, gains);
    for (size_t first = 0; first < tile->columns; first += BATCH) {
        const ingot_column_batch batch = {.count = ingot_min(BATCH, tile->columns - first),
                                          .order = gains->order + first,
                                          .couplings = gains->couplings + first * BATCH,
                                          .scales = tile->scales,
                                          .offsets = tile->offsets,
                                          .group_length = group_length,
                                          .levels = levels};
        ingot_tile_find_shifts(tile, gains, first, BATCH);
        tile->kernels->rounder->round_columns(&batch, tile->turned, tile->errors);
        ingot_tile_feed_back(tile, gains, first, BATCH);
    }
    tile->kernels->rounder->transpose(tile->turned, tile->columns, ROWS, tile->values);
}
