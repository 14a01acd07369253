/* The operations of lookup.h in plain C, for any CPU. */
#ifndef INGOT_CODEC_SIMD_LOOKUP_PORTABLE_H
#define INGOT_CODEC_SIMD_LOOKUP_PORTABLE_H

INLINE u8x16 u8x16_lookup(u8x16 table, u8x16 index) {
#if defined(__clang__)
    u8x16 found = {0};
    for (size_t k = 0; k < sizeof found; k++) found[k] = table[index[k] & 15];
#else
    const u8x16 found = __builtin_shuffle(table, index);
#endif
    return found & (u8x16)((vi8)index >= 0);
}

INLINE vi8 i8_lookup(u8x16 table, vi8 index) { return (vi8)u8x16_lookup(table, (u8x16)index); }

INLINE vf32 f32_lookup(const float table[16], vi32 index) {
    return (vf32){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

INLINE vf32 f32_lookup_of_eight(const float table[16], vi32 index) { return f32_lookup(table, index & 7); }

/* `first` goes to the even bytes and `second` to the odd ones. */
INLINE vi8 i8_pack(vi16 first, vi16 second) {
    const vi16 lowest = i16_all(INT8_MIN), highest = i16_all(INT8_MAX);
    return (vi8)(((vu16)i16_min(i16_max(first, lowest), highest) & 0xFF) |
                 (vu16)i16_min(i16_max(second, lowest), highest) << 8);
}

INLINE void i8_unpack(vi8 bytes, vi16 two[2]) {
    two[0] = (vi16)((vu16)bytes << 8) >> 8;
    two[1] = (vi16)bytes >> 8;
}

#endif
