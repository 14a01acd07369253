/* SHA-256, with the CPU's own instructions where it has them. */
#ifndef INGOT_BASE_SHA256_H
#define INGOT_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum { INGOT_SHA256_HEX_LENGTH = 64, INGOT_SHA256_BLOCK = 64 };

typedef struct {
    uint32_t state[8];
    uint64_t size;                       /* Of all that was added. */
    uint8_t pending[INGOT_SHA256_BLOCK]; /* What follows the last whole block. */
} ingot_sha256;

void ingot_sha256_start(ingot_sha256 *hash);
void ingot_sha256_add(ingot_sha256 *hash, const void *data, size_t size);
void ingot_sha256_finish(ingot_sha256 *hash, char hex[INGOT_SHA256_HEX_LENGTH + 1]);

/* Takes whole blocks into `state` without those instructions. */
void ingot_sha256_portable_blocks(uint32_t state[8], const uint8_t *bytes, size_t blocks);

#endif
