/* Forced into each kernel file, so that the AVX-512 kernels run on an AVX2 CPU. SIMDe gives most of the 512-bit
 * intrinsics; those that its version 0.7.4 lacks are built here from two AVX2 halves. */
#ifndef INGOT_TESTS_AVX512_SHIM_H
#define INGOT_TESTS_AVX512_SHIM_H

#include <immintrin.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define SHIM static inline

SHIM __m256i shim_half(__m512i whole, size_t which) {
    __m256i half;
    memcpy(&half, (const char *)&whole + which * sizeof half, sizeof half);
    return half;
}

SHIM __m512i shim_join(__m256i low, __m256i high) {
    const __m256i halves[2] = {low, high};
    __m512i whole;
    memcpy(&whole, halves, sizeof whole);
    return whole;
}

#define SHIM_FROM_FLOATS(name)                                             \
    SHIM __m512i shim_##name(__m512 a) {                                   \
        return shim_join(_mm256_##name((__m256)shim_half((__m512i)a, 0)),  \
                         _mm256_##name((__m256)shim_half((__m512i)a, 1))); \
    }
#define SHIM_FROM_BYTES(name) \
    SHIM __m512i shim_##name(__m128i a) { return shim_join(_mm256_##name(a), _mm256_##name(_mm_srli_si128(a, 8))); }
#define SHIM_FROM_HALF(type, name)                                                      \
    SHIM type shim_##name(__m256i a) {                                                  \
        return (type)shim_join((__m256i)_mm256_##name(_mm256_castsi256_si128(a)),       \
                               (__m256i)_mm256_##name(_mm256_extracti128_si256(a, 1))); \
    }

SHIM_FROM_FLOATS(cvtps_epi32)
SHIM_FROM_FLOATS(cvttps_epi32)
SHIM_FROM_BYTES(cvtepi8_epi32)
SHIM_FROM_BYTES(cvtepu8_epi32)
SHIM_FROM_HALF(__m512i, cvtepi16_epi32)
SHIM_FROM_HALF(__m512i, cvtepu16_epi32)
SHIM_FROM_HALF(__m512, cvtph_ps)

SHIM __m256i shim_cvtps_ph(__m512 a) {
    return _mm256_setr_m128i(_mm256_cvtps_ph((__m256)shim_half((__m512i)a, 0), _MM_FROUND_TO_NEAREST_INT),
                             _mm256_cvtps_ph((__m256)shim_half((__m512i)a, 1), _MM_FROUND_TO_NEAREST_INT));
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#undef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32 shim_cvtps_epi32
#undef _mm512_cvttps_epi32
#define _mm512_cvttps_epi32 shim_cvttps_epi32
#undef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32 shim_cvtepi8_epi32
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32 shim_cvtepu8_epi32
#undef _mm512_cvtepi16_epi32
#define _mm512_cvtepi16_epi32 shim_cvtepi16_epi32
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32 shim_cvtepu16_epi32
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps shim_cvtph_ps
#undef _mm512_maskz_cvtps_ph
#define _mm512_maskz_cvtps_ph(all_lanes, a, to_nearest) shim_cvtps_ph(a)
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
