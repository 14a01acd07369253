/* The block formats in which each value has a code of its own, which can be changed while the scales stay. */
#ifndef INGOT_CODEC_FEEDBACK_OPEN_BLOCKS_H
#define INGOT_CODEC_FEEDBACK_OPEN_BLOCKS_H

#include "codec/feedback/tile.h"

bool ingot_blocks_can_open(ingot_dtype dtype);

/* `blocks` holds the tile's rows, encoded. This chooses their codes again, and uses up the tile's values. */
void ingot_choose_codes_again(const ingot_tile *tile, const ingot_gains *gains, ingot_dtype dtype, uint8_t *blocks);

/* E2M1, as levels whose codes are the levels themselves. */
extern const ingot_level_set ingot_e2m1_levels;

#endif
