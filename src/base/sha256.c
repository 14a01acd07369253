#include "base/sha256.h"

#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "os/features.h"

#define UNROLLED _Pragma("GCC unroll 64")

/* The fractions of the cube roots of the first primes. */
static const uint32_t constants[64] = {
    0x428A2F98, 0x71374491, 0xB5C0FBCF, 0xE9B5DBA5, 0x3956C25B, 0x59F111F1, 0x923F82A4, 0xAB1C5ED5,
    0xD807AA98, 0x12835B01, 0x243185BE, 0x550C7DC3, 0x72BE5D74, 0x80DEB1FE, 0x9BDC06A7, 0xC19BF174,
    0xE49B69C1, 0xEFBE4786, 0x0FC19DC6, 0x240CA1CC, 0x2DE92C6F, 0x4A7484AA, 0x5CB0A9DC, 0x76F988DA,
    0x983E5152, 0xA831C66D, 0xB00327C8, 0xBF597FC7, 0xC6E00BF3, 0xD5A79147, 0x06CA6351, 0x14292967,
    0x27B70A85, 0x2E1B2138, 0x4D2C6DFC, 0x53380D13, 0x650A7354, 0x766A0ABB, 0x81C2C92E, 0x92722C85,
    0xA2BFE8A1, 0xA81A664B, 0xC24B8B70, 0xC76C51A3, 0xD192E819, 0xD6990624, 0xF40E3585, 0x106AA070,
    0x19A4C116, 0x1E376C08, 0x2748774C, 0x34B0BCB5, 0x391C0CB3, 0x4ED8AA4A, 0x5B9CCA4F, 0x682E6FF3,
    0x748F82EE, 0x78A5636F, 0x84C87814, 0x8CC70208, 0x90BEFFFA, 0xA4506CEB, 0xBEF9A3F7, 0xC67178F2};

static uint32_t rotated(uint32_t word, int by) { return word >> by | word << (32 - by); }

/* The eight working words stay in place, and each round takes them in the next roles. */
void ingot_sha256_portable_blocks(uint32_t state[8], const uint8_t *bytes, size_t blocks) {
    for (; blocks > 0; blocks--, bytes += INGOT_SHA256_BLOCK) {
        uint32_t words[16], v[8];
        memcpy(v, state, sizeof v);
        UNROLLED
        for (size_t t = 0; t < 64; t++) {
            if (t < 16) {
                words[t] = __builtin_bswap32(ingot_load_u32(bytes + 4 * t));
            } else {
                const uint32_t early = words[(t - 15) % 16], late = words[(t - 2) % 16];
                words[t % 16] += (rotated(rotated(early, 11) ^ early, 7) ^ early >> 3) + words[(t - 7) % 16] +
                                 (rotated(rotated(late, 2) ^ late, 17) ^ late >> 10);
            }
            const uint32_t a = v[(0 - t) % 8], b = v[(1 - t) % 8], c = v[(2 - t) % 8];
            const uint32_t e = v[(4 - t) % 8], f = v[(5 - t) % 8], g = v[(6 - t) % 8];
            const uint32_t sum = v[(7 - t) % 8] + constants[t] + words[t % 16] + (g ^ (e & (f ^ g))) +
                                 (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25));
            v[(3 - t) % 8] += sum;
            v[(7 - t) % 8] = sum + (b ^ ((a ^ b) & (b ^ c))) + rotated(rotated(rotated(a, 9) ^ a, 11) ^ a, 2);
        }
        for (size_t i = 0; i < 8; i++) state[i] += v[i];
    }
}

#if defined(__x86_64__)

#include <immintrin.h>

/* The instructions want the working words in two vectors, whose names list them from the highest lane down. */
__attribute__((target("sha,sse4.1"))) static void native_blocks(uint32_t state[8], const uint8_t *bytes,
                                                                size_t blocks) {
    const __m128i swap_bytes = _mm_set_epi64x(0x0C0D0E0F08090A0B, 0x0405060700010203);
    __m128i abef = _mm_set_epi32((int)state[0], (int)state[1], (int)state[4], (int)state[5]);
    __m128i cdgh = _mm_set_epi32((int)state[2], (int)state[3], (int)state[6], (int)state[7]);
    for (; blocks > 0; blocks--, bytes += INGOT_SHA256_BLOCK) {
        const __m128i old_abef = abef, old_cdgh = cdgh;
        __m128i words[4];
        UNROLLED
        for (size_t t = 0; t < 16; t++) {
            if (t < 4) {
                words[t] = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(bytes + 16 * t)), swap_bytes);
            } else {
                const __m128i last = words[(t - 1) % 4], seventh = _mm_alignr_epi8(last, words[(t - 2) % 4], 4);
                const __m128i begun = _mm_sha256msg1_epu32(words[t % 4], words[(t - 3) % 4]);
                words[t % 4] = _mm_sha256msg2_epu32(_mm_add_epi32(begun, seventh), last);
            }
            const __m128i terms = _mm_add_epi32(words[t % 4], _mm_loadu_si128((const void *)(constants + 4 * t)));
            cdgh = _mm_sha256rnds2_epu32(cdgh, abef, terms);
            abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_unpackhi_epi64(terms, terms));
        }
        abef = _mm_add_epi32(abef, old_abef);
        cdgh = _mm_add_epi32(cdgh, old_cdgh);
    }
    _mm_storeu_si128((void *)state, _mm_shuffle_epi32(_mm_unpackhi_epi64(cdgh, abef), 0x1B));
    _mm_storeu_si128((void *)(state + 4), _mm_shuffle_epi32(_mm_unpacklo_epi64(cdgh, abef), 0x1B));
}

/* Before version 16, clang declares these functions only if the whole file may use them. */
#elif defined(__aarch64__) && (defined(__ARM_FEATURE_SHA2) || !defined(__clang__) || __clang_major__ >= 16)

#include <arm_neon.h>

#if !defined(__ARM_FEATURE_SHA2)
__attribute__((target("+crypto")))
#endif
static void
native_blocks(uint32_t state[8], const uint8_t *bytes, size_t blocks) {
    for (; blocks > 0; blocks--, bytes += INGOT_SHA256_BLOCK) {
        uint32x4_t abcd = vld1q_u32(state), efgh = vld1q_u32(state + 4), words[4];
        UNROLLED
        for (size_t t = 0; t < 16; t++) {
            words[t % 4] = t < 4 ? vreinterpretq_u32_u8(vrev32q_u8(vld1q_u8(bytes + 16 * t)))
                                 : vsha256su1q_u32(vsha256su0q_u32(words[t % 4], words[(t - 3) % 4]),
                                                   words[(t - 2) % 4], words[(t - 1) % 4]);
            const uint32x4_t terms = vaddq_u32(words[t % 4], vld1q_u32(constants + 4 * t)), before = abcd;
            abcd = vsha256hq_u32(abcd, efgh, terms);
            efgh = vsha256h2q_u32(efgh, before, terms);
        }
        vst1q_u32(state, vaddq_u32(abcd, vld1q_u32(state)));
        vst1q_u32(state + 4, vaddq_u32(efgh, vld1q_u32(state + 4)));
    }
}

#else
#define native_blocks ingot_sha256_portable_blocks
#endif

static void take_blocks(ingot_sha256 *hash, const uint8_t *bytes, size_t blocks) {
    (ingot_os_has(INGOT_OS_SHA256) ? native_blocks : ingot_sha256_portable_blocks)(hash->state, bytes, blocks);
}

/* The fractions of the square roots of the first primes. */
void ingot_sha256_start(ingot_sha256 *hash) {
    *hash = (ingot_sha256){
        .state = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19}};
}

void ingot_sha256_add(ingot_sha256 *hash, const void *data, size_t size) {
    for (const uint8_t *bytes = data; size > 0;) {
        const size_t held = hash->size % INGOT_SHA256_BLOCK, blocks = held == 0 ? size / INGOT_SHA256_BLOCK : 0;
        const size_t step = blocks > 0 ? blocks * INGOT_SHA256_BLOCK : ingot_min(size, INGOT_SHA256_BLOCK - held);
        if (blocks > 0) {
            take_blocks(hash, bytes, blocks);
        } else {
            memcpy(hash->pending + held, bytes, step);
            if (held + step == INGOT_SHA256_BLOCK) take_blocks(hash, hash->pending, 1);
        }
        hash->size += step;
        bytes += step;
        size -= step;
    }
}

void ingot_sha256_finish(ingot_sha256 *hash, char hex[INGOT_SHA256_HEX_LENGTH + 1]) {
    static const uint8_t padding[INGOT_SHA256_BLOCK] = {0x80};
    const uint64_t bits = __builtin_bswap64(8 * hash->size);
    ingot_sha256_add(hash, padding, INGOT_SHA256_BLOCK - (hash->size + sizeof bits) % INGOT_SHA256_BLOCK);
    ingot_sha256_add(hash, &bits, sizeof bits);
    for (size_t i = 0; i < INGOT_SHA256_HEX_LENGTH; i++)
        hex[i] = "0123456789abcdef"[hash->state[i / 8] >> (28 - 4 * (i % 8)) & 15];
    hex[INGOT_SHA256_HEX_LENGTH] = '\0';
}
