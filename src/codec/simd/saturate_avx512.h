/* The operations of saturate.h on AVX-512. */
#ifndef INGOT_CODEC_SIMD_SATURATE_AVX512_H
#define INGOT_CODEC_SIMD_SATURATE_AVX512_H

INLINE vu16 u16_min(vu16 a, vu16 b) { return (vu16)_mm512_min_epu16((__m512i)a, (__m512i)b); }
INLINE vu16 u16_add_saturated(vu16 a, vu16 b) { return (vu16)_mm512_adds_epu16((__m512i)a, (__m512i)b); }
INLINE vi16 i16_add_saturated(vi16 a, vi16 b) { return (vi16)_mm512_adds_epi16((__m512i)a, (__m512i)b); }

#endif
