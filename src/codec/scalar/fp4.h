/* Two formats of E2M1 codes, with value = factor * (twice the code's value). So the code for -0 gives +0.
 *   MXFP4, 32 values in 17 bytes:  | scale: E8M0 | 16 nibble pairs (see nibble_at) |
 *   NVFP4, 64 values in 36 bytes:  | 4 scales: E4M3 | for each scale, 8 nibble pairs: value j (low) and j + 8 | */
#ifndef INGOT_CODEC_SCALAR_FP4_H
#define INGOT_CODEC_SCALAR_FP4_H

#include "codec/scalar/scalar.h"

enum { MXFP4_VALUES = 32, MXFP4_BYTES = 17, MXFP4_PAIRS_AT = 1 };
enum { NVFP4_VALUES = 64, NVFP4_BYTES = 36, NVFP4_RUN = 16, NVFP4_PAIRS_AT = 4, NVFP4_NAN_SCALE = 0x7F };

INGOT_SCALAR_TABLE int8_t fp4_doubled[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/* 2^(scale - 128). As in ggml, 255 is not NaN. */
INGOT_SCALAR float mxfp4_factor(uint32_t scale) {
    return f32_with_bits(scale < 2 ? 1U << (21 + scale) : (scale - 1) << 23);
}

/* 2^-8 times the scale, whose sign is ignored. As in ggml, one of the two NaNs is 0 and the other is 480. */
INGOT_SCALAR uint16_t nvfp4_scale_as_f16(uint32_t scale) {
    return (uint16_t)(scale == NVFP4_NAN_SCALE ? 0 : (scale & 0x7F) << 7);
}

INGOT_SCALAR float mxfp4_value_at(const uint8_t *block, size_t i) {
    return (float)fp4_doubled[nibble_at(block + MXFP4_PAIRS_AT, i)] * mxfp4_factor(block[0]);
}

INGOT_SCALAR float nvfp4_value_at(const uint8_t *block, size_t i) {
    const int code = bits_at(block[NVFP4_PAIRS_AT + 8 * (i / NVFP4_RUN) + i % 8], 4 * (i / 8 % 2), 4);
    return (float)fp4_doubled[code] * (f16_to_f32(nvfp4_scale_as_f16(block[i / NVFP4_RUN])) * 0x1p7F);
}

#endif
