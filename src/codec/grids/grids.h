/* The grids, expanded for the vector decoders and the searches. Each table is built on first use, from any thread,
 * and never changes afterwards. */
#ifndef INGOT_CODEC_GRIDS_GRIDS_H
#define INGOT_CODEC_GRIDS_GRIDS_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    INGOT_GRID_IQ1,
    INGOT_GRID_IQ2_XXS,
    INGOT_GRID_IQ2_XS,
    INGOT_GRID_IQ2_S,
    INGOT_GRID_IQ3_XXS,
    INGOT_GRID_IQ3_S,
    INGOT_GRID_COUNT
} ingot_grid_id;

/* Byte k of each word is for element k. */
typedef struct {
    uint64_t iq1[2][2048]; /* By shift bit and entry, in signed eighths. */
    uint64_t iq2_xxs[256], iq2_xs[512], iq2_s[1024];
    uint32_t iq3_xxs[256], iq3_s[512];
    uint64_t signs[256], even_signs[128]; /* By stored signs: 0xFF where a value is negative, else 0. */
} ingot_grid_bytes;

/* Valid once ingot_grid_tables_prepare() has returned. */
extern ingot_grid_bytes ingot_grid_tables __attribute__((visibility("hidden")));

void ingot_grid_tables_prepare(void);

/* A search sees a grid as a matrix. The digits of an entry's first half, read as one number, are its column, and those
 * of its second half its row. Its cell is column + side * row, where the side is 3^4 or 8^2. */
enum {
    GRID_LONGEST_SIDE = 81,
    GRID_MOST_TERMS = 192,     /* IQ1 needs the most: 81 columns and about 100 merges. */
    GRID_MOST_ROW_TERMS = 2048 /* The entries of the largest grid. */
};

/* How to find the cheapest column of every row in few steps. A term is a column, or the cheaper of two earlier terms,
 * which then serves each row that has both. */
typedef struct {
    size_t merge_count, row_count;
    uint8_t merges[GRID_MOST_TERMS][2]; /* Merge m makes term side + m. */
    struct {
        uint8_t number, term_count;
    } rows[GRID_LONGEST_SIDE];              /* Those with entries, shortest first, which makes branches predictable. */
    uint8_t row_terms[GRID_MOST_ROW_TERMS]; /* One row after another. */
    uint16_t entry_at[GRID_LONGEST_SIDE * GRID_LONGEST_SIDE]; /* By cell. */
} ingot_grid_plan;

const ingot_grid_plan *ingot_grid_plan_get(ingot_grid_id grid);

#endif
