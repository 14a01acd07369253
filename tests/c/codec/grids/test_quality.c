/* What the grid encoders promise beyond a low error. */
#include "support/test.h"

#include <ingot/codec.h>
#include <math.h>

#include "base/checked.h"

enum { BLOCK = 256, ROWS = 64, COUNT = ROWS * BLOCK };

static const ingot_dtype formats[] = {INGOT_DTYPE_IQ1_S, INGOT_DTYPE_IQ1_M,   INGOT_DTYPE_IQ2_XXS, INGOT_DTYPE_IQ2_XS,
                                      INGOT_DTYPE_IQ2_S, INGOT_DTYPE_IQ3_XXS, INGOT_DTYPE_IQ3_S};

/* Nearly Gaussian. */
static void fill(float *values) {
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = -6;
        for (int k = 0; k < 12; k++) values[i] += (float)(test_random(&seed) >> 40) * 0x1p-24F;
    }
}

/* Sums over values x, what they come back as, y, and their misses. */
typedef struct {
    double xx, xy, squared_error;
} outcome;

static outcome round_trip(ingot_dtype dtype, const float *values, const float *importance, ingot_effort effort) {
    static uint8_t bytes[COUNT];
    static float back[COUNT];
    const ingot_encode_options options = {.struct_size = sizeof options, .importance = importance, .effort = effort};
    assert_ok(ingot_encode(dtype, values, bytes, ROWS, BLOCK, &options, &err));
    assert_ok(ingot_decode(dtype, bytes, back, COUNT, &err));
    outcome sums = {0};
    for (size_t i = 0; i < COUNT; i++) {
        const double x = values[i], y = back[i], weight = importance ? importance[i % BLOCK] : 1;
        sums.xx += weight * x * x;
        sums.xy += weight * x * y;
        sums.squared_error += weight * (x - y) * (x - y);
    }
    return sums;
}

static void best_effort_errs_less(void **state) {
    (void)state;
    float values[COUNT], importance[BLOCK];
    fill(values);
    for (size_t i = 0; i < BLOCK; i++) importance[i] = expf(values[COUNT - 1 - i]);
    for (size_t f = 0; f < INGOT_COUNT_OF(formats); f++) {
        assert_true(round_trip(formats[f], values, importance, INGOT_EFFORT_BEST).squared_error <
                    round_trip(formats[f], values, importance, INGOT_EFFORT_DEFAULT).squared_error);
    }
}

/* Without the enlargement of d, each slope of y on x is at least 0.009 lower. */
static void shrinkage_is_partly_undone(void **state) {
    (void)state;
    static const double slopes[INGOT_COUNT_OF(formats)] = {0.939, 1.019, 0.945, 0.964, 0.992, 0.993, 1.005};
    float values[COUNT];
    fill(values);
    for (size_t f = 0; f < INGOT_COUNT_OF(formats); f++) {
        const outcome got = round_trip(formats[f], values, NULL, INGOT_EFFORT_DEFAULT);
        if (fabs(got.xy / got.xx - slopes[f]) > 0.006)
            fail_msg("%s has slope %.3f", ingot_dtype_name(formats[f]), got.xy / got.xx);
    }
}

/* In ggml's IQ3_S, such a group displaces all the later ones. */
static void a_group_of_zeros_harms_no_other(void **state) {
    (void)state;
    float values[COUNT], holed[COUNT];
    fill(values);
    for (size_t i = 0; i < COUNT; i++) holed[i] = i % BLOCK / 32 == i / BLOCK % 8 ? 0 : values[i];
    for (size_t f = 0; f < INGOT_COUNT_OF(formats); f++) {
        assert_true(round_trip(formats[f], holed, NULL, INGOT_EFFORT_DEFAULT).squared_error <
                    round_trip(formats[f], values, NULL, INGOT_EFFORT_DEFAULT).squared_error);
    }
}

/* In ggml's IQ1_M the zeros have no weight, and come back with an error of several times the signal. */
static void a_lone_value_stands_out(void **state) {
    (void)state;
    float values[COUNT] = {0};
    for (size_t row = 0; row < ROWS; row++) values[row * BLOCK + row * 37 % BLOCK] = row % 2 ? 0.7F : -0.7F;
    for (size_t f = 0; f < INGOT_COUNT_OF(formats); f++) {
        const outcome got = round_trip(formats[f], values, NULL, INGOT_EFFORT_DEFAULT);
        assert_true(got.squared_error < got.xx);
        assert_true(got.xy > 0.75 * got.xx);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(best_effort_errs_less),
        cmocka_unit_test(shrinkage_is_partly_undone),
        cmocka_unit_test(a_group_of_zeros_harms_no_other),
        cmocka_unit_test(a_lone_value_stands_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
