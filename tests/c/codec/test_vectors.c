/* Block formats against what ggml wrote and read, in tests/data/blocks. */
#include "harness.h"

#include <math.h>

/* ggml lacks Q2_0, and cannot decode Q8_1. */
static bool ggml_decodes(ingot_dtype dtype) {
    return ingot_dtype_is_quantized(dtype) && dtype != INGOT_DTYPE_Q2_0 && dtype != INGOT_DTYPE_Q8_1;
}

static bool ggml_follows_a_rule(ingot_dtype dtype) { return has_exact_rule(dtype) && dtype != INGOT_DTYPE_Q2_0; }

static void decodes_bit_for_bit(const subject *s) {
    static const char *const files[][2] = {
        {"plain.bin", "plain.f32"}, {"importance.bin", "importance.f32"}, {"random.bin", "random.f32"}};
    size_t found = 0;
    for (size_t f = 0; f < INGOT_COUNT_OF(files); f++) {
        size_t size;
        const uint8_t *blocks = reference_file(s->dtype, files[f][0], &size);
        if (!blocks) continue;
        const float *want = reference_file(s->dtype, files[f][1], &size);
        const size_t count = size / sizeof(float);
        assert_same_bytes(decoded(s, blocks, count), want, size, sizeof(float));

        float *by_formula = case_memory(size);
        for (size_t i = 0; i < count; i++) {
            by_formula[i] = s->codec->value_at(blocks + i / s->block_values * s->block_bytes, i % s->block_values);
        }
        assert_same_bytes(by_formula, want, size, sizeof(float));
        found++;
    }
    assert_true(found >= 2);
}

static void encodes_byte_for_byte(const subject *s) {
    size_t size, compared = 0;
    const uint8_t *want = reference_file(s->dtype, "plain.bin", &size);
    const float *input = reference_input();
    uint8_t *got = case_memory(size);
    for (size_t b = 0; b < PORTABLE_ROWS * COLUMNS / s->block_values; b++) {
        const size_t at = b * s->block_bytes;
        if (try_encode(s, input + b * s->block_values, got + at, 1, s->block_values, (ingot_encode_options){0}, NULL)) {
            /* Only where ggml stored an infinite sum. */
            assert_int_equal(s->dtype, INGOT_DTYPE_Q8_1);
            assert_int_equal(want[at + 2] | (want[at + 3] & 0x7F) << 8, 0x7C00);
            memcpy(got + at, want + at, s->block_bytes);
        } else {
            compared += s->block_values;
        }
    }
    assert_true(compared >= (PORTABLE_ROWS - 1) * COLUMNS);
    assert_same_bytes(got, want, bytes_for(s, PORTABLE_ROWS * COLUMNS), s->block_bytes);
    assert_same_bytes(encoded(s, input, WEIGHT_ROWS, COLUMNS, (ingot_encode_options){0}), want,
                      bytes_for(s, WEIGHT_ROWS * COLUMNS), s->block_bytes);
}

static double weighted_error(const float *values, const float *input, const float *importance) {
    double sum = 0;
    for (size_t i = 0; i < WEIGHT_ROWS * COLUMNS; i++) {
        const double error = (double)values[i] - (double)input[i];
        sum += (importance ? (double)importance[i % COLUMNS] : 1) * error * error;
    }
    return sqrt(sum);
}

/* The sample is small, so `limit` is a hundredth above what larger ones are held to. */
static void compare_errors(const subject *s, const char *suffix, const float *importance, double limit) {
    const float *input = reference_input(), *theirs = reference_file(s->dtype, suffix, &(size_t){0});
    if (!theirs) return; /* ggml needs importance for some formats. */
    const uint8_t *blocks = encoded(s, input, WEIGHT_ROWS, COLUMNS, (ingot_encode_options){.importance = importance});
    const double ratio = weighted_error(decoded(s, blocks, WEIGHT_ROWS * COLUMNS), input, importance) /
                         weighted_error(theirs, input, importance);
    if (!(ratio <= limit)) fail_msg("the error is %.4f times that of %s", ratio, suffix);
}

static void errs_no_more_than_ggml(const subject *s) {
    compare_errors(s, "plain.f32", NULL, 1.02);
    compare_errors(s, "importance.f32", reference_importance(), 1.01);
}

/* ggml's IQ3_S goes wrong after a run of zeros, and its IQ1_M on a lone value: their error exceeds the signal. */
static void no_row_errs_more_than_its_signal(const subject *s) {
    const float *input = reference_input(), *importances[] = {NULL, reference_importance()};
    for (size_t k = 0; k < INGOT_COUNT_OF(importances); k++) {
        const uint8_t *blocks = encoded(s, input, ROWS, COLUMNS, (ingot_encode_options){.importance = importances[k]});
        const float *values = decoded(s, blocks, INPUT_VALUES);
        const double usual = root_mean_square(values, input, WEIGHT_ROWS * COLUMNS) /
                             root_mean_square(input, NULL, WEIGHT_ROWS * COLUMNS);
        for (size_t row = 0; row < ROWS; row++) {
            const double error = root_mean_square(values + row * COLUMNS, input + row * COLUMNS, COLUMNS);
            const double signal = root_mean_square(input + row * COLUMNS, NULL, COLUMNS);
            const double limit = signal * (row == ZERO_RUNS_ROW ? fmin(1, 2 * usual) : 1);
            if (!(error <= limit)) fail_msg("row %zu, pass %zu: error %g, signal %g", row, k, error, signal);
        }
    }
}

static bool is_q2_0(ingot_dtype dtype) { return dtype == INGOT_DTYPE_Q2_0; }
static bool is_q8_1(ingot_dtype dtype) { return dtype == INGOT_DTYPE_Q8_1; }

static void q2_0_matches_a_worked_example(const subject *s) {
    const float values[64] = {-2, 0.99F, 1, 2, -1, -0.99F, [63] = 1.5F};
    uint8_t block[18];
    memset(block, 0x55, sizeof block);
    memcpy(block, (uint8_t[]){0x00, 0x40, 0xA4, 0x54}, 4);
    block[17] = 0x95;
    assert_same_bytes(encoded(s, values, 1, 64, (ingot_encode_options){0}), block, sizeof block, 1);
    block[3] = 0x5C;
    const float want[64] = {-2, 0, 2, 2, -2, 4, [63] = 2};
    assert_same_bytes(decoded(s, block, 64), want, sizeof want, sizeof(float));
}

static void q8_1_decodes_as_q8_0_does(const subject *s) {
    const float *got = decoded(s, reference_file(s->dtype, "plain.bin", &(size_t){0}), PORTABLE_ROWS * COLUMNS);
    assert_same_bytes(got, reference_file(INGOT_DTYPE_Q8_0, "plain.f32", &(size_t){0}),
                      PORTABLE_ROWS * COLUMNS * sizeof(float), sizeof(float));
}

int main(int argc, char **argv) {
    static const check checks[] = {
        CHECK(decodes_bit_for_bit, ggml_decodes),      CHECK(encodes_byte_for_byte, ggml_follows_a_rule),
        CHECK(q2_0_matches_a_worked_example, is_q2_0), CHECK(q8_1_decodes_as_q8_0_does, is_q8_1),
        CHECK(errs_no_more_than_ggml, is_searched),    CHECK(no_row_errs_more_than_its_signal, is_searched),
    };
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}
