/* Packed elements fill each byte from its lowest bit, with no padding between rows. */
#ifndef INGOT_CODEC_PACKING_H
#define INGOT_CODEC_PACKING_H

#include <stddef.h>
#include <stdint.h>

/* Element `i`, of 1 to 8 bits. It may cross into the next byte. */
static inline unsigned packed_code(const uint8_t *bytes, size_t i, unsigned bits) {
    const size_t byte = i * bits / 8;
    const unsigned shift = (unsigned)(i * bits % 8);
    const unsigned window = bytes[byte] | (shift + bits > 8 ? (unsigned)bytes[byte + 1] << 8 : 0);
    return window >> shift & ((1U << bits) - 1);
}

#endif
