/* The optional instructions that the CPU and the system both support. */
#ifndef INGOT_OS_FEATURES_H
#define INGOT_OS_FEATURES_H

#include <stdbool.h>

typedef enum {
    INGOT_OS_AVX2 = 1, /* This and the next stand for all that their flags in cmake/Kernels.cmake allow. */
    INGOT_OS_AVX512 = 2,
    INGOT_OS_PCLMUL = 4,
    INGOT_OS_SHA256 = 8,
} ingot_os_feature;

bool ingot_os_has(ingot_os_feature feature);

#endif
