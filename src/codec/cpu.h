/* What the CPU and the operating system both support. The features match the flags in cmake/Kernels.cmake. */
#ifndef INGOT_CODEC_CPU_H
#define INGOT_CODEC_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)

#include <cpuid.h>

static inline bool ingot_cpu_has_avx2(void) {
    /* clang 14's __builtin_cpu_supports does not know F16C. */
    unsigned a, b, c, d;
    const bool f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    __builtin_cpu_init();
    return f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static inline bool ingot_cpu_has_avx512(void) {
    return ingot_cpu_has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi");
}

#endif

#endif
