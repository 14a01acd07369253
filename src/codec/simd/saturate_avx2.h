/* The operations of saturate.h on AVX2. */
#ifndef INGOT_CODEC_SIMD_SATURATE_AVX2_H
#define INGOT_CODEC_SIMD_SATURATE_AVX2_H

INLINE vu16 u16_min(vu16 a, vu16 b) { return (vu16)_mm256_min_epu16((__m256i)a, (__m256i)b); }
INLINE vu16 u16_add_saturated(vu16 a, vu16 b) { return (vu16)_mm256_adds_epu16((__m256i)a, (__m256i)b); }
INLINE vi16 i16_add_saturated(vi16 a, vi16 b) { return (vi16)_mm256_adds_epi16((__m256i)a, (__m256i)b); }

#endif
