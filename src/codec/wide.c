#include "codec/wide.h"

#include <float.h>
#include <math.h>

#include "base/endian.h"
#include "dtype/dtype.h"

/* Any value from -2^63 to 2^64 - 1, in two's complement. */
typedef struct {
    uint64_t bits;
    bool negative;
} integer;

typedef struct {
    size_t bytes;
    int64_t lowest;
    uint64_t highest;
} integer_type;

bool ingot_is_wide(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_F64 || (ingot_dtype_is_integer(dtype) && ingot_dtype_bit_width(dtype) >= 32);
}

static integer_type integer_type_of(ingot_dtype dtype) {
    const size_t bytes = ingot_dtype_block_bytes(dtype);
    const uint64_t all_ones = bytes == 4 ? UINT32_MAX : UINT64_MAX;
    if (!ingot_dtype_is_signed_int(dtype)) return (integer_type){bytes, 0, all_ones};
    return (integer_type){bytes, -(int64_t)(all_ones / 2) - 1, all_ones / 2};
}

static inline integer load_integer(integer_type type, const uint8_t *src, size_t index) {
    const uint64_t bits = type.bytes == 8   ? ingot_load_u64(src + 8 * index)
                          : type.lowest < 0 ? (uint64_t)(int32_t)ingot_load_u32(src + 4 * index)
                                            : ingot_load_u32(src + 4 * index);
    return (integer){bits, type.lowest < 0 && (int64_t)bits < 0};
}

static inline void store_integer(integer_type type, uint8_t *dst, size_t index, uint64_t bits) {
    if (type.bytes == 8) {
        ingot_store_u64(dst + 8 * index, bits);
    } else {
        ingot_store_u32(dst + 4 * index, (uint32_t)bits);
    }
}

static inline double nearest_f64(integer_type type, integer value) {
    return type.highest <= INT64_MAX ? (double)(int64_t)value.bits : (double)value.bits;
}

static size_t cast_integers(integer_type from, const uint8_t *src, integer_type to, uint8_t *dst, size_t count,
                            bool saturate) {
    /* Counted from the lowest value that both types hold, one comparison finds a value outside either end. */
    const uint64_t lowest = (uint64_t)(from.lowest > to.lowest ? from.lowest : to.lowest);
    const uint64_t highest = from.highest < to.highest ? from.highest : to.highest;
    for (size_t i = 0; i < count; i++) {
        integer value = load_integer(from, src, i);
        if (value.bits - lowest > highest - lowest) {
            if (!saturate) return i;
            value.bits = value.negative ? lowest : highest;
        }
        store_integer(to, dst, i, value.bits);
    }
    return count;
}

static size_t cast_floats_to_integers(ingot_dtype from, const uint8_t *src, integer_type to, uint8_t *dst, size_t count,
                                      bool saturate) {
    const double lowest = (double)to.lowest, past_highest = 2 * (double)((to.highest >> 1) + 1);
    for (size_t i = 0; i < count; i++) {
        const double value = rint(from == INGOT_DTYPE_F64 ? ingot_load_f64(src + 8 * i) : ingot_load_f32(src + 4 * i));
        if (value >= lowest && value < past_highest) {
            store_integer(to, dst, i, value < 0x1p63 ? (uint64_t)(int64_t)value : (uint64_t)value);
        } else if (saturate && !isnan(value)) {
            store_integer(to, dst, i, value < 0 ? (uint64_t)to.lowest : to.highest);
        } else {
            return i;
        }
    }
    return count;
}

static size_t cast_f64_to_f32(const uint8_t *src, uint8_t *dst, size_t count, ingot_overflow overflow) {
    for (size_t i = 0; i < count; i++) {
        const double value = ingot_load_f64(src + 8 * i);
        float narrow = (float)value;
        if (isinf(narrow)) {
            if (overflow == INGOT_OVERFLOW_ERROR && isfinite(value)) return i;
            if (overflow == INGOT_OVERFLOW_SATURATE) narrow = copysignf(FLT_MAX, narrow);
        }
        ingot_store_f32(dst + 4 * i, narrow);
    }
    return count;
}

size_t ingot_cast_wide(ingot_dtype from, const void *src, ingot_dtype to, uint8_t *dst, size_t count,
                       ingot_overflow overflow) {
    const bool saturate = overflow == INGOT_OVERFLOW_SATURATE;
    if (to == INGOT_DTYPE_F32) return cast_f64_to_f32(src, dst, count, overflow);
    if (ingot_dtype_is_float(from))
        return cast_floats_to_integers(from, src, integer_type_of(to), dst, count, saturate);
    const integer_type type = integer_type_of(from);
    if (to != INGOT_DTYPE_F64) return cast_integers(type, src, integer_type_of(to), dst, count, saturate);
    for (size_t i = 0; i < count; i++) ingot_store_f64(dst + 8 * i, nearest_f64(type, load_integer(type, src, i)));
    return count;
}

double ingot_wide_value(ingot_dtype from, const uint8_t *src, size_t index) {
    if (from == INGOT_DTYPE_F64) return ingot_load_f64(src + 8 * index);
    const integer_type type = integer_type_of(from);
    return nearest_f64(type, load_integer(type, src, index));
}

/* Free of branches, so that compilers vectorise it. */
static void mend_f64(const uint8_t *src, float *values, size_t count, bool to_odd) {
    for (size_t i = 0; i < count; i++) {
        const float magnitude = fabsf(values[i]);
        /* Scaled so that the least F64 is not lost in F32. It is NaN, and so counts as exact, unless both are finite or
         * the value overflowed. */
        const float excess = (float)(((double)magnitude - fabs(ingot_load_f64(src + 8 * i))) * 0x1p1000);
        const uint32_t bits = ingot_bits_of_f32(values[i]), mends = to_odd | (magnitude > FLT_MAX);
        const uint32_t above = (excess > 0) & mends, below = (excess < 0) & mends;
        values[i] = ingot_f32_of_bits((bits - above) | above | below);
    }
}

static float rounded_to_odd(integer value) {
    uint64_t magnitude = value.negative ? -value.bits : value.bits;
    const uint64_t last_kept = (uint64_t)1 << (64 - __builtin_clzll(magnitude) - FLT_MANT_DIG);
    if (magnitude & (last_kept - 1)) magnitude = (magnitude & -last_kept) | last_kept;
    return value.negative ? -(float)magnitude : (float)magnitude;
}

static void mend_integers(integer_type type, const uint8_t *src, float *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (fabsf(values[i]) >= 0x1p24F) values[i] = rounded_to_odd(load_integer(type, src, i));
    }
}

void ingot_mend_stand_ins(ingot_dtype from, const uint8_t *src, float *values, size_t count, bool to_odd) {
    if (from == INGOT_DTYPE_F64) {
        mend_f64(src, values, count, to_odd);
    } else if (to_odd) {
        mend_integers(integer_type_of(from), src, values, count);
    }
}
