/* Little-endian fields at any alignment. */
#ifndef INGOT_BASE_ENDIAN_H
#define INGOT_BASE_ENDIAN_H

#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ingot needs a little-endian target");

#define INGOT_DEFINE_FIELD(name, type)                       \
    static inline type ingot_load_##name(const void *from) { \
        type value;                                          \
        memcpy(&value, from, sizeof value);                  \
        return value;                                        \
    }                                                        \
    static inline void ingot_store_##name(void *to, type value) { memcpy(to, &value, sizeof value); }

INGOT_DEFINE_FIELD(u16, uint16_t)
INGOT_DEFINE_FIELD(u32, uint32_t)
INGOT_DEFINE_FIELD(u64, uint64_t)
INGOT_DEFINE_FIELD(f32, float)
INGOT_DEFINE_FIELD(f64, double)

static inline uint32_t ingot_bits_of_f32(float value) { return ingot_load_u32(&value); }
static inline float ingot_f32_of_bits(uint32_t bits) { return ingot_load_f32(&bits); }

/* An integer of 1 to 8 bytes. */
static inline uint64_t ingot_load_unsigned(const void *from, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, from, bytes);
    return value;
}

static inline int64_t ingot_sign_extend(uint64_t value, size_t bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

#endif
