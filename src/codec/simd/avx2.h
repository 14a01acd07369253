/* The operations of simd.h on AVX2, with FMA and F16C. */
#ifndef INGOT_CODEC_SIMD_AVX2_H
#define INGOT_CODEC_SIMD_AVX2_H

#include <immintrin.h>

INLINE vf32 f32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vf32 f32_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
INLINE vf32 f32_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }
INLINE vf32 f32_sqrt(vf32 a) { return _mm256_sqrt_ps(a); }
INLINE vf32 f32_round(vf32 a) { return _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 f32_select(vi32 mask, vf32 yes, vf32 no) { return _mm256_blendv_ps(no, yes, (__m256)mask); }
INLINE vi32 f32_to_nearest_i32(vf32 a) { return (vi32)_mm256_cvtps_epi32(a); }
INLINE vi32 f32_to_truncated_i32(vf32 a) { return (vi32)_mm256_cvttps_epi32(a); }
INLINE vi32 i32_min(vi32 a, vi32 b) { return (vi32)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE vi32 i32_max(vi32 a, vi32 b) { return (vi32)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE vi32 u32_max(vi32 a, vi32 b) { return (vi32)_mm256_max_epu32((__m256i)a, (__m256i)b); }
INLINE vi16 i16_min(vi16 a, vi16 b) { return (vi16)_mm256_min_epi16((__m256i)a, (__m256i)b); }
INLINE vi16 i16_max(vi16 a, vi16 b) { return (vi16)_mm256_max_epi16((__m256i)a, (__m256i)b); }
INLINE vi16 i16_abs(vi16 a) { return (vi16)_mm256_abs_epi16((__m256i)a); }
INLINE vi16 i16_mul_high(vi16 a, vi16 b) { return (vi16)_mm256_mulhi_epi16((__m256i)a, (__m256i)b); }
INLINE vi16 i16_mul_round(vi16 a, vi16 b) { return (vi16)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b); }
INLINE vi8 i8_min(vi8 a, vi8 b) { return (vi8)_mm256_min_epi8((__m256i)a, (__m256i)b); }
INLINE vi8 i8_max(vi8 a, vi8 b) { return (vi8)_mm256_max_epi8((__m256i)a, (__m256i)b); }
INLINE unsigned lanes_set(vi32 mask) { return (unsigned)_mm256_movemask_ps((__m256)mask); }
INLINE bool any_byte_set(vi8 bytes) { return _mm256_movemask_epi8((__m256i)bytes) != 0; }
INLINE unsigned bytes_set(u8x16 bytes) { return (unsigned)_mm_movemask_epi8((__m128i)bytes); }

INLINE vi32 i32_lookup(const int32_t table[4], vi32 index) {
    return (vi32)_mm256_permutevar_ps((__m256)_mm256_broadcastsi128_si256((__m128i)load_u8x16(table)), (__m256i)index);
}

INLINE vi32 i16_dot(vi32 sum, vi16 a, vi16 b) {
    __m256i total = _mm256_add_epi32((__m256i)sum, _mm256_madd_epi16((__m256i)a, (__m256i)b));
    __asm__("" : "+x"(total)); /* Otherwise gcc regroups a run of these into a tree, and spills its products. */
    return (vi32)total;
}

INLINE vi16 i16_pair(vi32 low, vi32 high) {
    return (vi16)_mm256_blend_epi16((__m256i)low, _mm256_slli_epi32((__m256i)high, 16), 0xAA);
}

/* Packing works within each 128-bit half, so a permutation restores the order. */
INLINE vi8 packed_in_order(__m256i bytes) {
    return (vi8)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE __m256i pack_two(const vi32 two[2]) { return _mm256_packs_epi32((__m256i)two[0], (__m256i)two[1]); }
INLINE vi8 i8_narrow(const vi32 four[4]) {
    return packed_in_order(_mm256_packs_epi16(pack_two(four), pack_two(four + 2)));
}
INLINE vi8 u8_narrow(const vi32 four[4]) {
    return packed_in_order(_mm256_packus_epi16(pack_two(four), pack_two(four + 2)));
}

INLINE vi32 i8_widen(u8x16 bytes, size_t first) {
    return (vi32)_mm256_cvtepi8_epi32(first ? _mm_unpackhi_epi64((__m128i)bytes, (__m128i)bytes) : (__m128i)bytes);
}

INLINE void i8_split(vi8 bytes, u8x16 parts[2]) {
    parts[0] = (u8x16)_mm256_castsi256_si128((__m256i)bytes);
    parts[1] = (u8x16)_mm256_extracti128_si256((__m256i)bytes, 1);
}

INLINE vu16 u16_narrow(vu32 first, vu32 second) {
    return (vu16)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)first, (__m256i)second), 0xD8);
}

INLINE vi32 load_i8_widened(const void *from) {
    return (vi32)_mm256_cvtepi8_epi32(_mm_cvtsi64_si128((long long)ingot_load_u64(from)));
}

INLINE vi32 load_u8_widened(const void *from) {
    return (vi32)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)ingot_load_u64(from)));
}

INLINE vu32 load_u16_widened(const void *from) { return (vu32)_mm256_cvtepu16_epi32((__m128i)load_u8x16(from)); }
INLINE vf32 load_f16_widened(const void *from) { return _mm256_cvtph_ps((__m128i)load_u8x16(from)); }
INLINE float load_f16(const void *from) { return _cvtsh_ss(ingot_load_u16(from)); }

INLINE void store_f16_narrowed(void *to, vf32 values) {
    __m128i halves = _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
    __asm__("" : "+x"(halves)); /* Otherwise the conversion writes to memory itself, which is slower on AMD. */
    store_u8x16(to, (u8x16)halves);
}

INLINE void stream_f32(float *to, vf32 values) {
    _mm_stream_ps(to, _mm256_castps256_ps128(values));
    _mm_stream_ps(to + 4, _mm256_extractf128_ps(values, 1));
}

INLINE void stream_fence(void) { _mm_sfence(); }

/* The loads place the 128-bit halves, which leaves only cheap shuffles within each half. */
INLINE void load_four_columns(const float *from, size_t stride, vf32 out[4]) {
    __m256 rows[4];
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        rows[k] = _mm256_insertf128_ps(_mm256_castps128_ps256((__m128)load_u8x16(from + k * stride)),
                                       (__m128)load_u8x16(from + (k + 4) * stride), 1);
    }
    const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]), high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]), high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    out[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    out[1] = _mm256_shuffle_ps(low01, low23, 0xEE);
    out[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    out[3] = _mm256_shuffle_ps(high01, high23, 0xEE);
}

/* Each step halves the lanes that a vector's values are spread over, and the number of vectors. */
INLINE vi32 fold_each(const vi32 vectors[LANES], vi32 (*combine)(vi32, vi32)) {
    __m256i pairs[4], quads[2];
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const __m256i a = (__m256i)vectors[2 * k], b = (__m256i)vectors[2 * k + 1];
        pairs[k] = (__m256i)combine((vi32)_mm256_unpacklo_epi32(a, b), (vi32)_mm256_unpackhi_epi32(a, b));
    }
    UNROLLED
    for (size_t k = 0; k < 2; k++) {
        const __m256i a = pairs[2 * k], b = pairs[2 * k + 1];
        quads[k] = (__m256i)combine((vi32)_mm256_unpacklo_epi64(a, b), (vi32)_mm256_unpackhi_epi64(a, b));
    }
    return combine((vi32)_mm256_blend_epi32(quads[0], quads[1], 0xF0),
                   (vi32)_mm256_permute2x128_si256(quads[0], quads[1], 0x21));
}

#endif
