#include "os/features.h"

#include <stdatomic.h>

#if defined(__x86_64__)

#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Not every toolchain has the runtime behind __builtin_cpu_supports(). */
static unsigned find_features(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 };
    unsigned unused, basic = 0, newer = 0, newest = 0, saved = 0;
    __get_cpuid(1, &unused, &unused, &basic, &unused);
    __get_cpuid_count(7, 0, &unused, &newer, &newest, &unused);
    /* The registers that the system keeps for each thread. */
    if (basic & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    const bool avx2 = has_all(saved, YMM_STATE) && has_all(basic, bit_AVX | bit_FMA | bit_F16C) && (newer & bit_AVX2);
    const bool avx512 = avx2 && has_all(saved, ZMM_STATE) && has_all(newest, bit_AVX512VNNI | bit_AVX512VBMI) &&
                        has_all(newer, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | (unsigned)bit_AVX512VL);
    return (avx2 ? INGOT_OS_AVX2 : 0U) | (avx512 ? INGOT_OS_AVX512 : 0U) | (basic & bit_PCLMUL ? INGOT_OS_PCLMUL : 0U) |
           ((newer & bit_SHA) && (basic & bit_SSE4_1) ? INGOT_OS_SHA256 : 0U);
}

#elif defined(__ARM_FEATURE_SHA2)

static unsigned find_features(void) { return INGOT_OS_SHA256; }

#elif defined(__aarch64__) && defined(__linux__)

#include <sys/auxv.h>

static unsigned find_features(void) { return getauxval(AT_HWCAP) & HWCAP_SHA2 ? INGOT_OS_SHA256 : 0U; }

#else

static unsigned find_features(void) { return 0; }

#endif

bool ingot_os_has(ingot_os_feature feature) {
    enum { ARE_KNOWN = 1 << 30 };
    static atomic_uint features; /* Asking is slow in a virtual machine. */
    if (features == 0) features = find_features() | ARE_KNOWN;
    return features & feature;
}
