/* Block encoders refuse what they cannot store, naming its index, and give sensible values for everything else. */
#include "harness.h"

#include <float.h>
#include <math.h>

enum { WIDTH = INGOT_LARGEST_BLOCK, HEIGHT = 18, COUNT = HEIGHT * WIDTH }; /* A batch of any encoder, and a tail. */

static void assert_refused_at(const subject *s, const float *values, ingot_encode_options options, ingot_status status,
                              size_t index) {
    char place[64];
    snprintf(place, sizeof place, "index %zu (row %zu, column %zu)", index, index / WIDTH, index % WIDTH);
    assert_fails(try_encode(s, values, case_memory(bytes_for(s, COUNT)), HEIGHT, WIDTH, options, &err), status, place);
}

/* Encodes one row, with and then without importance. `limit` is on the root mean square error. */
static void assert_error_within(const subject *s, const float *row, double limit, const char *what) {
    const float *importances[] = {NULL, reference_importance()};
    for (size_t k = 0; k < (is_searched(s->dtype) ? 2 : 1); k++) {
        const uint8_t *blocks = encoded(s, row, 1, WIDTH, (ingot_encode_options){.importance = importances[k]});
        const double error = root_mean_square(decoded(s, blocks, WIDTH), row, WIDTH);
        if (!(error <= limit)) fail_msg("%s, pass %zu: the error is %g, above %g", what, k, error, limit);
    }
}

static void refuses_nan_and_infinity(const subject *s) {
    static const float bad[] = {NAN, -NAN, INFINITY, -INFINITY};
    static const size_t places[] = {0, 31, 1301, COUNT - 1};
    float *values = random_weights(COUNT, 1);
    for (size_t i = 0; i < 2 * INGOT_COUNT_OF(bad); i++) {
        const size_t index = places[(i + i / 4) % 4];
        const ingot_encode_options options = {.importance = i < 4 ? NULL : reference_importance(),
                                              .overflow = (ingot_overflow)(i % 3)};
        values[index] = bad[i % 4];
        assert_refused_at(s, values, options, INGOT_ERR_NOT_FINITE, index);
        values[index] = 0;
    }
}

static void refuses_bad_importance(const subject *s) {
    static const float bad[] = {NAN, INFINITY, -1e-30F};
    const float *values = random_weights(WIDTH, 2);
    float importance[WIDTH] = {0};
    for (size_t i = 0; i < INGOT_COUNT_OF(bad); i++) {
        importance[77] = bad[i];
        assert_fails(try_encode(s, values, case_memory(bytes_for(s, WIDTH)), 1, WIDTH,
                                (ingot_encode_options){.importance = importance}, &err),
                     INGOT_ERR_INVALID_ARGUMENT, "importance at index 77");
    }
}

static bool has_a_narrow_scale(ingot_dtype dtype) {
    return ingot_dtype_is_quantized(dtype) && dtype != INGOT_DTYPE_Q8_K && dtype != INGOT_DTYPE_MXFP4;
}

static void refuses_a_scale_that_overflows(const subject *s) {
    float *values = random_weights(COUNT, 3);
    for (size_t i = 0; i < 4; i++) {
        const size_t index = 45 + 1500 * i;
        values[index] = (i % 2 ? -1.0F : 1.0F) * (i < 2 ? 1e12F : FLT_MAX);
        assert_refused_at(s, values, (ingot_encode_options){.overflow = INGOT_OVERFLOW_ERROR}, INGOT_ERR_OUT_OF_RANGE,
                          index);
        if (s->dtype == INGOT_DTYPE_NVFP4) {
            const float clamped =
                decoded(s, encoded(s, values, HEIGHT, WIDTH, (ingot_encode_options){0}), COUNT)[index];
            assert_true(clamped == copysignf(6 * 448, values[index]));
        } else {
            assert_refused_at(s, values, (ingot_encode_options){0}, INGOT_ERR_OUT_OF_RANGE, index);
        }
        values[index] = 0;
    }
}

static bool stores_a_sum(ingot_dtype dtype) { return dtype == INGOT_DTYPE_Q8_1; }

static void refuses_a_sum_that_overflows(const subject *s) {
    float *values = random_weights(COUNT, 7);
    values[1000] = 40000;
    values[1001] = 30000;
    assert_refused_at(s, values, (ingot_encode_options){0}, INGOT_ERR_OUT_OF_RANGE, 1000);
    values[1001] = -30000;
    assert_true(decoded(s, encoded(s, values, HEIGHT, WIDTH, (ingot_encode_options){0}), COUNT)[1000] > 39900);
}

static void saturates_on_request(const subject *s) {
    float *values = case_memory(COUNT * sizeof(float));
    uint64_t seed = 4;
    for (size_t i = 0; i < COUNT; i++) {
        const float choices[] = {FLT_MAX, -FLT_MAX, 0, 1e30F, -1e30F, 1};
        const size_t row = i / WIDTH; /* Constant rows, then mixtures of more and more of the choices. */
        values[i] = choices[row < 2 ? row : test_random(&seed) % (2 + row % 5)];
    }
    const float *importances[] = {NULL, reference_importance()};
    for (size_t k = 0; k < INGOT_COUNT_OF(importances); k++) {
        const ingot_encode_options options = {.importance = importances[k], .overflow = INGOT_OVERFLOW_SATURATE};
        const float *got = decoded(s, encoded(s, values, HEIGHT, WIDTH, options), COUNT);
        for (size_t i = 0; i < COUNT; i++) assert_true(isfinite(got[i]));
        assert_true(got[0] >= s->codec->highest / 2 && got[WIDTH] <= s->codec->lowest / 2);
    }
}

static void zeros_stay_zeros(const subject *s) {
    float row[WIDTH] = {0};
    assert_error_within(s, row, 0, "zeros");
    for (size_t i = 0; i < WIDTH; i += 3) row[i] = -0.0F;
    assert_error_within(s, row, 0, "zeros of both signs");
}

static void constants_and_spikes_are_kept(const subject *s) {
    static const float levels[] = {0.37F, -0.37F, 21.5F, -0.05F};
    for (size_t k = 0; k < INGOT_COUNT_OF(levels); k++) {
        float row[WIDTH] = {0};
        row[37 + 61 * k] = levels[k];
        assert_error_within(s, row, root_mean_square(row, NULL, WIDTH), "a spike");
        for (size_t i = 0; i < WIDTH; i++) row[i] = levels[k];
        assert_error_within(s, row, 0.25 * fabs((double)levels[k]), "a constant");
    }
}

/* Rows of the same weights, scaled from subnormal upward, until one is refused. */
static size_t fill_rising_rows(const subject *s, float *values) {
    const float *weights = random_weights(WIDTH, 5);
    uint8_t *blocks = case_memory(bytes_for(s, WIDTH));
    size_t rows = 0;
    for (int exponent = -149; exponent <= 126; exponent += abs(exponent) < 30 || abs(exponent) > 118 ? 1 : 11, rows++) {
        float *row = values + rows * WIDTH;
        for (size_t i = 0; i < WIDTH; i++) row[i] = ldexpf(weights[i], exponent);
        if (ldexpf(3, exponent) <= fminf(s->codec->highest, -s->codec->lowest)) continue;
        const ingot_status status =
            try_encode(s, row, blocks, 1, WIDTH, (ingot_encode_options){.overflow = INGOT_OVERFLOW_ERROR}, NULL);
        if (status == INGOT_OK) continue;
        assert_int_equal(status, INGOT_ERR_OUT_OF_RANGE);
        break;
    }
    return rows;
}

/* A scale near the least F16 can be rounded to twice its size, hence the allowance. */
static void every_magnitude_is_sensible_or_refused(const subject *s) {
    float *values = case_memory(sizeof(float[128][WIDTH]));
    const size_t rows = fill_rising_rows(s, values);
    const float *importances[] = {NULL, reference_importance()};
    for (size_t k = 0; k < (is_searched(s->dtype) ? 2 : 1); k++) {
        const ingot_encode_options options = {.importance = importances[k], .overflow = INGOT_OVERFLOW_ERROR};
        const float *got = decoded(s, encoded(s, values, rows, WIDTH, options), rows * WIDTH);
        for (size_t at = 0; at < rows * WIDTH; at += WIDTH) {
            const double error = root_mean_square(got + at, values + at, WIDTH),
                         signal = root_mean_square(values + at, NULL, WIDTH);
            if (!(error <= 1.01 * signal + 0x1p-20)) fail_msg("pass %zu: error %g, signal %g", k, error, signal);
        }
    }
}

static void missing_importance_is_harmless(const subject *s) {
    const float *values = random_weights(4 * WIDTH, 6);
    float importance[WIDTH] = {0};
    const uint8_t *plain = encoded(s, values, 4, WIDTH, (ingot_encode_options){0});
    const double usual = root_mean_square(decoded(s, plain, 4 * WIDTH), values, 4 * WIDTH);
    const uint8_t *none = encoded(s, values, 4, WIDTH, (ingot_encode_options){.importance = importance});
    assert_true(root_mean_square(decoded(s, none, 4 * WIDTH), values, 4 * WIDTH) <= 1.1 * usual);

    importance[5] = FLT_MAX;
    importance[200] = 0x1p-149F;
    const uint8_t *lone = encoded(s, values, 4, WIDTH, (ingot_encode_options){.importance = importance});
    assert_true(root_mean_square(decoded(s, lone, 4 * WIDTH), values, 4 * WIDTH) <= 1);
}

int main(int argc, char **argv) {
    static const check checks[] = {
        CHECK(refuses_nan_and_infinity, ingot_dtype_is_quantized),
        CHECK(refuses_bad_importance, ingot_dtype_is_quantized),
        CHECK(refuses_a_scale_that_overflows, has_a_narrow_scale),
        CHECK(refuses_a_sum_that_overflows, stores_a_sum),
        CHECK(saturates_on_request, ingot_dtype_is_quantized),
        CHECK(zeros_stay_zeros, ingot_dtype_is_quantized),
        CHECK(constants_and_spikes_are_kept, ingot_dtype_is_quantized),
        CHECK(every_magnitude_is_sensible_or_refused, ingot_dtype_is_quantized),
        CHECK(missing_importance_is_harmless, is_searched),
    };
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}
