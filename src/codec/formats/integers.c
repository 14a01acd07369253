/* Integers and booleans, whole and packed, read as F32. Wide ones round to nearest even. */
#include "base/endian.h"
#include "codec/codec.h"
#include "codec/packing.h"

/* `value` is element `i` of `src`. */
#define DEFINE_READER(name, value)                                                   \
    static void name##_decode(const uint8_t *src, float *dst, size_t count) {        \
        for (size_t i = 0; i < count; i++) ingot_store_f32(dst + i, (float)(value)); \
    }                                                                                \
    const ingot_codec INGOT_CODEC(name) = {.decode = name##_decode}

DEFINE_READER(i8, (int8_t)src[i]);
DEFINE_READER(i16, (int16_t)ingot_load_u16(src + 2 * i));
DEFINE_READER(i32, (int32_t)ingot_load_u32(src + 4 * i));
DEFINE_READER(i64, (int64_t)ingot_load_u64(src + 8 * i));
DEFINE_READER(u8, src[i]);
DEFINE_READER(u16, ingot_load_u16(src + 2 * i));
DEFINE_READER(u32, ingot_load_u32(src + 4 * i));
DEFINE_READER(u64, ingot_load_u64(src + 8 * i));
DEFINE_READER(boolean, src[i] != 0);
DEFINE_READER(i4, ingot_sign_extend(packed_code(src, i, 4), 4));
DEFINE_READER(i2, ingot_sign_extend(packed_code(src, i, 2), 2));
DEFINE_READER(i1, ingot_sign_extend(packed_code(src, i, 1), 1));
DEFINE_READER(u4, packed_code(src, i, 4));
DEFINE_READER(u2, packed_code(src, i, 2));
DEFINE_READER(u1, packed_code(src, i, 1));
DEFINE_READER(t1, packed_code(src, i, 1) ? 1 : -1);
