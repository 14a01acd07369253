/* SHA-256, from nettle. */
#ifndef INGOT_BASE_SHA256_H
#define INGOT_BASE_SHA256_H

#include <stddef.h>

#include <nettle/sha2.h>

enum { INGOT_SHA256_HEX_LENGTH = 2 * SHA256_DIGEST_SIZE };

typedef struct sha256_ctx ingot_sha256;

static inline void ingot_sha256_start(ingot_sha256 *hash) { sha256_init(hash); }
static inline void ingot_sha256_add(ingot_sha256 *hash, const void *data, size_t size) {
    sha256_update(hash, size, data);
}

static inline void ingot_sha256_finish(ingot_sha256 *hash, char hex[INGOT_SHA256_HEX_LENGTH + 1]) {
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof digest, digest);
    for (size_t i = 0; i < INGOT_SHA256_HEX_LENGTH; i++)
        hex[i] = "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    hex[INGOT_SHA256_HEX_LENGTH] = '\0';
}

#endif
