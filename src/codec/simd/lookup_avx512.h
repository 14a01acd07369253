/* The operations of lookup.h on AVX-512. */
#ifndef INGOT_CODEC_SIMD_LOOKUP_AVX512_H
#define INGOT_CODEC_SIMD_LOOKUP_AVX512_H

INLINE vi8 i8_lookup(u8x16 table, vi8 index) {
    return (vi8)_mm512_shuffle_epi8(_mm512_broadcast_i32x4((__m128i)table), (__m512i)index);
}

/* Only this set can do so cheaply: byte k is table[index[k]], the index taken as unsigned. */
#define HAS_LOOKUP_OF_256
INLINE vi8 i8_lookup_of_256(const int8_t table[256], vi8 index) {
    __m512i halves[2];
    UNROLLED
    for (size_t k = 0; k < 2; k++) {
        halves[k] = _mm512_permutex2var_epi8((__m512i)load_i32(table + 128 * k), (__m512i)index,
                                             (__m512i)load_i32(table + 128 * k + 64));
    }
    return (vi8)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)index), halves[0], halves[1]);
}

INLINE u8x16 u8x16_lookup(u8x16 table, u8x16 index) { return (u8x16)_mm_shuffle_epi8((__m128i)table, (__m128i)index); }

INLINE vf32 f32_lookup(const float table[16], vi32 index) {
    return _mm512_permutexvar_ps((__m512i)index, load_f32(table));
}

INLINE vf32 f32_lookup_of_eight(const float table[16], vi32 index) { return f32_lookup(table, index & 7); }

INLINE vi8 i8_pack(vi16 first, vi16 second) { return (vi8)_mm512_packs_epi16((__m512i)first, (__m512i)second); }

INLINE void i8_unpack(vi8 bytes, vi16 two[2]) {
    two[0] = (vi16)_mm512_unpacklo_epi8((__m512i)bytes, (__m512i)bytes) >> 8;
    two[1] = (vi16)_mm512_unpackhi_epi8((__m512i)bytes, (__m512i)bytes) >> 8;
}

#endif
