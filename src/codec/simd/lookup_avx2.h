/* The operations of lookup.h on AVX2. */
#ifndef INGOT_CODEC_SIMD_LOOKUP_AVX2_H
#define INGOT_CODEC_SIMD_LOOKUP_AVX2_H

INLINE vi8 i8_lookup(u8x16 table, vi8 index) {
    return (vi8)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)table), (__m256i)index);
}

INLINE u8x16 u8x16_lookup(u8x16 table, u8x16 index) { return (u8x16)_mm_shuffle_epi8((__m128i)table, (__m128i)index); }

INLINE vf32 f32_lookup_of_eight(const float table[16], vi32 index) {
    return _mm256_permutevar8x32_ps(load_f32(table), (__m256i)index);
}

INLINE vf32 f32_lookup(const float table[16], vi32 index) {
    return _mm256_blendv_ps(f32_lookup_of_eight(table, index),
                            _mm256_permutevar8x32_ps(load_f32(table + 8), (__m256i)index), (__m256)((vu32)index << 28));
}

INLINE vi8 i8_pack(vi16 first, vi16 second) { return (vi8)_mm256_packs_epi16((__m256i)first, (__m256i)second); }

INLINE void i8_unpack(vi8 bytes, vi16 two[2]) {
    const __m256i signs = (__m256i)(bytes < 0);
    two[0] = (vi16)_mm256_unpacklo_epi8((__m256i)bytes, signs);
    two[1] = (vi16)_mm256_unpackhi_epi8((__m256i)bytes, signs);
}

#endif
