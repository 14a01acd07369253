/* The operations of lookup.h on AVX-512. */
#ifndef INGOT_CODEC_SIMD_LOOKUP_AVX512_H
#define INGOT_CODEC_SIMD_LOOKUP_AVX512_H

INLINE vi8 i8_lookup(u8x16 table, vi8 index) {
    return (vi8)_mm512_shuffle_epi8(_mm512_broadcast_i32x4((__m128i)table), (__m512i)index);
}

INLINE u8x16 u8x16_lookup(u8x16 table, u8x16 index) { return (u8x16)_mm_shuffle_epi8((__m128i)table, (__m128i)index); }

INLINE vf32 f32_lookup(const float table[16], vi32 index) {
    return _mm512_permutexvar_ps((__m512i)index, load_f32(table));
}

INLINE vf32 f32_lookup_of_eight(const float table[16], vi32 index) { return f32_lookup(table, index & 7); }

INLINE vi8 i8_pack(vi16 first, vi16 second) { return (vi8)_mm512_packs_epi16((__m512i)first, (__m512i)second); }

INLINE void i8_unpack(vi8 bytes, vi16 two[2]) {
    const __m512i signs = (__m512i)(bytes < 0);
    two[0] = (vi16)_mm512_unpacklo_epi8((__m512i)bytes, signs);
    two[1] = (vi16)_mm512_unpackhi_epi8((__m512i)bytes, signs);
}

#endif
