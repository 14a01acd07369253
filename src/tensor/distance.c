#include "tensor/distance.h"

#include <math.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"

enum { LANES = INGOT_SUM_LANES };

void ingot_error_sums_merge(ingot_error_sums *sums, const ingot_error_sums *other) {
    sums->count += other->count;
    sums->differing += other->differing;
    sums->squared_errors = ingot_wide_add(sums->squared_errors, other->squared_errors);
    sums->squared_values = ingot_wide_add(sums->squared_values, other->squared_values);
    if (ingot_wide_is_above(other->largest_squared_error, sums->largest_squared_error))
        sums->largest_squared_error = other->largest_squared_error;
}

/* The fast way, which compilers vectorise. It returns false if it meets NaN or infinity. Both arrays are whole chunks,
 * of which `count` are in use. */
static bool sum_finite_floats(float *a, float *b, size_t count, ingot_error_sums *out) {
    for (size_t i = count; i % LANES != 0; i++) a[i] = b[i] = 0;
    double errors[LANES] = {0}, values[LANES] = {0}, largest[LANES] = {0};
    for (size_t i = 0; i < count; i += LANES) {
        for (size_t k = 0; k < LANES; k++) {
            const double value = a[i + k], error = fabs(value - (double)b[i + k]);
            errors[k] += error * error;
            values[k] += value * value;
            largest[k] = largest[k] > error ? largest[k] : error;
        }
    }
    const double squared_errors = ingot_sum_lanes(errors);
    if (!isfinite(squared_errors)) return false;
    unsigned differing = 0;
    for (size_t i = 0; i < count; i++) differing += a[i] != b[i];
    for (size_t k = 1; k < LANES; k++) largest[0] = largest[0] > largest[k] ? largest[0] : largest[k];
    *out = (ingot_error_sums){count, differing, ingot_wide_of(squared_errors), ingot_wide_of(largest[0] * largest[0]),
                              ingot_wide_of(ingot_sum_lanes(values))};
    return true;
}

static ingot_wide squared_error(ingot_number a, ingot_number b) {
    if (isfinite(a.nearest) && isfinite(b.nearest)) return ingot_wide_square(ingot_number_difference(a, b));
    return ingot_wide_of(a.nearest == b.nearest || (isnan(a.nearest) && isnan(b.nearest)) ? 0 : INFINITY);
}

static ingot_wide square_if_finite(ingot_number a) {
    return ingot_wide_square(ingot_wide_of(isfinite(a.nearest) ? a.nearest : 0));
}

static ingot_status sum_wide(ingot_panel a, ingot_panel b, uint64_t first, size_t count, ingot_error_sums *out,
                             ingot_error *err) {
    const bool a_is_complex = ingot_dtype_is_complex(a.dtype), b_is_complex = ingot_dtype_is_complex(b.dtype);
    ingot_wide_chunk x, y;
    INGOT_TRY(ingot_chunk_wide(a, first, count, &x, err));
    INGOT_TRY(ingot_chunk_wide(b, first, count, &y, err));
    ingot_error_sums sums = {0};
    for (size_t i = 0; i < count; i++) {
        const ingot_number zero = {0};
        ingot_wide error = squared_error(x.real[i], y.real[i]), value = square_if_finite(x.real[i]);
        if (a_is_complex || b_is_complex) {
            error = ingot_wide_add(
                error, squared_error(a_is_complex ? x.imaginary[i] : zero, b_is_complex ? y.imaginary[i] : zero));
        }
        if (a_is_complex) value = ingot_wide_add(value, square_if_finite(x.imaginary[i]));
        ingot_error_sums_merge(&sums, &(ingot_error_sums){1, error.value > 0, error, error, value});
    }
    *out = sums;
    return INGOT_OK;
}

static ingot_status sum_chunk(ingot_panel a, ingot_panel b, uint64_t first, size_t count, ingot_error_sums *out,
                              ingot_error *err) {
    if (ingot_fits_f32(a.dtype) && ingot_fits_f32(b.dtype)) {
        float x[INGOT_NUMBER_CHUNK], y[INGOT_NUMBER_CHUNK];
        INGOT_TRY(ingot_chunk_floats(a, first, count, x, err));
        INGOT_TRY(ingot_chunk_floats(b, first, count, y, err));
        if (sum_finite_floats(x, y, count, out)) return INGOT_OK;
    }
    return sum_wide(a, b, first, count, out, err);
}

ingot_status ingot_error_sums_add(ingot_error_sums *sums, ingot_panel a, ingot_panel b, uint64_t count,
                                  ingot_error *err) {
    for (uint64_t first = 0; first < count; first += INGOT_NUMBER_CHUNK) {
        ingot_error_sums chunk;
        INGOT_TRY(sum_chunk(a, b, first, ingot_min(INGOT_NUMBER_CHUNK, count - first), &chunk, err));
        ingot_error_sums_merge(sums, &chunk);
    }
    return INGOT_OK;
}

/* An error too small for F64 must not pass for none. */
static double root_above_zero(ingot_wide square) { return fmax(ingot_wide_root(square), DBL_TRUE_MIN); }

ingot_distance ingot_error_sums_result(const ingot_error_sums *sums) {
    if (sums->differing == 0) return (ingot_distance){.count = sums->count};
    return (ingot_distance){
        .rmse = root_above_zero(ingot_wide_divide(sums->squared_errors, ingot_wide_of((double)sums->count))),
        .relative_rmse = sums->squared_values.value > 0
                             ? root_above_zero(ingot_wide_divide(sums->squared_errors, sums->squared_values))
                             : INFINITY,
        .max_abs_error = root_above_zero(sums->largest_squared_error),
        .count = sums->count,
        .differing = sums->differing,
    };
}
