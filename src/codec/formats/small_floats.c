/* Floats of 8 bits or fewer, read as F32, which holds each of their values exactly. */
#include "codec/codec.h"
#include "codec/half.h"
#include "codec/packing.h"

typedef enum {
    ALL_FINITE,
    IEEE_SPECIALS,        /* The top exponent is infinity or NaN. */
    NAN_AT_ALL_ONES,      /* Of either sign. */
    NAN_AT_NEGATIVE_ZERO, /* "FNUZ" */
} specials;

static inline uint32_t widen(unsigned code, unsigned exponent_bits, unsigned fraction_bits, unsigned bias,
                             specials kind) {
    const unsigned sign_bit = 1U << (exponent_bits + fraction_bits), magnitude = code & (sign_bit - 1);
    const unsigned top_exponent = sign_bit - (1U << fraction_bits);
    const uint32_t sign = code & sign_bit ? 1U << 31 : 0;
    if (kind == NAN_AT_NEGATIVE_ZERO && code == sign_bit) return F32_NAN_BITS;
    if (kind == NAN_AT_ALL_ONES && magnitude == sign_bit - 1) return sign | F32_NAN_BITS;
    if (kind == IEEE_SPECIALS && magnitude >= top_exponent)
        return sign | (magnitude == top_exponent ? F32_INFINITY_BITS : F32_NAN_BITS);
    if (magnitude >> fraction_bits != 0) return sign | ((magnitude << (23 - fraction_bits)) + ((127 - bias) << 23));
    const float least = ingot_f32_of_bits((128 - bias - fraction_bits) << 23);
    return sign | ingot_bits_of_f32((float)magnitude * least);
}

#define DEFINE_READER(name, exponent_bits, fraction_bits, bias, kind)                         \
    static void name##_decode(const uint8_t *src, float *dst, size_t count) {                 \
        for (size_t i = 0; i < count; i++) {                                                  \
            const unsigned code = packed_code(src, i, 1 + (exponent_bits) + (fraction_bits)); \
            ingot_store_u32(dst + i, widen(code, exponent_bits, fraction_bits, bias, kind));  \
        }                                                                                     \
    }                                                                                         \
    const ingot_codec INGOT_CODEC(name) = {.decode = name##_decode}

DEFINE_READER(f8_e4m3, 4, 3, 7, NAN_AT_ALL_ONES);
DEFINE_READER(f8_e4m3_fnuz, 4, 3, 8, NAN_AT_NEGATIVE_ZERO);
DEFINE_READER(f8_e5m2, 5, 2, 15, IEEE_SPECIALS);
DEFINE_READER(f8_e5m2_fnuz, 5, 2, 16, NAN_AT_NEGATIVE_ZERO);
DEFINE_READER(f6_e2m3, 2, 3, 1, ALL_FINITE);
DEFINE_READER(f6_e3m2, 3, 2, 3, ALL_FINITE);
DEFINE_READER(f4_e2m1, 2, 1, 1, ALL_FINITE);

/* 2^(code - 127), with no sign and no zero. */
static void f8_e8m0_decode(const uint8_t *src, float *dst, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t code = src[i];
        ingot_store_u32(dst + i, code == 0xFF ? F32_NAN_BITS : code == 0 ? ingot_bits_of_f32(0x1p-127F) : code << 23);
    }
}

const ingot_codec INGOT_CODEC(f8_e8m0) = {.decode = f8_e8m0_decode};
