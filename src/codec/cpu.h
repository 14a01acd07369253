/* Whether each set of kernels runs here. */
#ifndef INGOT_CODEC_CPU_H
#define INGOT_CODEC_CPU_H

#include "os/features.h"

static inline bool ingot_cpu_has_avx2(void) { return ingot_os_has(INGOT_OS_AVX2); }
static inline bool ingot_cpu_has_avx512(void) { return ingot_os_has(INGOT_OS_AVX512); }

#endif
