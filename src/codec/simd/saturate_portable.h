/* The operations of saturate.h in plain C, for any CPU. */
#ifndef INGOT_CODEC_SIMD_SATURATE_PORTABLE_H
#define INGOT_CODEC_SIMD_SATURATE_PORTABLE_H

INLINE vu16 u16_min(vu16 a, vu16 b) { return (vu16)i32_select((vi32)(a < b), (vi32)a, (vi32)b); }

INLINE vu16 u16_add_saturated(vu16 a, vu16 b) {
    const vu16 sum = a + b;
    return sum | (vu16)(sum < a);
}

INLINE vi16 i16_add_saturated(vi16 a, vi16 b) {
    const vi16 sum = (vi16)((vu16)a + (vu16)b), overflowed = ((sum ^ a) & (sum ^ b)) >> 15;
    return (vi16)i32_select((vi32)overflowed, (vi32)((a >> 15) ^ INT16_MAX), (vi32)sum);
}

#endif
