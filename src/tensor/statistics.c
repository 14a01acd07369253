#include "tensor/statistics.h"

#include <math.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"

/* Extremes are sought in enough lanes that the loop over them is vectorised, not unrolled. */
enum { LANES = INGOT_SUM_LANES, WIDTH = 4 * LANES };

/* Spreads are merged by the distance between the two means, so a large mean does not swamp a small deviation. */
void ingot_tally_merge(ingot_tally *tally, const ingot_tally *other) {
    tally->zeros += other->zeros;
    tally->nans += other->nans;
    tally->infinities += other->infinities;
    if (other->finite == 0) return;
    if (tally->finite == 0 || other->minimum < tally->minimum) tally->minimum = other->minimum;
    if (tally->finite == 0 || other->maximum > tally->maximum) tally->maximum = other->maximum;
    if (tally->finite > 0) {
        const ingot_wide own = (ingot_wide)tally->finite, others = (ingot_wide)other->finite;
        const ingot_wide gap = other->sum / others - tally->sum / own;
        tally->spread += gap * gap * (own * others / (own + others));
    }
    tally->finite += other->finite;
    tally->sum += other->sum;
    tally->spread += other->spread;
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
    out->minimum = least[0];
    out->maximum = most[0];
}

/* `values` is a whole chunk, of which `count` are in use and finite. */
static ingot_tally tally_floats(float *values, size_t count) {
    unsigned zeros = 0;
    for (size_t i = 0; i < count; i++) zeros += values[i] == 0;
    ingot_tally tally = {.finite = count, .zeros = zeros};

    /* Distances are from the first value, which is never too far from the mean. Copies of it fill the last lanes. */
    const double origin = values[0];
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
    const ingot_wide sum = ingot_sum_lanes(sums), number = (ingot_wide)count;
    tally.sum = sum + number * origin;
    tally.spread = ingot_sum_lanes(squares) - sum * sum / number;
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

static ingot_tally tally_wide(const ingot_wide *values, size_t count) {
    ingot_tally tally = {.finite = count, .minimum = values[0], .maximum = values[0]};
    ingot_wide sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        const ingot_wide distance = values[i] - values[0];
        tally.zeros += values[i] == 0;
        if (values[i] < tally.minimum) tally.minimum = values[i];
        if (values[i] > tally.maximum) tally.maximum = values[i];
        sum += distance;
        squares += distance * distance;
    }
    tally.sum = sum + (ingot_wide)count * values[0];
    tally.spread = squares - sum * sum / (ingot_wide)count;
    return tally;
}

static ingot_status add_wide(ingot_tally *tally, ingot_panel panel, uint64_t first, size_t count, bool in_full,
                             ingot_error *err) {
    const bool is_complex = ingot_dtype_is_complex(panel.dtype);
    ingot_wide_chunk values;
    INGOT_TRY(ingot_chunk_wide(panel, first, count, &values, err));
    size_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        ingot_wide value = values.real[i];
        if (is_complex) value = sqrtl(value * value + values.imaginary[i] * values.imaginary[i]);
        if (isfinite(value)) {
            values.real[finite++] = value;
        } else {
            ++*(isnan(value) ? &tally->nans : &tally->infinities);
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

static ingot_value exact_value(ingot_wide number, ingot_dtype dtype) {
    if (!ingot_dtype_is_integer(dtype)) return (ingot_value){INGOT_VALUE_F64, .as.f = (double)number};
    return dtype == INGOT_DTYPE_U64 ? (ingot_value){INGOT_VALUE_U64, .as.u = (uint64_t)number}
                                    : (ingot_value){INGOT_VALUE_I64, .as.i = (int64_t)number};
}

ingot_statistics ingot_tally_result(const ingot_tally *tally, ingot_dtype dtype) {
    const ingot_value none = {INGOT_VALUE_F64, .as.f = NAN};
    const uint64_t count = tally->finite + tally->nans + tally->infinities;
    ingot_statistics result = {count, tally->zeros, tally->nans, tally->infinities, none, none, NAN, NAN, NAN};
    if (tally->finite == 0) return result;
    const ingot_wide mean = tally->sum / (ingot_wide)tally->finite;
    const ingot_wide variance = tally->minimum < tally->maximum ? tally->spread / (ingot_wide)tally->finite : 0;
    result.min = exact_value(tally->minimum, dtype);
    result.max = exact_value(tally->maximum, dtype);
    result.mean = (double)mean;
    result.rms = (double)sqrtl(mean * mean + variance);
    result.std = (double)sqrtl(variance);
    return result;
}
