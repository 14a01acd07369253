/* The grids, expanded for the vector decoders and indexed for the encoders. */
#ifndef INGOT_CODEC_GRIDS_TABLES_H
#define INGOT_CODEC_GRIDS_TABLES_H

#include <stdint.h>

/* An entry's cell is its digits read as one number, in base 3 or 8, with the first element's the least significant. */
enum { TERNARY_CELLS = 6561, OCTAL_CELLS = 4096 };

typedef struct {
    /* The levels of each entry. Byte k is for element k. */
    uint64_t iq1[2][2048]; /* By shift bit first; in signed eighths. */
    uint64_t iq2_xxs[256], iq2_xs[512], iq2_s[1024];
    uint32_t iq3_xxs[256], iq3_s[512];
    /* By stored signs: byte k is 0xFF if value k is negative, else 0. */
    uint64_t signs[256], even_signs[128];
    /* The number of the entry in each cell that has one. */
    struct {
        uint16_t iq1[TERNARY_CELLS], iq2_xxs[TERNARY_CELLS], iq2_xs[TERNARY_CELLS], iq2_s[TERNARY_CELLS];
        uint16_t iq3_xxs[OCTAL_CELLS], iq3_s[OCTAL_CELLS];
    } entry_at;
} ingot_grid_table_set;

/* Valid, and constant, once ingot_grid_tables_prepare() has returned. Any thread may call it at any time. */
extern ingot_grid_table_set ingot_grid_tables __attribute__((visibility("hidden")));

void ingot_grid_tables_prepare(void);

#endif
