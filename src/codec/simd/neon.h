/* The operations of simd.h on 64-bit Arm. Where its instructions differ from x86's, on NaN and out of range, these
 * give what simd.h says. */
#ifndef INGOT_CODEC_SIMD_NEON_H
#define INGOT_CODEC_SIMD_NEON_H

#include <arm_neon.h>

INLINE vf32 f32_fma(vf32 a, vf32 b, vf32 c) { return (vf32)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b); }
INLINE vf32 f32_min(vf32 a, vf32 b) { return f32_select(a < b, a, b); }
INLINE vf32 f32_max(vf32 a, vf32 b) { return f32_select(a > b, a, b); }
INLINE vf32 f32_sqrt(vf32 a) { return (vf32)vsqrtq_f32((float32x4_t)a); }
INLINE vf32 f32_round(vf32 a) { return (vf32)vrndnq_f32((float32x4_t)a); }

INLINE vf32 f32_select(vi32 mask, vf32 yes, vf32 no) {
    return (vf32)vbslq_f32((uint32x4_t)mask, (float32x4_t)yes, (float32x4_t)no);
}

/* Arm's conversions saturate, which is right only for negative values. */
INLINE float32x4_t convertible(vf32 a) { return (float32x4_t)f32_select(a < 0x1p31F, a, f32_all(-0x1p31F)); }
INLINE vi32 f32_to_nearest_i32(vf32 a) { return (vi32)vcvtnq_s32_f32(convertible(a)); }
INLINE vi32 f32_to_truncated_i32(vf32 a) { return (vi32)vcvtq_s32_f32(convertible(a)); }

INLINE vi32 i32_min(vi32 a, vi32 b) { return (vi32)vminq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE vi32 i32_max(vi32 a, vi32 b) { return (vi32)vmaxq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE vi32 u32_max(vi32 a, vi32 b) { return (vi32)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b); }
INLINE vi16 i16_min(vi16 a, vi16 b) { return (vi16)vminq_s16((int16x8_t)a, (int16x8_t)b); }
INLINE vi16 i16_max(vi16 a, vi16 b) { return (vi16)vmaxq_s16((int16x8_t)a, (int16x8_t)b); }
INLINE vi16 i16_abs(vi16 a) { return (vi16)vabsq_s16((int16x8_t)a); }
INLINE vi8 i8_min(vi8 a, vi8 b) { return (vi8)vminq_s8((int8x16_t)a, (int8x16_t)b); }
INLINE vi8 i8_max(vi8 a, vi8 b) { return (vi8)vmaxq_s8((int8x16_t)a, (int8x16_t)b); }

INLINE int32x4_t first_products(vi16 a, vi16 b) {
    return vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
}
INLINE int32x4_t last_products(vi16 a, vi16 b) { return vmull_high_s16((int16x8_t)a, (int16x8_t)b); }

INLINE vi16 i16_mul_high(vi16 a, vi16 b) {
    return (vi16)vuzp2q_s16((int16x8_t)first_products(a, b), (int16x8_t)last_products(a, b));
}

/* The single instruction for this saturates on -32768 squared, where x86 wraps. */
INLINE vi16 i16_mul_round(vi16 a, vi16 b) {
    return (vi16)vrshrn_high_n_s32(vrshrn_n_s32(first_products(a, b), 15), last_products(a, b), 15);
}

INLINE vi32 i16_dot(vi32 sum, vi16 a, vi16 b) {
    return (vi32)((vu32)sum + (vu32)vpaddq_s32(first_products(a, b), last_products(a, b)));
}

INLINE vi16 i16_pair(vi32 low, vi32 high) { return (vi16)vtrn1q_s16((int16x8_t)low, (int16x8_t)high); }

INLINE vi32 i32_lookup(const int32_t table[4], vi32 index) {
    return (vi32)vqtbl1q_u8((uint8x16_t)load_u8x16(table), (uint8x16_t)((index & 3) * 0x04040404 + 0x03020100));
}

INLINE int16x8_t pack_two(const vi32 two[2]) {
    return vqmovn_high_s32(vqmovn_s32((int32x4_t)two[0]), (int32x4_t)two[1]);
}
INLINE vi8 i8_narrow(const vi32 four[4]) {
    return (vi8)vqmovn_high_s16(vqmovn_s16(pack_two(four)), pack_two(four + 2));
}
INLINE vi8 u8_narrow(const vi32 four[4]) {
    return (vi8)vuzp1q_s8((int8x16_t)pack_two(four), (int8x16_t)pack_two(four + 2));
}
INLINE vu16 u16_narrow(vu32 first, vu32 second) { return (vu16)vuzp1q_u16((uint16x8_t)first, (uint16x8_t)second); }
INLINE void i8_split(vi8 bytes, u8x16 parts[1]) { parts[0] = (u8x16)bytes; }

INLINE vi32 i8_widen(u8x16 bytes, size_t first) {
    const int16x8_t eight = first < 8 ? vmovl_s8(vget_low_s8((int8x16_t)bytes)) : vmovl_high_s8((int8x16_t)bytes);
    return (vi32)(first % 8 == 0 ? vmovl_s16(vget_low_s16(eight)) : vmovl_high_s16(eight));
}

INLINE unsigned lanes_set(vi32 mask) { return vaddvq_u32((uint32x4_t)((mask >> 31) & (vi32){1, 2, 4, 8})); }
INLINE bool any_byte_set(vi8 bytes) { return vminvq_s8((int8x16_t)bytes) < 0; }

INLINE unsigned bytes_set(u8x16 bytes) {
    const u8x16 worth = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint8x16_t bits = (uint8x16_t)((u8x16)((vi8)bytes >> 7) & worth);
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
}

INLINE vi32 load_i8_widened(const void *from) { return i8_widen((u8x16)(u32x4){ingot_load_u32(from)}, 0); }
INLINE vi32 load_u8_widened(const void *from) {
    return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(ingot_load_u32(from)))));
}
INLINE vu32 load_u16_widened(const void *from) { return (vu32)vmovl_u16(vcreate_u16(ingot_load_u64(from))); }
INLINE vf32 load_f16_widened(const void *from) { return (vf32)vcvt_f32_f16(vcreate_f16(ingot_load_u64(from))); }
INLINE float load_f16(const void *from) { return vcvt_f32_f16(vcreate_f16(ingot_load_u16(from)))[0]; }

INLINE void store_f16_narrowed(void *to, vf32 values) {
    const float16x4_t halves = vcvt_f16_f32((float32x4_t)values);
    memcpy(to, &halves, sizeof halves);
}

/* Arm cores notice a long run of stores, and bypass the cache by themselves. */
INLINE void stream_f32(float *to, vf32 values) { store_f32(to, values); }
INLINE void stream_fence(void) {}

INLINE void load_four_columns(const float *from, size_t stride, vf32 out[4]) {
    uint32x4_t rows[4];
    UNROLLED
    for (size_t k = 0; k < 4; k++) rows[k] = (uint32x4_t)load_u8x16(from + k * stride);
    const uint64x2_t even01 = (uint64x2_t)vtrn1q_u32(rows[0], rows[1]),
                     odd01 = (uint64x2_t)vtrn2q_u32(rows[0], rows[1]);
    const uint64x2_t even23 = (uint64x2_t)vtrn1q_u32(rows[2], rows[3]),
                     odd23 = (uint64x2_t)vtrn2q_u32(rows[2], rows[3]);
    out[0] = (vf32)vtrn1q_u64(even01, even23);
    out[1] = (vf32)vtrn1q_u64(odd01, odd23);
    out[2] = (vf32)vtrn2q_u64(even01, even23);
    out[3] = (vf32)vtrn2q_u64(odd01, odd23);
}

/* Combines neighbouring lanes: those of `a` fill the low half of the result, those of `b` the high half. */
INLINE vi32 fold_pairs(vi32 a, vi32 b, vi32 (*combine)(vi32, vi32)) {
    return combine((vi32)vuzp1q_s32((int32x4_t)a, (int32x4_t)b), (vi32)vuzp2q_s32((int32x4_t)a, (int32x4_t)b));
}

INLINE vi32 fold_each(const vi32 vectors[LANES], vi32 (*combine)(vi32, vi32)) {
    return fold_pairs(fold_pairs(vectors[0], vectors[1], combine), fold_pairs(vectors[2], vectors[3], combine),
                      combine);
}

#endif
