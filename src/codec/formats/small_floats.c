/* Floats of 8 bits or fewer. F32 holds each of their values exactly. */
#include "codec/stages/casts.h"

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127, F32_EXPONENT_ONE = 1 << F32_FRACTION_BITS };

typedef enum {
    ALL_FINITE,
    IEEE_SPECIALS,        /* The top exponent is infinity or NaN. */
    NAN_AT_ALL_ONES,      /* Of either sign. */
    NAN_AT_NEGATIVE_ZERO, /* "FNUZ" */
} specials;

typedef struct {
    int exponent_bits, fraction_bits, bias;
    specials kind;
} small_float;

INLINE int bits_of(small_float type) { return 1 + type.exponent_bits + type.fraction_bits; }
INLINE int32_t sign_bit_of(small_float type) { return 1 << (bits_of(type) - 1); }
INLINE int dropped_bits_of(small_float type) { return F32_FRACTION_BITS - type.fraction_bits; }

/* The next code up is what an overflow becomes, unless the type is all finite. */
INLINE int32_t largest_code_of(small_float type) {
    const int32_t reserved = type.kind == IEEE_SPECIALS ? 1 << type.fraction_bits : type.kind == NAN_AT_ALL_ONES;
    return sign_bit_of(type) - 1 - reserved;
}

/* The F32 bits of a code that is positive and normal. */
INLINE int32_t widened(small_float type, int32_t code) {
    return (code << dropped_bits_of(type)) + (F32_BIAS - type.bias) * F32_EXPONENT_ONE;
}

INLINE vf32 small_float_values(const uint8_t *step, size_t i, small_float type) {
    const vi32 codes = load_codes(step, i, bits_of(type)), magnitude = codes & (sign_bit_of(type) - 1);
    const vi32 sign = (vi32)((vu32)(codes ^ magnitude) << (32 - bits_of(type)));
    /* Read as if it were normal, a subnormal x gives (x + least normal) / 2, which is more than x. */
    const vf32 as_normal = (vf32)((magnitude << dropped_bits_of(type)) + widened(type, 0));
    const float least_normal = ingot_f32_of_bits((uint32_t)widened(type, 1 << type.fraction_bits));
    vi32 bits = (vi32)f32_min(as_normal, as_normal + as_normal - least_normal);
    if (type.kind == NAN_AT_NEGATIVE_ZERO)
        return (vf32)((bits | sign) ^ ((codes == sign_bit_of(type)) & (INT32_MIN | F32_NAN_BITS)));
    if (type.kind == IEEE_SPECIALS) {
        bits |= (magnitude > largest_code_of(type)) & F32_INFINITY_BITS;
        bits = i32_min(bits | ((bits > F32_INFINITY_BITS) & F32_QUIET_BIT), i32_all(F32_NAN_BITS));
    }
    if (type.kind == NAN_AT_ALL_ONES) bits = i32_max(bits, (magnitude > largest_code_of(type)) & F32_NAN_BITS);
    return (vf32)(bits | sign);
}

/* The code of each magnitude, given as F32 bits, up to `top_code`. Adding a power of two whose last place is worth one
 * step of the type does the rounding. The sum then has the number of steps in its low bits, and the binade in its
 * exponent. `rebias`, which is even and so spares the ties, makes their total the code. */
INLINE vi32 round_magnitudes(vi32 magnitude, small_float type, int32_t top_code) {
    const int32_t least_normal = widened(type, 1 << type.fraction_bits);
    const int32_t raise = dropped_bits_of(type) * F32_EXPONENT_ONE;
    const int32_t rebias = -((least_normal + raise) >> dropped_bits_of(type)) & 0xFF;
    const vi32 capped = i32_min(magnitude, i32_all(widened(type, top_code)));
    const vi32 power = i32_max(capped & F32_INFINITY_BITS, i32_all(least_normal)) + (raise + rebias);
    const vi32 sum = (vi32)((vf32)capped + (vf32)power);
    return (sum + (sum >> dropped_bits_of(type))) & 0xFF;
}

/* With nothing above the largest value, signs are all that is left to do, and they can be done on bytes. */
INLINE bool store_ordinary(const float *values, uint8_t *to, small_float type) {
    vi32 bits[4], rounded[4];
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        bits[k] = load_i32(values + k * LANES);
        rounded[k] = round_magnitudes(magnitude_bits((vf32)bits[k]), type, largest_code_of(type) + 1);
    }
    const vu32 codes = (vu32)u8_narrow(rounded), each_byte = (vu32)i32_all(0x01010101);
    vu32 signs = (vu32)i8_narrow(bits) & 0x80 * each_byte;
    if (type.kind == NAN_AT_NEGATIVE_ZERO) signs &= codes + 0x7F * each_byte;
    store_byte_codes(to, (vi8)(codes | signs >> (8 - bits_of(type))), bits_of(type));
    return !any_byte_set((vi8)(codes + (uint32_t)(0x7F - largest_code_of(type)) * each_byte));
}

/* The magnitudes that are refused run from `first` to `last`, as F32 bits. */
INLINE vi32 refused_magnitudes(vi32 magnitude, ingot_overflow overflow, small_float type) {
    const int32_t largest = largest_code_of(type);
    const int32_t overflows_at = widened(type, largest) + (1 << (dropped_bits_of(type) - 1)) + (largest % 2 == 0);
    const int32_t last = type.kind == ALL_FINITE ? INT32_MAX : F32_INFINITY_BITS - (type.kind == IEEE_SPECIALS);
    const int32_t before_first = overflow == INGOT_OVERFLOW_ERROR      ? overflows_at - 1
                                 : overflow == INGOT_OVERFLOW_SATURATE ? F32_INFINITY_BITS
                                                                       : INT32_MAX;
    return (magnitude > before_first) & ~(magnitude > last);
}

INLINE cast_result small_float_codes(vf32 values, ingot_overflow overflow, small_float type) {
    const int32_t sign_bit = sign_bit_of(type);
    const bool clamps = type.kind == ALL_FINITE || overflow == INGOT_OVERFLOW_SATURATE;
    const vi32 magnitude = magnitude_bits(values), is_nan = magnitude > F32_INFINITY_BITS;
    const vi32 sign = (vi32)((vu32)values >> (32 - bits_of(type))) & sign_bit;
    const vi32 rounded = round_magnitudes(magnitude, type, largest_code_of(type) + !clamps);
    vi32 codes = rounded | sign;
    switch (type.kind) {
    case ALL_FINITE: codes ^= is_nan & (2 * sign_bit - 1); break; /* As in ml_dtypes: a zero of the other sign. */
    case IEEE_SPECIALS: codes = i32_max(rounded, is_nan & (sign_bit - 2)) | sign; break;
    case NAN_AT_ALL_ONES: codes |= is_nan & (sign_bit - 1); break;
    case NAN_AT_NEGATIVE_ZERO: codes = i32_select(is_nan, i32_all(sign_bit), codes & (rounded > 0)); break;
    }
    return (cast_result){codes, refused_magnitudes(magnitude, overflow, type)};
}

#define DEFINE_SMALL_FLOAT(name, exponent_bits, fraction_bits, bias, kind)                                     \
    static const small_float name = {exponent_bits, fraction_bits, bias, kind};                                \
    INLINE vf32 name##_values(const uint8_t *step, size_t i) { return small_float_values(step, i, name); }     \
    INLINE cast_result name##_codes(vf32 values, ingot_overflow overflow) {                                    \
        return small_float_codes(values, overflow, name);                                                      \
    }                                                                                                          \
    INLINE bool name##_shortcut(const float *values, uint8_t *to) { return store_ordinary(values, to, name); } \
    DEFINE_CAST(name, 1 + (exponent_bits) + (fraction_bits), name##_shortcut)

DEFINE_SMALL_FLOAT(f8_e4m3, 4, 3, 7, NAN_AT_ALL_ONES);
DEFINE_SMALL_FLOAT(f8_e4m3_fnuz, 4, 3, 8, NAN_AT_NEGATIVE_ZERO);
DEFINE_SMALL_FLOAT(f8_e5m2, 5, 2, 15, IEEE_SPECIALS);
DEFINE_SMALL_FLOAT(f8_e5m2_fnuz, 5, 2, 16, NAN_AT_NEGATIVE_ZERO);
DEFINE_SMALL_FLOAT(f6_e2m3, 2, 3, 1, ALL_FINITE);
DEFINE_SMALL_FLOAT(f6_e3m2, 3, 2, 3, ALL_FINITE);
DEFINE_SMALL_FLOAT(f4_e2m1, 2, 1, 1, ALL_FINITE);

/* E8M0 is 2^(code - 127), with no sign and no zero. Its least value is an F32 subnormal. */
enum { E8M0_NAN = 0xFF, E8M0_LEAST_BITS = F32_EXPONENT_ONE / 2 };

INLINE vf32 f8_e8m0_values(const uint8_t *step, size_t i) {
    const vi32 codes = load_u8_widened(step + i);
    return (vf32)(i32_max(codes << F32_FRACTION_BITS, i32_all(E8M0_LEAST_BITS)) |
                  ((codes == E8M0_NAN) & F32_QUIET_BIT));
}

/* Halves go up. So does all that lies between the two least values, as in ONNX and in ml_dtypes before 0.7. */
INLINE cast_result f8_e8m0_codes(vf32 values, ingot_overflow overflow) {
    const vi32 bits = (vi32)values, is_nan = magnitude_bits(values) > F32_INFINITY_BITS;
    const vi32 rounded = (vi32)(((vu32)bits + F32_EXPONENT_ONE / 2) >> F32_FRACTION_BITS) & (bits > E8M0_LEAST_BITS);
    const vi32 outside = (bits < 1) | (rounded >= E8M0_NAN);
    const vi32 becomes_nan = is_nan | (outside & (overflow == INGOT_OVERFLOW_SATURATE ? 0 : -1));
    return (cast_result){i32_min(rounded, i32_all(E8M0_NAN - 1)) | (becomes_nan & E8M0_NAN),
                         outside & ~is_nan & (overflow == INGOT_OVERFLOW_ERROR ? -1 : 0)};
}

DEFINE_CAST(f8_e8m0, 8, NULL);
