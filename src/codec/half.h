/* Scalar F16 conversions. NaNs are made quiet and keep the top of their payload, as in x86 and Arm hardware. */
#ifndef INGOT_CODEC_HALF_H
#define INGOT_CODEC_HALF_H

#include <stdbool.h>

#include "base/endian.h"

#define F16_LARGEST 65504.0F
#define F16_OVERFLOWS_AT 65520.0F
#define F16_LEAST 0x1p-24F

enum {
    F16_EXPONENT_MASK = 0x7C00,
    F32_MAGNITUDE_MASK = 0x7FFFFFFF,
    F32_INFINITY_BITS = 0x7F800000,
    F32_QUIET_BIT = 0x00400000,
    F32_NAN_BITS = F32_INFINITY_BITS | F32_QUIET_BIT, /* The one NaN that decoders make. */
    F16_TO_F32_REBIAS = (127 - 15) << 23,
    F16_TO_F32_SHIFT = 23 - 10,
};

static inline bool f16_is_finite(uint16_t half) { return (half & F16_EXPONENT_MASK) != F16_EXPONENT_MASK; }

static inline float f16_to_f32(uint16_t half) {
    const uint32_t sign = (half & 0x8000U) << 16, magnitude = half & 0x7FFFU;
    uint32_t bits = (magnitude << F16_TO_F32_SHIFT) + F16_TO_F32_REBIAS;
    if (magnitude < 0x400) bits = ingot_bits_of_f32((float)magnitude * F16_LEAST);
    if (magnitude >= F16_EXPONENT_MASK) bits |= magnitude == F16_EXPONENT_MASK ? F32_INFINITY_BITS : F32_NAN_BITS;
    return ingot_f32_of_bits(sign | bits);
}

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

static inline float f16_at(const uint8_t *field) { return f16_to_f32(ingot_load_u16(field)); }

#endif
