/* The values that a search is given. Most models come in BF16, which takes half the loads and shuffles of F32 and needs
 * no decoding first. Each compiled copy of a search knows which of the two it has. */
#ifndef INGOT_CODEC_STAGES_SEARCH_INPUT_H
#define INGOT_CODEC_STAGES_SEARCH_INPUT_H

#include "codec/stages/lanes.h"

typedef struct {
    const void *data;
    bool is_bf16;
} search_input;

INLINE search_input f32_input(const float *values) { return (search_input){values, false}; }

INLINE search_input input_from(search_input input, size_t first) {
    return (search_input){(const uint8_t *)input.data + first * (input.is_bf16 ? 2 : 4), input.is_bf16};
}

/* The first 4 * LANES values, in order. */
INLINE void load_four_vectors(search_input input, vf32 out[4]) {
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const void *from = input_from(input, k * LANES).data;
        out[k] = input.is_bf16 ? (vf32)(load_u16_widened(from) << 16) : load_f32(from);
    }
}

/* Lane k of out[i] is value k * stride + i. */
INLINE void load_eight_columns(search_input input, size_t stride, vf32 out[8]) {
    if (!input.is_bf16) {
        load_lanes(input.data, stride, 8, out);
        return;
    }
    vf32 pairs[4];
    load_four_columns(input.data, stride / 2, pairs);
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        out[2 * k] = (vf32)((vu32)pairs[k] << 16);
        out[2 * k + 1] = (vf32)((vu32)pairs[k] & 0xFFFF0000);
    }
}

INLINE void prefetch_input(search_input input, size_t first, size_t count) {
    prefetch_values(input.data, first >> input.is_bf16, count >> input.is_bf16);
}

#endif
