/* Saturating and unsigned arithmetic on 16-bit lanes. As in simd.h, one header per instruction set defines what is
 * declared here. */
#ifndef INGOT_CODEC_SIMD_SATURATE_H
#define INGOT_CODEC_SIMD_SATURATE_H

#include "codec/simd/simd.h"

INLINE vu16 u16_min(vu16 a, vu16 b);
INLINE vu16 u16_add_saturated(vu16 a, vu16 b);
INLINE vi16 i16_add_saturated(vi16 a, vi16 b);

#if defined(INGOT_SIMD_AVX512)
#include "codec/simd/saturate_avx512.h"
#elif defined(INGOT_SIMD_AVX2)
#include "codec/simd/saturate_avx2.h"
#else
#include "codec/simd/saturate_portable.h"
#endif

#endif
