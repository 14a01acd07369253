/* The limits of F16, and scalar rounding to it. */
#ifndef INGOT_CODEC_HALF_H
#define INGOT_CODEC_HALF_H

#include <stdbool.h>

#include "base/endian.h"
#include "codec/scalar/scalar.h"

#define F16_LARGEST 65504.0F
#define F16_OVERFLOWS_AT 65520.0F

static inline bool f16_is_finite(uint16_t half) { return (half & F16_EXPONENT_MASK) != F16_EXPONENT_MASK; }

/* A NaN is made quiet and keeps the top of its payload, as in x86 and Arm hardware. */
static inline uint16_t f32_to_f16(float value) {
    const uint32_t bits = ingot_bits_of_f32(value) & F32_MAGNITUDE_MASK;
    const float magnitude = ingot_f32_of_bits(bits);
    uint32_t half;
    if (bits > F32_INFINITY_BITS) {
        half = 0x7E00 | (bits >> F16_TO_F32_SHIFT & 0x3FF);
    } else if (magnitude >= F16_OVERFLOWS_AT) {
        half = F16_EXPONENT_MASK;
    } else if (magnitude < 0x1p-14F) {
        /* Floats next to 0.5 are 2^-24 apart, as F16 subnormals are, so the addition does the rounding. */
        half = ingot_bits_of_f32(magnitude + 0.5F) - ingot_bits_of_f32(0.5F);
    } else {
        half = (bits - F16_TO_F32_REBIAS + 0xFFF + (bits >> F16_TO_F32_SHIFT & 1)) >> F16_TO_F32_SHIFT;
    }
    return (uint16_t)((ingot_bits_of_f32(value) >> 16 & 0x8000) | half);
}

#endif
