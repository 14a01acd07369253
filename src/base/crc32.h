/* The CRC-32 of ZIP and zlib. That of no bytes is 0. */
#ifndef INGOT_BASE_CRC32_H
#define INGOT_BASE_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* Continues `crc` over more bytes. */
uint32_t ingot_crc32(uint32_t crc, const uint8_t *bytes, size_t size);

/* That of two runs of bytes, one after the other. */
uint32_t ingot_crc32_join(uint32_t first, uint32_t second, uint64_t second_size);

#endif
