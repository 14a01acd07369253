/* Block encoders work on a fixed number of blocks at a time. This runs one over input of any length. */
#ifndef INGOT_CODEC_BATCH_H
#define INGOT_CODEC_BATCH_H

#include "codec/codec.h"

typedef struct {
    size_t block_values, block_bytes;
    size_t blocks; /* At most 32, and at most INGOT_LARGEST_BATCH values. */
    /* `importance` is NULL or runs beside `values`. Returns a bit for each block that it refuses. */
    uint32_t (*encode)(const float *values, const float *importance, uint8_t *out);
} ingot_batch_encoder;

/* Behaves as ingot_codec.encode. */
size_t ingot_encode_batches(const ingot_batch_encoder *encoder, const float *src, uint8_t *dst, size_t count,
                            const ingot_encode_params *params);

#endif
