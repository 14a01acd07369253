#include "tensor/statistics.h"

#include <math.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"

/* Extremes are sought in enough lanes that the loop over them is vectorised, not unrolled. */
enum { LANES = INGOT_SUM_LANES, WIDTH = 4 * LANES };

static ingot_wide times(ingot_wide a, double factor) { return ingot_wide_multiply(a, ingot_wide_of(factor)); }
static ingot_wide over(ingot_wide a, uint64_t count) { return ingot_wide_divide(a, ingot_wide_of((double)count)); }

/* Knuth's two-sum. */
static void add_to_sum(ingot_tally *tally, ingot_wide term, ingot_wide lost) {
    const ingot_wide sum = ingot_wide_add(tally->sum, term), taken = ingot_wide_subtract(sum, tally->sum);
    const ingot_wide error = ingot_wide_add(ingot_wide_subtract(tally->sum, ingot_wide_subtract(sum, taken)),
                                            ingot_wide_subtract(term, taken));
    tally->sum = sum;
    tally->lost = ingot_wide_add(tally->lost, ingot_wide_add(error, lost));
}

/* Spreads are merged by the distance between the two means, so a large mean does not swamp a small deviation. */
void ingot_tally_merge(ingot_tally *tally, const ingot_tally *other) {
    tally->zeros += other->zeros;
    tally->nans += other->nans;
    tally->infinities += other->infinities;
    if (other->finite == 0) return;
    if (tally->finite == 0) tally->minimum = tally->maximum = tally->origin = other->origin;
    if (ingot_number_is_below(other->minimum, tally->minimum)) tally->minimum = other->minimum;
    if (ingot_number_is_below(tally->maximum, other->maximum)) tally->maximum = other->maximum;
    const double own = (double)tally->finite, others = (double)other->finite;
    const ingot_wide distances =
        ingot_wide_add(other->distances, times(ingot_number_difference(other->origin, tally->origin), others));
    if (tally->finite > 0) {
        const ingot_wide gap =
            ingot_wide_subtract(over(distances, other->finite), over(tally->distances, tally->finite));
        tally->spread = ingot_wide_add(tally->spread, times(ingot_wide_square(gap), own * others / (own + others)));
    }
    tally->finite += other->finite;
    add_to_sum(tally, other->sum, other->lost);
    tally->distances = ingot_wide_add(tally->distances, distances);
    tally->spread = ingot_wide_add(tally->spread, other->spread);
}

/* For a chunk's tally, given the sum of its values' squared distances from its origin. */
static void set_spread(ingot_tally *chunk, ingot_wide squares) {
    chunk->spread = ingot_wide_subtract(squares, over(ingot_wide_square(chunk->distances), chunk->finite));
}

/* ---- Values that fit F32. The loops are free of branches, so that compilers vectorise them. */

static bool are_finite(const float *values, size_t count) {
    unsigned all = 1;
    for (size_t i = 0; i < count; i++) all &= fabsf(values[i]) <= FLT_MAX;
    return all;
}

/* Counts the others, and returns how many are left. */
static size_t keep_finite_floats(ingot_tally *tally, float *values, size_t count) {
    if (are_finite(values, count)) return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        tally->nans += isnan(values[i]) != 0;
        tally->infinities += isinf(values[i]) != 0;
        if (isfinite(values[i])) values[kept++] = values[i];
    }
    return kept;
}

static void find_extremes(const float *values, size_t count, ingot_tally *out) {
    float least[WIDTH], most[WIDTH];
    for (size_t k = 0; k < WIDTH; k++) least[k] = most[k] = values[0];
    for (size_t i = 0; i < count; i += WIDTH) {
        for (size_t k = 0; k < WIDTH; k++) {
            least[k] = least[k] < values[i + k] ? least[k] : values[i + k];
            most[k] = most[k] > values[i + k] ? most[k] : values[i + k];
        }
    }
    for (size_t k = 1; k < WIDTH; k++) {
        least[0] = least[0] < least[k] ? least[0] : least[k];
        most[0] = most[0] > most[k] ? most[0] : most[k];
    }
    out->minimum.nearest = least[0];
    out->maximum.nearest = most[0];
}

/* `values` is a whole chunk, of which `count` are in use and finite. */
static ingot_tally tally_floats(float *values, size_t count) {
    unsigned zeros = 0;
    for (size_t i = 0; i < count; i++) zeros += values[i] == 0;
    ingot_tally tally = {.finite = count, .zeros = zeros};

    /* Distances are from the first value, which is never too far from the mean. Copies of it fill the last lanes. */
    const double origin = tally.origin.nearest = values[0];
    for (size_t i = count; i % WIDTH != 0; i++) values[i] = values[0];
    find_extremes(values, count, &tally);
    double sums[LANES] = {0}, squares[LANES] = {0};
    for (size_t i = 0; i < count; i += LANES) {
        for (size_t k = 0; k < LANES; k++) {
            const double distance = (double)values[i + k] - origin;
            sums[k] += distance;
            squares[k] += distance * distance;
        }
    }
    tally.distances = ingot_wide_of(ingot_sum_lanes(sums));
    tally.sum = ingot_wide_of(origin * (double)count);
    add_to_sum(&tally, tally.distances, (ingot_wide){0});
    set_spread(&tally, ingot_wide_of(ingot_sum_lanes(squares)));
    return tally;
}

static ingot_status add_floats(ingot_tally *tally, ingot_panel panel, uint64_t first, size_t count, bool in_full,
                               ingot_error *err) {
    float values[INGOT_NUMBER_CHUNK];
    INGOT_TRY(ingot_chunk_floats(panel, first, count, values, err));
    const size_t finite = keep_finite_floats(tally, values, count);
    if (!in_full || finite == 0) return INGOT_OK;
    const ingot_tally chunk = tally_floats(values, finite);
    ingot_tally_merge(tally, &chunk);
    return INGOT_OK;
}

/* ---- Wide and complex values */

static ingot_tally tally_wide(const ingot_number *values, size_t count) {
    ingot_tally tally = {.finite = count, .minimum = values[0], .maximum = values[0], .origin = values[0]};
    ingot_wide squares = {0};
    for (size_t i = 0; i < count; i++) {
        const ingot_wide distance = ingot_number_difference(values[i], values[0]);
        tally.zeros += values[i].nearest == 0;
        if (ingot_number_is_below(values[i], tally.minimum)) tally.minimum = values[i];
        if (ingot_number_is_below(tally.maximum, values[i])) tally.maximum = values[i];
        tally.distances = ingot_wide_add(tally.distances, distance);
        squares = ingot_wide_add(squares, ingot_wide_square(distance));
        add_to_sum(&tally, ingot_wide_of(values[i].nearest), ingot_wide_of(values[i].rest));
    }
    set_spread(&tally, squares);
    return tally;
}

/* It is finite if both parts are. */
static double magnitude_of(double real, double imaginary) {
    if (!isfinite(real) || !isfinite(imaginary)) return fabs(real) + fabs(imaginary);
    const ingot_wide x = ingot_wide_of(real), y = ingot_wide_of(imaginary);
    return fmin(ingot_wide_root(ingot_wide_add(ingot_wide_square(x), ingot_wide_square(y))), DBL_MAX);
}

static ingot_status add_wide(ingot_tally *tally, ingot_panel panel, uint64_t first, size_t count, bool in_full,
                             ingot_error *err) {
    const bool is_complex = ingot_dtype_is_complex(panel.dtype);
    ingot_wide_chunk values;
    INGOT_TRY(ingot_chunk_wide(panel, first, count, &values, err));
    size_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        ingot_number value = values.real[i];
        if (is_complex) value.nearest = magnitude_of(value.nearest, values.imaginary[i].nearest);
        if (isfinite(value.nearest)) {
            values.real[finite++] = value;
        } else {
            ++*(isnan(value.nearest) ? &tally->nans : &tally->infinities);
        }
    }
    if (!in_full || finite == 0) return INGOT_OK;
    const ingot_tally chunk = tally_wide(values.real, finite);
    ingot_tally_merge(tally, &chunk);
    return INGOT_OK;
}

/* ---- Panels */

static ingot_status add_panel(ingot_tally *tally, ingot_panel panel, uint64_t count, bool in_full, ingot_error *err) {
    const bool fits_f32 = ingot_fits_f32(panel.dtype);
    for (uint64_t first = 0; first < count; first += INGOT_NUMBER_CHUNK) {
        const size_t length = ingot_min(INGOT_NUMBER_CHUNK, count - first);
        INGOT_TRY((fits_f32 ? add_floats : add_wide)(tally, panel, first, length, in_full, err));
    }
    return INGOT_OK;
}

ingot_status ingot_tally_panel(ingot_tally *tally, ingot_panel panel, uint64_t count, ingot_error *err) {
    return add_panel(tally, panel, count, true, err);
}

ingot_status ingot_tally_non_finite(ingot_tally *tally, ingot_panel panel, uint64_t count, ingot_error *err) {
    return ingot_dtype_is_integer(panel.dtype) ? INGOT_OK : add_panel(tally, panel, count, false, err);
}

static ingot_value exact_value(ingot_number number, ingot_dtype dtype) {
    if (!ingot_dtype_is_integer(dtype)) return (ingot_value){INGOT_VALUE_F64, .as.f = number.nearest};
    return dtype == INGOT_DTYPE_U64 ? (ingot_value){INGOT_VALUE_U64, .as.u = ingot_number_bits(number)}
                                    : (ingot_value){INGOT_VALUE_I64, .as.i = (int64_t)ingot_number_bits(number)};
}

ingot_statistics ingot_tally_result(const ingot_tally *tally, ingot_dtype dtype) {
    const ingot_value none = {INGOT_VALUE_F64, .as.f = NAN};
    const uint64_t count = tally->finite + tally->nans + tally->infinities;
    ingot_statistics result = {count, tally->zeros, tally->nans, tally->infinities, none, none, NAN, NAN, NAN};
    if (tally->finite == 0) return result;
    const bool varies = ingot_number_is_below(tally->minimum, tally->maximum);
    const ingot_wide mean = over(ingot_wide_add(tally->sum, tally->lost), tally->finite);
    const ingot_wide variance = varies ? over(tally->spread, tally->finite) : (ingot_wide){0};
    result.min = exact_value(tally->minimum, dtype);
    result.max = exact_value(tally->maximum, dtype);
    result.mean = ingot_wide_to_double(mean);
    result.rms = ingot_wide_root(ingot_wide_add(ingot_wide_square(mean), variance));
    result.std = ingot_wide_root(variance);
    return result;
}
