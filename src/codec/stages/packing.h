/* Codes of one width, back to back. Those narrower than a byte fill each byte from its lowest bit. */
#ifndef INGOT_CODEC_STAGES_PACKING_H
#define INGOT_CODEC_STAGES_PACKING_H

#include "codec/simd/lookup.h"
#include "codec/stages/codes.h"

/* The LANES codes that start at code `first`, of 1, 2, 4, 6 or 8 bits. Reads only the sixteen codes around them. */
INLINE vi32 load_codes(const uint8_t *bytes, size_t first, int bits) {
    if (bits == 8) return load_u8_widened(bytes + first);
    const size_t size = 2 * (size_t)bits;
    const uint8_t *sixteen = bytes + first / 16 * size;
    const u64x2 words = {ingot_load_unsigned(sixteen, size < 8 ? size : 8), size > 8 ? ingot_load_u32(sixteen + 8) : 0};
    const vi32 starts = (lane_numbers() + (int)(first % 16)) * bits;
    const vi32 two_bytes = (vi32)i8_lookup((u8x16)words, (vi8)((starts >> 3) * 0x0101 + 0x0100));
    return two_bytes >> (starts & 7) & ((1 << bits) - 1);
}

/* Packs sixteen codes of 1, 2, 4 or 6 bits into 2 * bits bytes. */
INLINE void store_sixteen_codes(uint8_t *to, u8x16 codes, int bits) {
    if (bits == 1) {
        ingot_store_u16(to, (uint16_t)bytes_set(shift_bytes_up(codes, 7)));
        return;
    }
    const u32x4 twos = (u32x4)(((u16x8)codes & 0xFF) | (u16x8)codes >> 8 << bits);
    const u32x4 fours = (twos & 0xFFFF) | twos >> 16 << (2 * bits);
    const u8x16 filled_bytes = bits == 2   ? (u8x16){0, 4, 8, 12}
                               : bits == 4 ? (u8x16){0, 1, 4, 5, 8, 9, 12, 13}
                                           : (u8x16){0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    const u8x16 packed = u8x16_lookup((u8x16)fours, filled_bytes);
    memcpy(to, &packed, 2 * (size_t)bits);
}

/* Stores four vectors of codes. Codes of 32 or 64 bits are signed; narrower ones must fit their width unsigned. */
INLINE void store_codes(uint8_t *to, const vi32 four[4], int bits) {
    typedef int64_t i64_lanes __attribute__((vector_size(LANES * sizeof(int64_t))));
    if (bits < 8) {
        u8x16 parts[VECTOR_BYTES / 16];
        i8_split(u8_narrow(four), parts);
        UNROLLED
        for (size_t k = 0; k < VECTOR_BYTES / 16; k++) store_sixteen_codes(to + 2 * k * (size_t)bits, parts[k], bits);
    } else if (bits == 8) {
        store_i32(to, (vi32)u8_narrow(four));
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
