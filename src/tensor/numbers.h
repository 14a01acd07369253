/* A panel's values as numbers to compute with, a chunk at a time and never rounded. */
#ifndef INGOT_TENSOR_NUMBERS_H
#define INGOT_TENSOR_NUMBERS_H

#include <float.h>

#include "base/wide_double.h"
#include "tensor/reader.h"

/* Any F64 or 64-bit integer, exactly: the nearest double, and what that leaves out. */
typedef struct {
    double nearest, rest;
} ingot_number;

static inline bool ingot_number_is_below(ingot_number a, ingot_number b) {
    return a.nearest < b.nearest || (a.nearest == b.nearest && a.rest < b.rest);
}

/* Of finite numbers. It is zero only if they are equal, and exact for integers that are close. */
static inline ingot_wide ingot_number_difference(ingot_number a, ingot_number b) {
    const double difference = (a.nearest - b.nearest) + (a.rest - b.rest);
    return isfinite(difference) ? ingot_wide_of(difference)
                                : ingot_wide_subtract(ingot_wide_of(a.nearest), ingot_wide_of(b.nearest));
}

/* An integer's bits, in two's complement. */
uint64_t ingot_number_bits(ingot_number integer);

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
    ingot_number real[INGOT_NUMBER_CHUNK], imaginary[INGOT_NUMBER_CHUNK];
} ingot_wide_chunk;

/* For any type. */
ingot_status ingot_chunk_wide(ingot_panel panel, uint64_t first, size_t count, ingot_wide_chunk *out, ingot_error *err);

static inline double ingot_sum_lanes(const double lanes[INGOT_SUM_LANES]) {
    double sum = 0;
    for (size_t k = 0; k < INGOT_SUM_LANES; k++) sum += lanes[k];
    return sum;
}

#endif
