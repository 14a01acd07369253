/* Fields in a little-endian string of bits. Only the bytes that a field touches are read or written. */
#ifndef INGOT_LAYOUT_BITS_H
#define INGOT_LAYOUT_BITS_H

#include <stddef.h>
#include <stdint.h>

/* `width` is 1 to 8. */
static inline unsigned ingot_bits_get(const uint8_t *bytes, uint64_t at, unsigned width) {
    const unsigned shift = (unsigned)(at % 8);
    unsigned window = bytes[at / 8];
    if (shift + width > 8) window |= (unsigned)bytes[at / 8 + 1] << 8;
    return window >> shift & ((1U << width) - 1);
}

static inline void ingot_bits_set(uint8_t *bytes, uint64_t at, unsigned width, unsigned value) {
    const unsigned shift = (unsigned)(at % 8), mask = ((1U << width) - 1) << shift, field = value << shift & mask;
    uint8_t *byte = bytes + at / 8;
    byte[0] = (uint8_t)((byte[0] & ~mask) | field);
    if (shift + width > 8) byte[1] = (uint8_t)((byte[1] & ~(mask >> 8)) | field >> 8);
}

/* Copies `count` bits from bit `from` of `src` to bit `to` of `dst`. */
void ingot_bits_copy(const uint8_t *src, uint64_t from, uint8_t *dst, uint64_t to, uint64_t count);

#endif
