/* The codes of Q4_0, Q4_1, Q5_0 and Q5_1: 32 fifth bits if `bits` is 5, then 16 nibble pairs. */
#ifndef INGOT_CODEC_STAGES_NIBBLES_H
#define INGOT_CODEC_STAGES_NIBBLES_H

#include "codec/scalar/q4_q5.h"
#include "codec/stages/codes.h"
#include "codec/stages/searched_codec.h"

/* The LANES codes that start at `i`, less `middle`, which is 0 or half their range. */
INLINE vi32 load_levels(const uint8_t *codes, size_t i, int bits, int middle) {
    const vi32 pairs = load_u8_widened(codes + (bits == 5 ? FIFTH_BITS_BYTES : 0) + i % 16);
    const vi32 nibbles = i < 16 ? pairs & 15 : pairs >> 4;
    if (bits == 4) return nibbles - middle;
    const vu32 masks = (vu32)i32_all(1) << (vu32)(lane_numbers() + (int)i);
    const vi32 clear = (masks & ingot_load_u32(codes)) == 0;
    return nibbles | (middle ? clear & -16 : ~clear & 16);
}

INLINE void store_nibbles(uint8_t *to, const u8x16 codes[2], int bits) {
    if (bits == 4) {
        store_u8x16(to, codes[0] | shift_bytes_up(codes[1], 4));
        return;
    }
    ingot_store_u32(to, bytes_set(shift_bytes_up(codes[0], 3)) | bytes_set(shift_bytes_up(codes[1], 3)) << 16);
    store_u8x16(to + FIFTH_BITS_BYTES, (codes[0] & 15) | shift_bytes_up(codes[1] & 15, 4));
}

/* Makes a codec from the file's decode_block and encode_batch. */
#define DEFINE_NIBBLE_CODEC(name, bits, bytes, limit)                                                                \
    INLINE bool name##_decode_block(const uint8_t *block, float *to, bool stream) {                                  \
        return decode_block(block, to, stream, bits);                                                                \
    }                                                                                                                \
    static uint32_t name##_search(search_input values, const float *importance, ingot_effort effort, uint8_t *out) { \
        return encode_batch(values.data, importance, effort, out, bits, bytes);                                      \
    }                                                                                                                \
    DEFINE_CODEC_OF_SEARCH(name, Q4_Q5_VALUES, bytes, BATCH, -(limit), limit, NULL)

#endif
