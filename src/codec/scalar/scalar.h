/* What the scalar decoders share. Each header of this folder gives a format's layout and its formula for one value.
 * They hold no vector code and call nothing outside this folder, so that a CUDA compiler can take them as they are. */
#ifndef INGOT_CODEC_SCALAR_SCALAR_H
#define INGOT_CODEC_SCALAR_SCALAR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* These start the definition of a function and of a constant table. */
#if defined(__CUDACC__)
#define INGOT_SCALAR static inline __device__
#define INGOT_SCALAR_TABLE static const __device__
#else
#define INGOT_SCALAR static inline
#define INGOT_SCALAR_TABLE static const
#endif

enum {
    F32_MAGNITUDE_MASK = 0x7FFFFFFF,
    F32_INFINITY_BITS = 0x7F800000,
    F32_QUIET_BIT = 0x00400000,
    F32_NAN_BITS = F32_INFINITY_BITS | F32_QUIET_BIT, /* The one NaN that decoders make. */
    F16_EXPONENT_MASK = 0x7C00,
    F16_TO_F32_REBIAS = (127 - 15) << 23,
    F16_TO_F32_SHIFT = 23 - 10,
};

#define F16_LEAST 0x1p-24F

/* The `count` bits of `word` that start at bit `first`. */
INGOT_SCALAR int bits_at(uint32_t word, size_t first, size_t count) {
    return (int)(word >> first & ((1U << count) - 1));
}

/* Little-endian fields, at any alignment. */
INGOT_SCALAR uint16_t u16_at(const uint8_t *field) { return (uint16_t)(field[0] | field[1] << 8); }
INGOT_SCALAR uint32_t u32_at(const uint8_t *field) { return u16_at(field) | (uint32_t)u16_at(field + 2) << 16; }

INGOT_SCALAR float f32_with_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A NaN is made quiet and keeps its payload, as in x86 and Arm hardware. */
INGOT_SCALAR float f16_to_f32(uint16_t half) {
    const uint32_t sign = (half & 0x8000U) << 16, magnitude = half & 0x7FFFU;
#if defined(__CUDA_ARCH__)
    /* The GPU's own conversion is exact but for NaN. Having no branch, it is done once for values that share a scale.
     */
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return magnitude > F16_EXPONENT_MASK ? f32_with_bits(sign | F32_NAN_BITS | magnitude << F16_TO_F32_SHIFT) : value;
#else
    if (magnitude < 0x400) return (float)magnitude * (sign ? -F16_LEAST : F16_LEAST);
    uint32_t bits = (magnitude << F16_TO_F32_SHIFT) + F16_TO_F32_REBIAS;
    if (magnitude >= F16_EXPONENT_MASK) bits |= magnitude == F16_EXPONENT_MASK ? F32_INFINITY_BITS : F32_NAN_BITS;
    return f32_with_bits(sign | bits);
#endif
}

INGOT_SCALAR float f16_at(const uint8_t *field) { return f16_to_f32(u16_at(field)); }

/* Of 32 values in 16 bytes: byte j holds value j in its low nibble and value j + 16 in its high one. */
INGOT_SCALAR int nibble_at(const uint8_t *pairs, size_t i) { return bits_at(pairs[i % 16], 4 * (i / 16), 4); }

/* Of 256 values in 64 bytes: in each 32 bytes, byte j holds values j, j + 32, j + 64 and j + 96, lowest bits first. */
INGOT_SCALAR int two_bits_at(const uint8_t *bytes, size_t i) {
    return bits_at(bytes[32 * (i / 128) + i % 32], 2 * (i / 32 % 4), 2);
}

#endif
