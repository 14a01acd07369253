/* Table lookups on bytes, and the moves between 8 and 16 bits that feed them. As in simd.h, one header per
 * instruction set defines what is declared here. */
#ifndef INGOT_CODEC_SIMD_LOOKUP_H
#define INGOT_CODEC_SIMD_LOOKUP_H

#include "codec/simd/simd.h"

/* Byte k is table[index[k] % 16], or 0 where index[k] is negative. */
INLINE vi8 i8_lookup(u8x16 table, vi8 index);
INLINE u8x16 u8x16_lookup(u8x16 table, u8x16 index);                /* Likewise: 0 where the index is 128 or more. */
INLINE vf32 f32_lookup(const float table[16], vi32 index);          /* Indices are from 0 to 15. */
INLINE vf32 f32_lookup_of_eight(const float table[16], vi32 index); /* By the three low bits. */

/* Saturates to bytes, in an order of the instruction set's own. Only i8_unpack() knows it, and undoes it. */
INLINE vi8 i8_pack(vi16 first, vi16 second);
INLINE void i8_unpack(vi8 bytes, vi16 two[2]);

#if defined(INGOT_SIMD_AVX512)
#include "codec/simd/lookup_avx512.h"
#elif defined(INGOT_SIMD_AVX2)
#include "codec/simd/lookup_avx2.h"
#else
#include "codec/simd/lookup_portable.h"
#endif

#endif
