/* A panel's values as numbers to compute with, a chunk at a time and never rounded. */
#ifndef INGOT_TENSOR_NUMBERS_H
#define INGOT_TENSOR_NUMBERS_H

#include <float.h>

#include "tensor/reader.h"

/* Holds any 64-bit integer and any F64, and sums of their squares neither overflow nor vanish. */
typedef long double ingot_wide;
_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP >= 4 * DBL_MAX_EXP, "ingot needs an extended long double");

/* Chunks start at multiples of this, and hold at most this many values. */
enum { INGOT_NUMBER_CHUNK = 1024 };

/* Sums run in a fixed number of lanes, so that their order is the same on every CPU. */
enum { INGOT_SUM_LANES = 8 };

/* Whether F32 holds every value of the type. */
bool ingot_fits_f32(ingot_dtype dtype);

/* For a type that fits F32. */
ingot_status ingot_chunk_floats(ingot_panel panel, uint64_t first, size_t count, float *out, ingot_error *err);

/* Complex values have two parts. `imaginary` is left alone for the others. */
typedef struct {
    ingot_wide real[INGOT_NUMBER_CHUNK], imaginary[INGOT_NUMBER_CHUNK];
} ingot_wide_chunk;

/* For any type. */
ingot_status ingot_chunk_wide(ingot_panel panel, uint64_t first, size_t count, ingot_wide_chunk *out, ingot_error *err);

static inline double ingot_sum_lanes(const double lanes[INGOT_SUM_LANES]) {
    double sum = 0;
    for (size_t k = 0; k < INGOT_SUM_LANES; k++) sum += lanes[k];
    return sum;
}

#endif
