/* What the scalar searches promise beyond the checks that all codecs share. */
#include "codec/harness.h"

#include <math.h>

#include "codec/scalar/iq4.h"

enum { WIDTH = 256, HEIGHT = 32, COUNT = HEIGHT * WIDTH };

static bool always_searches_scalars(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_Q2_K || dtype == INGOT_DTYPE_Q3_K || dtype == INGOT_DTYPE_Q4_K ||
           dtype == INGOT_DTYPE_Q5_K || dtype == INGOT_DTYPE_Q6_K || dtype == INGOT_DTYPE_IQ4_NL ||
           dtype == INGOT_DTYPE_IQ4_XS;
}

static bool searches_scalars(ingot_dtype dtype) {
    return always_searches_scalars(dtype) || dtype == INGOT_DTYPE_Q4_0 || dtype == INGOT_DTYPE_Q4_1 ||
           dtype == INGOT_DTYPE_Q5_0 || dtype == INGOT_DTYPE_Q5_1;
}

static bool has_no_offset(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_Q3_K || dtype == INGOT_DTYPE_Q6_K || dtype == INGOT_DTYPE_IQ4_NL ||
           dtype == INGOT_DTYPE_IQ4_XS || dtype == INGOT_DTYPE_Q4_0 || dtype == INGOT_DTYPE_Q5_0;
}

static bool is_iq4_nl(ingot_dtype dtype) { return dtype == INGOT_DTYPE_IQ4_NL; }

static const float *round_trip(const subject *s, const float *values, const float *importance, ingot_effort effort) {
    const ingot_encode_options options = {.importance = importance, .effort = effort};
    return decoded(s, encoded(s, values, HEIGHT, WIDTH, options), COUNT);
}

static double squared_error(const float *got, const float *want, const float *importance) {
    double sum = 0;
    for (size_t i = 0; i < COUNT; i++) {
        sum += (double)(importance ? importance[i % WIDTH] : 1) * pow((double)got[i] - (double)want[i], 2);
    }
    return sum;
}

/* The integer sums are largest when every weight is the top one and nearly every value is at the end of the range. */
static void sums_hold_the_heaviest_groups(const subject *s) {
    float *values = case_memory(COUNT * sizeof(float)), flat[WIDTH];
    for (size_t i = 0; i < WIDTH; i++) flat[i] = 1;
    for (size_t i = 0; i < COUNT; i++) values[i] = i % 32 == i / WIDTH ? 0.0F : i < COUNT / 2 ? 3.0F : -3.0F;
    const float *importances[] = {flat, NULL};
    for (size_t k = 0; k < 2 * INGOT_COUNT_OF(importances); k++) {
        const float *got = round_trip(s, values, importances[k / 2], (ingot_effort)(k % 2));
        for (size_t i = 0; i < COUNT; i++) {
            if (values[i] != 0) assert_true(fabsf(got[i] - values[i]) < 0.01F);
        }
    }
}

static void best_effort_errs_less(const subject *s) {
    const float *values = random_weights(COUNT, 11), *importances[] = {reference_importance(), NULL};
    for (size_t k = 0; k < (always_searches_scalars(s->dtype) ? 2 : 1); k++) {
        const float *importance = importances[k];
        assert_true(squared_error(round_trip(s, values, importance, INGOT_EFFORT_BEST), values, importance) <
                    squared_error(round_trip(s, values, importance, INGOT_EFFORT_DEFAULT), values, importance));
    }
}

static void a_huge_column_is_favoured(const subject *s) {
    const float *values = random_weights(COUNT, 12);
    float importance[WIDTH], huge_only[WIDTH];
    for (size_t i = 0; i < WIDTH; i++) {
        huge_only[i] = i % 128 == 77 ? 1 : 0;
        importance[i] = 1 + 1e4F * huge_only[i];
    }
    assert_true(squared_error(round_trip(s, values, importance, INGOT_EFFORT_DEFAULT), values, huge_only) <
                0.5 * squared_error(round_trip(s, values, NULL, INGOT_EFFORT_DEFAULT), values, huge_only));
}

/* A single F16 step can meet one value to its 11 bits, if it is told how much that value matters. */
static void a_massive_column_is_met(const subject *s) {
    float *values = random_weights(COUNT, 15), importance[WIDTH];
    for (size_t i = 0; i < WIDTH; i++) importance[i] = i == 77 ? 1e8F : 1;
    for (size_t row = 0; row < HEIGHT; row++) values[row * WIDTH + 77] = 0.8F + 0.01F * (float)row;
    const float *got = round_trip(s, values, importance, INGOT_EFFORT_DEFAULT);
    for (size_t i = 77; i < COUNT; i += WIDTH) assert_true(fabsf(got[i] - values[i]) <= 0x1p-10F * values[i]);
}

/* Dominant groups and heavy values get extra work, which the other blocks of its batch must not see. */
static void a_block_ignores_its_neighbours(const subject *s) {
    float *values = random_weights(COUNT, 13);
    for (size_t i = 0; i < COUNT; i++) values[i] *= i / 32 % 19 == 0 ? 8.0F : 1.0F;
    float spiky[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        spiky[i] = i % 37 ? 1 : 10 * (float)i; /* Heavy in some rows and not in others. */
    const float *importances[] = {spiky, NULL};
    for (size_t k = 0; k < INGOT_COUNT_OF(importances); k++) {
        const ingot_encode_options options = {.importance = importances[k]};
        const uint8_t *together = encoded(s, values, HEIGHT, WIDTH, options);
        for (size_t row = 0; row < HEIGHT; row += 3) {
            assert_same_bytes(encoded(s, values + row * WIDTH, 1, WIDTH, options), together + bytes_for(s, row * WIDTH),
                              bytes_for(s, WIDTH), s->block_bytes);
        }
    }
}

/* Midpoints between levels lie within 0.2 of a unit of their true place, which adds at most 0.4 to an error. */
static void iq4_codes_are_the_nearest(const subject *s) {
    float *values = case_memory(COUNT * sizeof(float));
    uint64_t seed = 14;
    for (size_t i = 0; i < COUNT; i++) values[i] = (float)(test_random(&seed) % 20001) / 10000 - 1;
    const uint8_t *blocks =
        encoded(s, values, HEIGHT, WIDTH, (ingot_encode_options){.importance = reference_importance()});
    const float *got = decoded(s, blocks, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        const float d = f16_at(blocks + i / 32 * IQ4_NL_BYTES);
        for (size_t code = 0; code < sizeof iq4_levels; code++) {
            assert_true(fabsf(got[i] - values[i]) <= fabsf(d * (float)iq4_levels[code] - values[i]) + 0.4F * fabsf(d));
        }
    }
}

int main(int argc, char **argv) {
    static const check checks[] = {
        CHECK(sums_hold_the_heaviest_groups, searches_scalars),
        CHECK(best_effort_errs_less, searches_scalars),
        CHECK(a_huge_column_is_favoured, searches_scalars),
        CHECK(a_massive_column_is_met, has_no_offset),
        CHECK(a_block_ignores_its_neighbours, always_searches_scalars),
        CHECK(iq4_codes_are_the_nearest, is_iq4_nl),
    };
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}
