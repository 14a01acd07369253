/* The entry points of a block format that takes no options but importance. */
#ifndef INGOT_CODEC_STAGES_BLOCKS_H
#define INGOT_CODEC_STAGES_BLOCKS_H

#include "codec/batch.h"
#include "codec/stages/decode.h"

/* Makes NAME_decode from NAME_decode_block and NAME_value_at. */
#define DEFINE_BLOCK_DECODER(name, values, bytes)                                            \
    static void name##_decode(const uint8_t *src, float *dst, size_t count) {                \
        decode_blocks(src, dst, count, values, bytes, name##_decode_block, name##_value_at); \
    }

/* Makes the codec from those and NAME_encode_batch, which takes `batch` blocks. Values up to `limit` in magnitude are
 * never refused. */
#define DEFINE_BLOCK_CODEC(name, values, bytes, batch, limit)                                                      \
    DEFINE_BLOCK_DECODER(name, values, bytes)                                                                      \
    static size_t name##_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) { \
        static const ingot_batch_encoder encoder = {values, bytes, batch, name##_encode_batch};                    \
        return ingot_encode_batches(&encoder, src, dst, count, params);                                            \
    }                                                                                                              \
    const ingot_codec INGOT_CODEC(name) = {name##_decode, name##_encode, name##_value_at, -(limit), limit, NULL}

#endif
