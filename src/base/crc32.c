/* zlib's tables take about as long as copying the file does, so x86-64 shortens the input first, with carry-less
 * multiplication. */
#include "base/crc32.h"

#include <zlib.h>

#include "os/features.h"

#if defined(__x86_64__)

#include <immintrin.h>

enum { LANES = 4, LANE_BYTES = 16, ROW_BYTES = LANES * LANE_BYTES };

/* The CRC is a remainder, so a row can be replaced by what it leaves when moved onto the next one. That ends with a
 * single row that has the CRC of them all. */
__attribute__((target("pclmul"))) static uint32_t crc_of_rows(uint32_t crc, const uint8_t *bytes, size_t rows) {
    /* x^(512 - 32) and x^(512 + 32) modulo the polynomial, with their bits reversed. */
    const __m128i factors = _mm_set_epi64x(0x1C6E41596, 0x154442BD4);
    __m128i sum[LANES];
    for (size_t k = 0; k < LANES; k++) sum[k] = _mm_loadu_si128((const void *)(bytes + k * LANE_BYTES));
    sum[0] ^= _mm_cvtsi32_si128((int)~crc);
    for (const uint8_t *row = bytes + ROW_BYTES; row < bytes + rows * ROW_BYTES; row += ROW_BYTES) {
        for (size_t k = 0; k < LANES; k++) {
            sum[k] = _mm_clmulepi64_si128(sum[k], factors, 0x00) ^ _mm_clmulepi64_si128(sum[k], factors, 0x11) ^
                     _mm_loadu_si128((const void *)(row + k * LANE_BYTES));
        }
    }
    uint8_t last[ROW_BYTES];
    for (size_t k = 0; k < LANES; k++) _mm_storeu_si128((void *)(last + k * LANE_BYTES), sum[k]);
    return (uint32_t)crc32_z(UINT32_MAX, last, sizeof last);
}

#endif

uint32_t ingot_crc32(uint32_t crc, const uint8_t *bytes, size_t size) {
#if defined(__x86_64__)
    if (size >= 2 * ROW_BYTES && ingot_os_has(INGOT_OS_PCLMUL)) {
        crc = crc_of_rows(crc, bytes, size / ROW_BYTES);
        bytes += size - size % ROW_BYTES;
        size %= ROW_BYTES;
    }
#endif
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

uint32_t ingot_crc32_join(uint32_t first, uint32_t second, uint64_t second_size) {
    /* zlib's sizes have 32 bits on Windows. */
    for (; second_size > INT32_MAX; second_size -= INT32_MAX) first = (uint32_t)crc32_combine(first, 0, INT32_MAX);
    return (uint32_t)crc32_combine(first, second, (z_off_t)second_size);
}
