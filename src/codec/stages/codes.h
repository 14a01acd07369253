/* The last stage of an encoder: values to codes, in their own order. */
#ifndef INGOT_CODEC_STAGES_CODES_H
#define INGOT_CODEC_STAGES_CODES_H

#include "codec/simd/simd.h"

/* Makes `count` codes, sixteen to an element of `codes`, saturated to bytes and clamped to [lowest, highest].
 * `round_at` gives the LANES codes that start at i, and `count` is a multiple of 64. A bound at the end of the byte's
 * range costs nothing. */
INLINE void make_codes(u8x16 *codes, size_t count, int8_t lowest, int8_t highest,
                       vi32 (*round_at)(const void *context, size_t i), const void *context) {
    UNROLLED
    for (size_t i = 0; i < count; i += VECTOR_BYTES) {
        vi32 four[4];
        UNROLLED
        for (size_t k = 0; k < 4; k++) four[k] = round_at(context, i + k * LANES);
        vi8 bytes = i8_narrow(four);
        if (lowest > INT8_MIN) bytes = i8_max(bytes, i8_all(lowest));
        if (highest < INT8_MAX) bytes = i8_min(bytes, i8_all(highest));
        i8_split(bytes, codes + i / 16);
    }
}

/* Shifts each byte, where no set bit leaves its byte. CPUs have no byte shifts, and this needs no mask. */
INLINE u8x16 shift_bytes_up(u8x16 bytes, int bits) { return (u8x16)((u16x8)bytes << bits); }

#endif
