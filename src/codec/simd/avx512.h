/* The operations of simd.h on AVX-512, with BW, DQ and VNNI. */
#ifndef INGOT_CODEC_SIMD_AVX512_H
#define INGOT_CODEC_SIMD_AVX512_H

#include <immintrin.h>

INLINE vf32 f32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vf32 f32_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
INLINE vf32 f32_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
INLINE vf32 f32_sqrt(vf32 a) { return _mm512_sqrt_ps(a); }
INLINE vf32 f32_round(vf32 a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 f32_select(vi32 mask, vf32 yes, vf32 no) {
    return _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)mask), no, yes);
}
INLINE vi32 f32_to_nearest_i32(vf32 a) { return (vi32)_mm512_cvtps_epi32(a); }
INLINE vi32 f32_to_truncated_i32(vf32 a) { return (vi32)_mm512_cvttps_epi32(a); }
INLINE vi32 i32_min(vi32 a, vi32 b) { return (vi32)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE vi32 i32_max(vi32 a, vi32 b) { return (vi32)_mm512_max_epi32((__m512i)a, (__m512i)b); }
INLINE vi32 u32_max(vi32 a, vi32 b) { return (vi32)_mm512_max_epu32((__m512i)a, (__m512i)b); }
INLINE vi16 i16_min(vi16 a, vi16 b) { return (vi16)_mm512_min_epi16((__m512i)a, (__m512i)b); }
INLINE vi16 i16_max(vi16 a, vi16 b) { return (vi16)_mm512_max_epi16((__m512i)a, (__m512i)b); }
INLINE vi16 i16_abs(vi16 a) { return (vi16)_mm512_abs_epi16((__m512i)a); }
INLINE vi16 i16_mul_high(vi16 a, vi16 b) { return (vi16)_mm512_mulhi_epi16((__m512i)a, (__m512i)b); }
INLINE vi16 i16_mul_round(vi16 a, vi16 b) { return (vi16)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b); }
INLINE vi32 i16_dot(vi32 sum, vi16 a, vi16 b) {
    return (vi32)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}
INLINE vi8 i8_min(vi8 a, vi8 b) { return (vi8)_mm512_min_epi8((__m512i)a, (__m512i)b); }
INLINE vi8 i8_max(vi8 a, vi8 b) { return (vi8)_mm512_max_epi8((__m512i)a, (__m512i)b); }
INLINE unsigned lanes_set(vi32 mask) { return _mm512_movepi32_mask((__m512i)mask); }
INLINE bool any_byte_set(vi8 bytes) { return _mm512_movepi8_mask((__m512i)bytes) != 0; }
INLINE unsigned bytes_set(u8x16 bytes) { return (unsigned)_mm_movemask_epi8((__m128i)bytes); }

INLINE vi32 i32_lookup(const int32_t table[4], vi32 index) {
    return (vi32)_mm512_permutexvar_epi32((__m512i)index, _mm512_broadcast_i32x4((__m128i)load_u8x16(table)));
}

INLINE vi16 i16_pair(vi32 low, vi32 high) {
    return (vi16)_mm512_mask_blend_epi16(0xAAAAAAAA, (__m512i)low, _mm512_slli_epi32((__m512i)high, 16));
}

/* Packing works within each 128-bit quarter, so a permutation restores the order. */
INLINE vi8 packed_in_order(__m512i bytes) {
    const vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vi8)_mm512_permutexvar_epi32((__m512i)order, bytes);
}

INLINE __m512i pack_two(const vi32 two[2]) { return _mm512_packs_epi32((__m512i)two[0], (__m512i)two[1]); }
INLINE vi8 i8_narrow(const vi32 four[4]) {
    return packed_in_order(_mm512_packs_epi16(pack_two(four), pack_two(four + 2)));
}
INLINE vi8 u8_narrow(const vi32 four[4]) {
    return packed_in_order(_mm512_packus_epi16(pack_two(four), pack_two(four + 2)));
}

INLINE vi32 i8_widen(u8x16 bytes, size_t first) {
    (void)first;
    return (vi32)_mm512_cvtepi8_epi32((__m128i)bytes);
}

INLINE void i8_split(vi8 bytes, u8x16 parts[4]) {
    parts[0] = (u8x16)_mm512_castsi512_si128((__m512i)bytes);
    parts[1] = (u8x16)_mm512_extracti32x4_epi32((__m512i)bytes, 1);
    parts[2] = (u8x16)_mm512_extracti32x4_epi32((__m512i)bytes, 2);
    parts[3] = (u8x16)_mm512_extracti32x4_epi32((__m512i)bytes, 3);
}

INLINE vu16 u16_narrow(vu32 first, vu32 second) {
    const vi32 order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (vu16)_mm512_permutexvar_epi32((__m512i)order, _mm512_packus_epi32((__m512i)first, (__m512i)second));
}

INLINE vi32 load_i8_widened(const void *from) { return (vi32)_mm512_cvtepi8_epi32((__m128i)load_u8x16(from)); }
INLINE vi32 load_u8_widened(const void *from) { return (vi32)_mm512_cvtepu8_epi32((__m128i)load_u8x16(from)); }
INLINE vu32 load_u16_widened(const void *from) { return (vu32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)); }
INLINE vf32 load_f16_widened(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE float load_f16(const void *from) { return _cvtsh_ss(ingot_load_u16(from)); }

INLINE void store_f16_narrowed(void *to, vf32 values) {
    _mm256_storeu_si256(to, _mm512_maskz_cvtps_ph(0xFFFF, values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void stream_f32(float *to, vf32 values) {
    u8x16 parts[4];
    i8_split((vi8)values, parts);
    UNROLLED
    for (size_t k = 0; k < 4; k++) _mm_stream_ps(to + 4 * k, (__m128)parts[k]);
}

INLINE void stream_fence(void) { _mm_sfence(); }

/* The loads place the 128-bit quarters, which leaves only cheap shuffles within each quarter. */
INLINE void load_four_columns(const float *from, size_t stride, vf32 out[4]) {
    __m512 rows[4];
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        rows[k] = _mm512_castps128_ps512((__m128)load_u8x16(from + k * stride));
        rows[k] = _mm512_insertf32x4(rows[k], (__m128)load_u8x16(from + (k + 4) * stride), 1);
        rows[k] = _mm512_insertf32x4(rows[k], (__m128)load_u8x16(from + (k + 8) * stride), 2);
        rows[k] = _mm512_insertf32x4(rows[k], (__m128)load_u8x16(from + (k + 12) * stride), 3);
    }
    const __m512i low01 = (__m512i)_mm512_unpacklo_ps(rows[0], rows[1]);
    const __m512i high01 = (__m512i)_mm512_unpackhi_ps(rows[0], rows[1]);
    const __m512i low23 = (__m512i)_mm512_unpacklo_ps(rows[2], rows[3]);
    const __m512i high23 = (__m512i)_mm512_unpackhi_ps(rows[2], rows[3]);
    out[0] = (vf32)_mm512_unpacklo_epi64(low01, low23);
    out[1] = (vf32)_mm512_unpackhi_epi64(low01, low23);
    out[2] = (vf32)_mm512_unpacklo_epi64(high01, high23);
    out[3] = (vf32)_mm512_unpackhi_epi64(high01, high23);
}

/* Combines neighbouring quarters: those of `a` fill the low half of the result, those of `b` the high half. */
INLINE __m512i fold_quarters(__m512i a, __m512i b, vi32 (*combine)(vi32, vi32)) {
    return (__m512i)combine((vi32)_mm512_shuffle_i32x4(a, b, 0x88), (vi32)_mm512_shuffle_i32x4(a, b, 0xDD));
}

/* Each step halves the lanes that a vector's values are spread over, and the number of vectors. */
INLINE vi32 fold_each(const vi32 vectors[LANES], vi32 (*combine)(vi32, vi32)) {
    __m512i pairs[8], quads[4];
    UNROLLED
    for (size_t k = 0; k < 8; k++) {
        const __m512i a = (__m512i)vectors[2 * k], b = (__m512i)vectors[2 * k + 1];
        pairs[k] = (__m512i)combine((vi32)_mm512_unpacklo_epi32(a, b), (vi32)_mm512_unpackhi_epi32(a, b));
    }
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const __m512i a = pairs[2 * k], b = pairs[2 * k + 1];
        quads[k] = (__m512i)combine((vi32)_mm512_unpacklo_epi64(a, b), (vi32)_mm512_unpackhi_epi64(a, b));
    }
    return (vi32)fold_quarters(fold_quarters(quads[0], quads[1], combine), fold_quarters(quads[2], quads[3], combine),
                               combine);
}

#endif
