/* Codes of one width, back to back. Those narrower than a byte fill each byte from its lowest bit. */
#ifndef INGOT_CODEC_STAGES_PACKING_H
#define INGOT_CODEC_STAGES_PACKING_H

#include "codec/simd/lookup.h"

/* The LANES codes that start at code `first`, of 1, 2, 4, 6 or 8 bits. Reads only the sixteen codes around them. */
INLINE vi32 load_codes(const uint8_t *bytes, size_t first, int bits) {
    if (bits == 8) return load_u8_widened(bytes + first);
    const size_t size = 2 * (size_t)bits;
    const uint8_t *sixteen = bytes + first / 16 * size;
    const u64x2 words = {ingot_load_unsigned(sixteen, size < 8 ? size : 8), size > 8 ? ingot_load_u32(sixteen + 8) : 0};
    const vi32 starts = (lane_numbers() + (int)(first % 16)) * bits;
    const vi32 two_bytes = (vi32)i8_lookup((u8x16)words, (vi8)((starts >> 3) * 0x0101 + 0x0100));
    return two_bytes >> (starts & 7) & i32_all((1 << bits) - 1);
}

/* Packs a vector of codes, each in a byte, at 1, 2, 4, 6 or 8 bits. */
INLINE void store_byte_codes(uint8_t *to, vi8 codes, int bits) {
    if (bits == 8) {
        store_i32(to, (vi32)codes);
        return;
    }
    const vu16 twos = ((vu16)codes & 0xFF) | (vu16)codes >> 8 << bits;
    const vi32 fours = i16_dot(i32_all(0), (vi16)twos, (vi16)i32_all(1 | 1 << (16 + 2 * bits)));
    const u8x16 filled_bytes = bits == 2   ? (u8x16){0, 4, 8, 12}
                               : bits == 4 ? (u8x16){0, 1, 4, 5, 8, 9, 12, 13}
                                           : (u8x16){0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    u8x16 parts[VECTOR_BYTES / 16];
    i8_split(bits == 1 ? (vi8)((vu16)codes << 7) : (vi8)fours, parts);
    UNROLLED
    for (size_t k = 0; k < VECTOR_BYTES / 16; k++, to += 2 * bits) {
        const u64x2 packed = bits == 1 ? (u64x2){bytes_set(parts[k])} : (u64x2)u8x16_lookup(parts[k], filled_bytes);
        const uint64_t first = packed[0];
        memcpy(to, &first, bits < 4 ? 2 * (size_t)bits : sizeof first);
        if (bits == 6) ingot_store_u32(to + sizeof first, ((u32x4)packed)[2]);
    }
}

/* Stores four vectors of codes. Codes of 32 or 64 bits are signed; narrower ones must fit their width unsigned. */
INLINE void store_codes(uint8_t *to, const vi32 four[4], int bits) {
    typedef int64_t i64_lanes __attribute__((vector_size(LANES * sizeof(int64_t))));
    if (bits <= 8) {
        store_byte_codes(to, u8_narrow(four), bits);
    } else if (bits == 16) {
        store_u16(to, u16_narrow((vu32)four[0], (vu32)four[1]));
        store_u16(to + VECTOR_BYTES, u16_narrow((vu32)four[2], (vu32)four[3]));
    } else {
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const i64_lanes wide = __builtin_convertvector(four[k], i64_lanes);
            if (bits == 32) store_i32(to + k * VECTOR_BYTES, four[k]);
            if (bits == 64) memcpy(to + k * sizeof wide, &wide, sizeof wide);
        }
    }
}

#endif
