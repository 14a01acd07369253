/* Encoding a block format with error feedback. */
#ifndef INGOT_CODEC_FEEDBACK_BLOCKS_H
#define INGOT_CODEC_FEEDBACK_BLOCKS_H

#include "codec/feedback/tile.h"

/* The step that a type's gains must have, or 0 if it takes no feedback. */
size_t ingot_feedback_step(ingot_dtype dtype);

/* Encodes the tile's rows, and uses up its values. Of `params` only the effort and overflow count. It refuses what
 * ingot_transcode() does, in the same way. */
ingot_status ingot_encode_tile(const ingot_tile *tile, const ingot_gains *gains, ingot_dtype dtype,
                               ingot_encode_params params, uint8_t *dst, size_t *refused_at, ingot_error *err);

#endif
