#include "codec/batch.h"

#include <stdalign.h>
#include <string.h>

#include "base/memory.h"

/* Blocks are encoded independently, so padding a short batch with zeros changes no byte. */
static uint32_t encode_short_batch(const ingot_batch_encoder *encoder, const float *src, const float *importance,
                                   uint8_t *dst, size_t count) {
    alignas(INGOT_ALIGNMENT) float values[INGOT_LARGEST_BATCH];
    uint8_t bytes[2 * INGOT_LARGEST_BATCH]; /* No block format comes near 16 bits a value. */
    memcpy(values, src, count * sizeof(float));
    memset(values + count, 0, (encoder->blocks * encoder->block_values - count) * sizeof(float));
    const uint32_t refused = encoder->encode(values, importance, bytes);
    memcpy(dst, bytes, count / encoder->block_values * encoder->block_bytes);
    return refused;
}

size_t ingot_encode_batches(const ingot_batch_encoder *encoder, const float *src, uint8_t *dst, size_t count,
                            const ingot_encode_params *params) {
    const size_t batch = encoder->blocks * encoder->block_values;
    for (size_t done = 0; done < count; done += batch, dst += encoder->blocks * encoder->block_bytes) {
        const float *importance =
            params->importance ? params->importance + (params->first_column + done) % params->columns : NULL;
        const uint32_t refused = count - done >= batch
                                     ? encoder->encode(src + done, importance, dst)
                                     : encode_short_batch(encoder, src + done, importance, dst, count - done);
        if (refused) return done + (size_t)__builtin_ctz(refused) * encoder->block_values;
    }
    return count;
}
