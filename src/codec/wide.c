#include "codec/wide.h"

#include <float.h>
#include <math.h>

#include "base/endian.h"
#include "dtype/dtype.h"

typedef struct {
    uint64_t magnitude;
    bool negative;
} integer;

typedef struct {
    size_t bytes;
    bool is_signed, is_bool;
} integer_type;

static bool is_whole_integer(ingot_dtype dtype) {
    return ingot_dtype_is_integer(dtype) && !ingot_dtype_is_packed(dtype);
}

static integer_type integer_type_of(ingot_dtype dtype) {
    return (integer_type){ingot_dtype_block_bytes(dtype), ingot_dtype_is_signed_int(dtype), dtype == INGOT_DTYPE_BOOL};
}

static integer load_integer(integer_type type, const uint8_t *src, size_t index) {
    const uint64_t bits = ingot_load_unsigned(src + index * type.bytes, type.bytes);
    if (type.is_bool) return (integer){bits != 0, false};
    const int64_t value = ingot_sign_extend(bits, 8 * type.bytes);
    return type.is_signed && value < 0 ? (integer){-(uint64_t)value, true} : (integer){bits, false};
}

static uint64_t largest_magnitude(integer_type type, bool negative) {
    const uint64_t all_ones = type.is_bool ? 1 : UINT64_MAX >> (64 - 8 * type.bytes);
    if (type.is_signed) return all_ones / 2 + negative;
    return negative ? 0 : all_ones;
}

static size_t cast_integers(integer_type from, const uint8_t *src, integer_type to, uint8_t *dst, size_t count,
                            bool saturate) {
    for (size_t i = 0; i < count; i++) {
        integer value = load_integer(from, src, i);
        const uint64_t limit = largest_magnitude(to, value.negative);
        if (value.magnitude > limit) {
            if (!saturate) return i;
            value.magnitude = limit;
        }
        const uint64_t bits = value.negative ? -value.magnitude : value.magnitude;
        memcpy(dst + i * to.bytes, &bits, to.bytes);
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

bool ingot_is_wide(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_F64 || (is_whole_integer(dtype) && ingot_dtype_block_bytes(dtype) >= 4);
}

bool ingot_casts_directly(ingot_dtype from, ingot_dtype to) {
    if (is_whole_integer(from)) return is_whole_integer(to) || to == INGOT_DTYPE_F64;
    return from == INGOT_DTYPE_F64 && to == INGOT_DTYPE_F32;
}

double ingot_wide_value(ingot_dtype from, const uint8_t *src, size_t index) {
    if (from == INGOT_DTYPE_F64) return ingot_load_f64(src + 8 * index);
    const integer value = load_integer(integer_type_of(from), src, index);
    return value.negative ? -(double)value.magnitude : (double)value.magnitude;
}

size_t ingot_cast_directly(ingot_dtype from, const uint8_t *src, ingot_dtype to, uint8_t *dst, size_t count,
                           ingot_overflow overflow) {
    if (from == INGOT_DTYPE_F64) return cast_f64_to_f32(src, dst, count, overflow);
    if (to != INGOT_DTYPE_F64) {
        return cast_integers(integer_type_of(from), src, integer_type_of(to), dst, count,
                             overflow == INGOT_OVERFLOW_SATURATE);
    }
    for (size_t i = 0; i < count; i++) ingot_store_f64(dst + 8 * i, ingot_wide_value(from, src, i));
    return count;
}

static float narrow_f64(double value, bool to_odd) {
    const float nearest = (float)value;
    if (!isfinite(value) || (double)nearest == value || (!to_odd && isfinite(nearest))) return nearest;
    const uint32_t toward_zero = ingot_bits_of_f32(nearest) - (fabs((double)nearest) > fabs(value));
    return ingot_f32_of_bits(toward_zero | 1);
}

static float narrow_integer(integer value, bool to_odd) {
    uint64_t magnitude = value.magnitude;
    if (to_odd && magnitude >> FLT_MANT_DIG) {
        const uint64_t last_kept = (uint64_t)1 << (64 - __builtin_clzll(magnitude) - FLT_MANT_DIG);
        if (magnitude % last_kept) magnitude = (magnitude - magnitude % last_kept) | last_kept;
    }
    return value.negative ? -(float)magnitude : (float)magnitude;
}

void ingot_narrow_wide(ingot_dtype from, const uint8_t *src, float *dst, size_t count, bool to_odd) {
    const integer_type type = integer_type_of(from);
    for (size_t i = 0; i < count; i++) {
        dst[i] = from == INGOT_DTYPE_F64 ? narrow_f64(ingot_load_f64(src + 8 * i), to_odd)
                                         : narrow_integer(load_integer(type, src, i), to_odd);
    }
}
