/* The operations of simd.h in plain C, for any CPU. */
#ifndef INGOT_CODEC_SIMD_PORTABLE_H
#define INGOT_CODEC_SIMD_PORTABLE_H

#include <math.h>

/* The body of an operation whose lane k is `value`. */
#define RETURN_LANES(type, value)                                                      \
    type result = {0};                                                                 \
    for (size_t k = 0; k < sizeof result / sizeof result[0]; k++) result[k] = (value); \
    return result

INLINE vf32 f32_fma(vf32 a, vf32 b, vf32 c) { RETURN_LANES(vf32, fmaf(a[k], b[k], c[k])); }
INLINE vf32 f32_min(vf32 a, vf32 b) { return f32_select(a < b, a, b); }
INLINE vf32 f32_max(vf32 a, vf32 b) { return f32_select(a > b, a, b); }
INLINE vf32 f32_sqrt(vf32 a) { RETURN_LANES(vf32, sqrtf(a[k])); }

INLINE vi32 f32_to_truncated_i32(vf32 a) {
    return __builtin_convertvector(f32_select(f32_abs(a) < 0x1p31F, a, f32_all(-0x1p31F)), vi32);
}

INLINE vf32 f32_round(vf32 a) {
    const vf32 magnitude = (f32_abs(a) + 0x1p23F) - 0x1p23F;
    return f32_select(f32_abs(a) < 0x1p23F, (vf32)((vi32)magnitude | ((vi32)a & INT32_MIN)), a);
}

INLINE vi32 f32_to_nearest_i32(vf32 a) { return f32_to_truncated_i32(f32_round(a)); }
INLINE vf32 f32_select(vi32 mask, vf32 yes, vf32 no) { return (vf32)i32_select(mask, (vi32)yes, (vi32)no); }
INLINE vi32 i32_lookup(const int32_t table[4], vi32 index) {
    const vi32 entries = load_i32(table);
    RETURN_LANES(vi32, entries[index[k] & 3]);
}

INLINE vi32 i32_min(vi32 a, vi32 b) { return i32_select(a < b, a, b); }
INLINE vi32 i32_max(vi32 a, vi32 b) { return i32_select(a > b, a, b); }
INLINE vi32 u32_max(vi32 a, vi32 b) { return i32_select((vu32)a > (vu32)b, a, b); }
INLINE vi16 i16_min(vi16 a, vi16 b) { return (vi16)i32_select((vi32)(a < b), (vi32)a, (vi32)b); }
INLINE vi16 i16_max(vi16 a, vi16 b) { return (vi16)i32_select((vi32)(a > b), (vi32)a, (vi32)b); }
INLINE vi16 i16_abs(vi16 a) { return i16_max(a, (vi16)(-(vu16)a)); }
INLINE vi8 i8_min(vi8 a, vi8 b) { return (vi8)i32_select((vi32)(a < b), (vi32)a, (vi32)b); }
INLINE vi8 i8_max(vi8 a, vi8 b) { return (vi8)i32_select((vi32)(a > b), (vi32)a, (vi32)b); }
INLINE vi16 i16_pair(vi32 low, vi32 high) { return (vi16)(((vu32)low & 0xFFFF) | (vu32)high << 16); }

INLINE vi32 low_products(vi16 a, vi16 b) { return ((vi32)((vu32)a << 16) >> 16) * ((vi32)((vu32)b << 16) >> 16); }
INLINE vi32 high_products(vi16 a, vi16 b) { return ((vi32)a >> 16) * ((vi32)b >> 16); }
INLINE vi16 i16_mul_high(vi16 a, vi16 b) { return i16_pair(low_products(a, b) >> 16, high_products(a, b) >> 16); }

INLINE vi16 i16_mul_round(vi16 a, vi16 b) {
    return i16_pair((low_products(a, b) + 0x4000) >> 15, (high_products(a, b) + 0x4000) >> 15);
}

INLINE vi32 i16_dot(vi32 sum, vi16 a, vi16 b) {
    return (vi32)((vu32)sum + (vu32)low_products(a, b) + (vu32)high_products(a, b));
}

INLINE int8_t saturated_i8(int32_t a) { return (int8_t)(a < INT8_MIN ? INT8_MIN : a > INT8_MAX ? INT8_MAX : a); }
INLINE vi8 i8_narrow(const vi32 four[4]) { RETURN_LANES(vi8, saturated_i8(four[k / LANES][k % LANES])); }

INLINE vi8 u8_narrow(const vi32 four[4]) { RETURN_LANES(vi8, (int8_t)four[k / LANES][k % LANES]); }
INLINE vi32 i8_widen(u8x16 bytes, size_t first) { RETURN_LANES(vi32, (int32_t)((vi8)bytes)[first + k]); }
INLINE void i8_split(vi8 bytes, u8x16 parts[1]) { parts[0] = (u8x16)bytes; }

INLINE vu16 u16_narrow(vu32 first, vu32 second) {
    RETURN_LANES(vu16, (uint16_t)(k < LANES ? first : second)[k % LANES]);
}

INLINE unsigned lanes_set(vi32 mask) {
    unsigned bits = 0;
    for (unsigned k = 0; k < LANES; k++) bits |= (unsigned)(mask[k] < 0) << k;
    return bits;
}

INLINE bool any_byte_set(vi8 bytes) { return (((u64x2)bytes)[0] | ((u64x2)bytes)[1]) & 0x8080808080808080U; }

INLINE unsigned bytes_set(u8x16 bytes) {
    unsigned bits = 0;
    for (unsigned k = 0; k < sizeof bytes; k++) bits |= (unsigned)(bytes[k] >> 7) << k;
    return bits;
}

INLINE vi32 load_i8_widened(const void *from) { RETURN_LANES(vi32, (int32_t)((const int8_t *)from)[k]); }
INLINE vi32 load_u8_widened(const void *from) { RETURN_LANES(vi32, ((const uint8_t *)from)[k]); }
INLINE vu32 load_u16_widened(const void *from) { RETURN_LANES(vu32, ingot_load_u16((const uint8_t *)from + 2 * k)); }
INLINE vf32 load_f16_widened(const void *from) { RETURN_LANES(vf32, f16_at((const uint8_t *)from + 2 * k)); }
INLINE float load_f16(const void *from) { return f16_at(from); }

INLINE void store_f16_narrowed(void *to, vf32 values) {
    for (size_t k = 0; k < LANES; k++) ingot_store_u16((uint8_t *)to + 2 * k, f32_to_f16(values[k]));
}

INLINE void stream_f32(float *to, vf32 values) { store_f32(to, values); }
INLINE void stream_fence(void) {}

INLINE void load_four_columns(const float *from, size_t stride, vf32 out[4]) {
    const vf32 a = load_f32(from), b = load_f32(from + stride), c = load_f32(from + 2 * stride),
               d = load_f32(from + 3 * stride);
    UNROLLED
    for (size_t i = 0; i < 4; i++) out[i] = (vf32){a[i], b[i], c[i], d[i]};
}

INLINE vi32 fold_each(const vi32 vectors[LANES], vi32 (*combine)(vi32, vi32)) {
    vf32 columns[4];
    load_four_columns((const float *)vectors, LANES, columns);
    return combine(combine((vi32)columns[0], (vi32)columns[1]), combine((vi32)columns[2], (vi32)columns[3]));
}

#endif
