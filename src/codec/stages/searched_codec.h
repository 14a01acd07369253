/* Makes a codec of a format's NAME_value_at, NAME_decode_block and NAME_search. The last is an ingot_batch_encoder's
 * `encode` that takes a search_input, and also the effort. The default search without importance, which is the most
 * used, gets copies of its own with its schedule compiled in: one for F32 and one for BF16. */
#ifndef INGOT_CODEC_STAGES_SEARCHED_CODEC_H
#define INGOT_CODEC_STAGES_SEARCHED_CODEC_H

#include "codec/stages/blocks.h"
#include "codec/stages/groups.h"

#define DEFINE_SEARCHED_CODEC(name, block_values, block_bytes, batch_blocks, lowest, highest)                \
    static size_t name##_encode_bf16(const uint8_t *src, uint8_t *dst, size_t count) {                       \
        const size_t batch = (size_t)(batch_blocks) * (block_values);                                        \
        size_t done = 0;                                                                                     \
        for (; count - done >= batch; done += batch, dst += (size_t)(batch_blocks) * (block_bytes)) {        \
            if (name##_search((search_input){src + 2 * done, true}, NULL, INGOT_EFFORT_DEFAULT, dst)) break; \
        }                                                                                                    \
        return done;                                                                                         \
    }                                                                                                        \
    DEFINE_CODEC_OF_SEARCH(name, block_values, block_bytes, batch_blocks, lowest, highest, name##_encode_bf16)

/* With an `encode_bf16` of NULL, the search is given F32 alone. */
#define DEFINE_CODEC_OF_SEARCH(name, block_values, block_bytes, batch_blocks, lowest, highest, encode_bf16)        \
    DEFINE_BLOCK_DECODER(name, block_values, block_bytes)                                                          \
    static __attribute__((noinline))                                                                               \
    uint32_t name##_search_any(const float *values, const float *importance, ingot_effort effort, uint8_t *out) {  \
        return name##_search(f32_input(values), importance, effort, out);                                          \
    }                                                                                                              \
    static uint32_t name##_search_default(const float *values, const float *importance, uint8_t *out) {            \
        return importance ? name##_search_any(values, importance, INGOT_EFFORT_DEFAULT, out)                       \
                          : name##_search(f32_input(values), NULL, INGOT_EFFORT_DEFAULT, out);                     \
    }                                                                                                              \
    static uint32_t name##_search_best(const float *values, const float *importance, uint8_t *out) {               \
        return name##_search_any(values, importance, INGOT_EFFORT_BEST, out);                                      \
    }                                                                                                              \
    static size_t name##_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) { \
        static const ingot_batch_encoder encoders[EFFORTS] = {                                                     \
            {block_values, block_bytes, batch_blocks, name##_search_default},                                      \
            {block_values, block_bytes, batch_blocks, name##_search_best}};                                        \
        return ingot_encode_batches(&encoders[params->effort], src, dst, count, params);                           \
    }                                                                                                              \
    const ingot_codec INGOT_CODEC(name) = {name##_decode, name##_encode, name##_value_at, lowest, highest, encode_bf16}

#endif
