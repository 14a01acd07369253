/* Integers and booleans, whole and packed. Values round to nearest even, both ways. */
#include "codec/stages/casts.h"
#include "codec/wide.h"

INLINE vi32 is_nan(vf32 values) { return magnitude_bits(values) > F32_INFINITY_BITS; }

/* Types of up to 16 bits. */

INLINE vf32 narrow_values(const uint8_t *step, size_t i, int bits, bool is_signed) {
    if (bits == 8 && is_signed) return i32_to_f32(load_i8_widened(step + i));
    const vu32 codes = bits == 16 ? load_u16_widened(step + 2 * i) : (vu32)load_codes(step, i, bits);
    return i32_to_f32(is_signed ? (vi32)(codes << (32 - bits)) >> (32 - bits) : (vi32)codes);
}

INLINE cast_result narrow_codes(vf32 values, ingot_overflow overflow, int bits, float lowest, float highest) {
    const vf32 rounded = f32_round(values), clamped = f32_clamp(rounded, lowest, highest);
    const int32_t strict = overflow == INGOT_OVERFLOW_SATURATE ? 0 : -1;
    return (cast_result){f32_to_truncated_i32(clamped) & i32_all((1 << bits) - 1),
                         is_nan(values) | ((clamped != rounded) & strict)};
}

#define DEFINE_NARROW(name, bits, lowest, highest)                                                                  \
    INLINE vf32 name##_values(const uint8_t *step, size_t i) { return narrow_values(step, i, bits, (lowest) < 0); } \
    INLINE cast_result name##_codes(vf32 values, ingot_overflow overflow) {                                         \
        return narrow_codes(values, overflow, bits, lowest, highest);                                               \
    }                                                                                                               \
    DEFINE_CAST(name, bits, NULL)

DEFINE_NARROW(i16, 16, INT16_MIN, INT16_MAX);
DEFINE_NARROW(u16, 16, 0, UINT16_MAX);
DEFINE_NARROW(i8, 8, INT8_MIN, INT8_MAX);
DEFINE_NARROW(u8, 8, 0, UINT8_MAX);
DEFINE_NARROW(i4, 4, -8, 7);
DEFINE_NARROW(u4, 4, 0, 15);
DEFINE_NARROW(i2, 2, -2, 1);
DEFINE_NARROW(u2, 2, 0, 3);
DEFINE_NARROW(t2, 2, -1, 1); /* The code for -2 is read, but never written. */
DEFINE_NARROW(i1, 1, -1, 0);
DEFINE_NARROW(u1, 1, 0, 1);

/* T1 is -1 or +1. Zero saturates to +1. */
INLINE vf32 t1_values(const uint8_t *step, size_t i) { return i32_to_f32(load_codes(step, i, 1) * 2 - 1); }

INLINE cast_result t1_codes(vf32 values, ingot_overflow overflow) {
    const int32_t strict = overflow == INGOT_OVERFLOW_SATURATE ? 0 : -1;
    return (cast_result){(values >= 0) & 1, is_nan(values) | ((f32_abs(f32_round(values)) != 1) & strict)};
}

DEFINE_CAST(t1, 1, NULL);

INLINE vf32 boolean_values(const uint8_t *step, size_t i) {
    return i32_to_f32(i32_min(load_u8_widened(step + i), i32_all(1)));
}

INLINE cast_result boolean_codes(vf32 values, ingot_overflow overflow) {
    (void)overflow;
    return (cast_result){i32_min(magnitude_bits(values), i32_all(1)), is_nan(values)};
}

DEFINE_CAST(boolean, 8, NULL);

/* Types of 32 and 64 bits. Vectors take the values that also fit an I32, and leave the rest to scalar code. */

INLINE cast_result signed_codes(vf32 values, ingot_overflow overflow) {
    (void)overflow;
    const vi32 codes = f32_to_nearest_i32(values);
    return (cast_result){codes, codes == INT32_MIN};
}

INLINE cast_result unsigned_codes(vf32 values, ingot_overflow overflow) {
    (void)overflow;
    const vi32 codes = f32_to_nearest_i32(values);
    return (cast_result){codes, codes};
}

INLINE size_t encode_wide_steps(const float *src, uint8_t *dst, size_t count, ingot_overflow overflow, ingot_dtype to,
                                int bits, cast_codes_fn *codes_of) {
    const size_t size = (size_t)bits / 8;
    for (size_t done = 0; done < count; done += INGOT_CAST_STEP) {
        done += encode_steps(src + done, dst + done * size, count - done, bits, overflow, codes_of, NULL);
        if (done == count) break;
        done -= done % INGOT_CAST_STEP;
        const size_t taken =
            ingot_cast_wide(INGOT_DTYPE_F32, src + done, to, dst + done * size, INGOT_CAST_STEP, overflow);
        if (taken < INGOT_CAST_STEP) return done + taken;
    }
    return count;
}

#define DEFINE_WIDE(name, dtype, type, codes_of)                                                               \
    INLINE vf32 name##_values(const uint8_t *step, size_t i) {                                                 \
        type stored __attribute__((vector_size(LANES * sizeof(type))));                                        \
        memcpy(&stored, step + i * sizeof(type), sizeof stored);                                               \
        return __builtin_convertvector(stored, vf32);                                                          \
    }                                                                                                          \
    static size_t name##_encode_steps(const float *src, uint8_t *dst, size_t count, ingot_overflow overflow) { \
        return encode_wide_steps(src, dst, count, overflow, dtype, 8 * sizeof(type), codes_of);                \
    }                                                                                                          \
    DEFINE_CAST_DECODER(name, 8 * sizeof(type))                                                                \
    DEFINE_CAST_CODEC(name, 8 * sizeof(type))

DEFINE_WIDE(i32, INGOT_DTYPE_I32, int32_t, signed_codes);
DEFINE_WIDE(u32, INGOT_DTYPE_U32, uint32_t, unsigned_codes);
DEFINE_WIDE(i64, INGOT_DTYPE_I64, int64_t, signed_codes);
DEFINE_WIDE(u64, INGOT_DTYPE_U64, uint64_t, unsigned_codes);
