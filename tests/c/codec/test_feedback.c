/* Error feedback follows the factoring of the whole matrix, lowers the error that it aims at, and gives the same bytes
 * on every instruction set. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "codec/feedback/blocks.h"
#include "codec/transcode.h"
#include "harness.h"

enum { RANK = 12, FEW_ROWS = 19 };

/* Correlations that explain about `share` of each column. */
static ingot_input_statistics random_inputs(size_t columns, size_t rank, float share) {
    float *importance = random_weights(columns, 5), *factors = random_weights(rank * columns, 6);
    for (size_t i = 0; i < columns; i++) {
        float length = 0;
        for (size_t k = 0; k < rank; k++) length += factors[k * columns + i] * factors[k * columns + i];
        for (size_t k = 0; k < rank; k++) factors[k * columns + i] *= sqrtf(share / length);
        importance[i] = 0.2F + importance[i] * importance[i];
    }
    return (ingot_input_statistics){columns, rank, importance, factors};
}

static ingot_tile tile_of(const subject *s, const float *values, size_t rows, size_t columns) {
    const ingot_tile tile = ingot_tile_in(case_memory(ingot_tile_bytes(columns)), s->codecs, rows, columns);
    memcpy(tile.values, values, rows * columns * sizeof *values);
    return tile;
}

static ingot_status try_feedback(const subject *s, const ingot_input_statistics *inputs, const float *values,
                                 size_t rows, uint8_t *bytes, size_t *refused_at) {
    ingot_gains gains;
    assert_int_equal(ingot_gains_make(s->codecs, inputs, ingot_feedback_step(s->dtype), &gains, NULL), INGOT_OK);
    const ingot_tile tile = tile_of(s, values, rows, inputs->columns);
    const ingot_status status = ingot_encode_tile(
        &tile, &gains, s->dtype, (ingot_encode_params){.overflow = INGOT_OVERFLOW_ERROR}, bytes, refused_at, NULL);
    ingot_gains_free(&gains);
    return status;
}

static uint8_t *with_feedback(const subject *s, const ingot_input_statistics *inputs, const float *values,
                              size_t rows) {
    uint8_t *bytes = case_memory(bytes_for(s, rows * inputs->columns));
    assert_int_equal(try_feedback(s, inputs, values, rows, bytes, &(size_t){0}), INGOT_OK);
    return bytes;
}

static uint8_t *without_feedback(const subject *s, const ingot_input_statistics *in, const float *values, size_t rows) {
    float *damped = case_memory(in->columns * sizeof *damped);
    ingot_damp_importance(in->importance, in->columns, damped);
    return encoded(s, values, rows, in->columns, (ingot_encode_options){.importance = damped});
}

/* The sum of e' H e over the rows. */
static double output_error(const subject *s, const ingot_input_statistics *in, const float *values, size_t rows,
                           const uint8_t *bytes) {
    const float *got = decoded(s, bytes, rows * in->columns);
    double total = 0;
    for (size_t row = 0; row < rows; row++, got += in->columns, values += in->columns) {
        for (size_t i = 0; i < in->columns; i++) total += in->importance[i] * pow(got[i] - values[i], 2);
        for (size_t k = 0; k < in->rank; k++) {
            double sum = 0;
            for (size_t i = 0; i < in->columns; i++) {
                const double term =
                    sqrt((double)in->importance[i]) * in->factors[k * in->columns + i] * (got[i] - values[i]);
                sum += term;
                total -= term * term;
            }
            total += sum * sum;
        }
    }
    return total;
}

static void the_output_error_falls_and_every_set_agrees(const subject *s) {
    const size_t columns = s->block_values < 256 ? 7 * s->block_values : ingot_feedback_step(s->dtype) > 1 ? 1024 : 512;
    const ingot_input_statistics inputs = random_inputs(columns, RANK, 0.8F);
    const float *values = random_weights(FEW_ROWS * columns, 1);
    const uint8_t *bytes = with_feedback(s, &inputs, values, FEW_ROWS);
    const double before = output_error(s, &inputs, values, FEW_ROWS, without_feedback(s, &inputs, values, FEW_ROWS));
    assert_true(output_error(s, &inputs, values, FEW_ROWS, bytes) < 0.7 * before);

    /* A row comes out the same in another lane, among other rows. */
    const subject portable = portable_twin(s);
    const size_t skipped = FEW_ROWS - 2;
    assert_same_bytes(with_feedback(&portable, &inputs, values + skipped * columns, 2),
                      bytes + bytes_for(s, skipped * columns), bytes_for(s, 2 * columns), s->block_bytes);
}

static void without_correlations_no_value_gets_worse(const subject *s) {
    const ingot_input_statistics inputs = random_inputs(COLUMNS, 1, 0);
    const float *values = reference_input();
    const float *got = decoded(s, with_feedback(s, &inputs, values, WEIGHT_ROWS), WEIGHT_ROWS * COLUMNS);
    const float *plain = decoded(s, without_feedback(s, &inputs, values, WEIGHT_ROWS), WEIGHT_ROWS * COLUMNS);
    for (size_t i = 0; i < WEIGHT_ROWS * COLUMNS; i++)
        assert_true(fabsf(got[i] - values[i]) <= fabsf(plain[i] - values[i]) + 1e-4F * fabsf(plain[i]) + 1e-7F);
}

static void extreme_statistics_and_values_give_numbers(const subject *s) {
    ingot_input_statistics inputs = random_inputs(COLUMNS, 1, 1e9F);
    float *values = random_weights(3 * COLUMNS, 2), *importance = (float *)inputs.importance;
    importance[7] = 3e38F;
    for (size_t i = 0; i < COLUMNS; i++) values[i] = 0, values[COLUMNS + i] *= s->codec->lowest / 8;
    for (size_t round = 0; round < 2; round++) {
        const float *got = decoded(s, with_feedback(s, &inputs, values, 3), 3 * COLUMNS);
        for (size_t i = 0; i < 3 * COLUMNS; i++) assert_true(isfinite(got[i]) && (i >= COLUMNS || got[i] == 0));
        assert_true(root_mean_square(got + 2 * COLUMNS, values + 2 * COLUMNS, COLUMNS) < 0.9);
        memset(importance, 0, COLUMNS * sizeof *importance);
    }
    size_t refused_at;
    values[2 * COLUMNS + 5] = NAN;
    assert_int_equal(try_feedback(s, &inputs, values, 3, case_memory(bytes_for(s, 3 * COLUMNS)), &refused_at),
                     INGOT_ERR_NOT_FINITE);
    assert_int_equal(refused_at, 2 * COLUMNS + 5);
}

/* The whole of H in the gains' order, overwritten below its diagonal with the L of L' D L. */
static double *factor_densely(const ingot_input_statistics *in, const ingot_gains *gains) {
    const size_t n = in->columns;
    const double scale = ingot_damp_importance(in->importance, n, case_memory(n * sizeof(float)));
    double *h = case_memory(n * n * sizeof *h);
    for (size_t at = 0; at < n * n; at++) {
        const size_t a = gains->order[at / n], b = gains->order[at % n];
        double correlation = 0;
        for (size_t k = 0; k < in->rank; k++) correlation += (double)in->factors[k * n + a] * in->factors[k * n + b];
        h[at] =
            a == b ? gains->importance[a] : scale * sqrt((double)in->importance[a] * in->importance[b]) * correlation;
    }
    for (size_t j = n; j-- > 0;) {
        for (size_t a = 0; a < j; a++) {
            for (size_t b = 0; b < j; b++) h[a * n + b] -= h[j * n + a] * h[j * n + b] / h[j * n + j];
        }
        for (size_t i = 0; i < j; i++) h[j * n + i] /= h[j * n + j];
    }
    return h;
}

static void each_code_is_nearest_to_what_the_whole_matrix_asks(const subject *s) {
    enum { N = 208, GROUP = 16 };
    const float step = 0.25F, *values = random_weights(FEW_ROWS * N, 3);
    const ingot_input_statistics inputs = random_inputs(N, 70, 0.9F);
    ingot_gains gains;
    assert_int_equal(ingot_gains_make(s->codecs, &inputs, 1, &gains, NULL), INGOT_OK);
    const ingot_tile tile = tile_of(s, values, FEW_ROWS, N);
    for (size_t i = 0; i < N / GROUP * INGOT_TILE_ROWS; i++) tile.scales[i] = step;
    ingot_tile_round(&tile, &gains, &(ingot_level_set){.lowest = -100, .highest = 100}, GROUP);
    const double *l = factor_densely(&inputs, &gains);
    for (size_t first = 0; first < FEW_ROWS * N; first += N) {
        double errors[N];
        for (size_t j = 0; j < N; j++) {
            double miss = errors[j] = values[first + gains.order[j]] - step * tile.values[first + gains.order[j]];
            for (size_t i = 0; i < j; i++) miss += l[j * N + i] * errors[i];
            assert_true(fabs(miss) <= 0.501 * step);
            assert_true(j == 0 || inputs.importance[gains.order[j]] <= inputs.importance[gains.order[j - 1]] * 1.0001F);
        }
    }
    ingot_gains_free(&gains);
}

/* Every input is all but the same number, which is the worst case for the precision of the factoring. */
static void long_rows_of_one_input_stay_accurate(const subject *s) {
    enum { N = 4096 };
    const ingot_input_statistics inputs = random_inputs(N, 2, 1);
    const float *values = random_weights(N, 4);
    const double before = output_error(s, &inputs, values, 1, without_feedback(s, &inputs, values, 1));
    assert_true(output_error(s, &inputs, values, 1, with_feedback(s, &inputs, values, 1)) < 0.05 * before);
}

static void the_scale_with_the_least_weighted_error_is_chosen(const subject *s) {
    enum { LENGTH = 32, STRIDE = 40, TRIALS = 5 };
    const float *values = random_weights(INGOT_TILE_ROWS * STRIDE, 7);
    const float *importance = random_inputs(LENGTH, 1, 0).importance;
    float scales[TRIALS][INGOT_TILE_ROWS];
    for (size_t i = 0; i < TRIALS * INGOT_TILE_ROWS; i++)
        scales[i % TRIALS][i / TRIALS] = 0.2F + 0.05F * (float)(i % TRIALS);
    const ingot_level_set levels = {.lowest = -8, .highest = 7};
    int32_t chosen[INGOT_TILE_ROWS];
    s->codecs->rounder->choose_scales(
        &(ingot_scale_trials){values, STRIDE, LENGTH, importance, *scales, TRIALS, &levels}, chosen);
    for (size_t row = 0; row < INGOT_TILE_ROWS; row++) {
        double errors[TRIALS] = {0};
        for (size_t i = 0; i < TRIALS * LENGTH; i++) {
            const double x = values[row * STRIDE + i % LENGTH], scale = scales[i / LENGTH][row];
            errors[i / LENGTH] += importance[i % LENGTH] * pow(x - scale * fmin(fmax(rint(x / scale), -8), 7), 2);
        }
        for (size_t t = 0; t < TRIALS; t++) assert_true(errors[chosen[row]] <= errors[t] * 1.0001);
    }
}

static bool takes_feedback(ingot_dtype dtype) { return ingot_feedback_step(dtype) > 0; }
static bool one_of_each_kind(ingot_dtype dtype) {
    return dtype == INGOT_DTYPE_Q4_K || dtype == INGOT_DTYPE_MXFP4 || dtype == INGOT_DTYPE_IQ2_XS;
}
static bool once(ingot_dtype dtype) { return dtype == INGOT_DTYPE_Q4_0; }

int main(int argc, char **argv) {
    static const check checks[] = {
        CHECK(the_output_error_falls_and_every_set_agrees, takes_feedback),
        CHECK(without_correlations_no_value_gets_worse, takes_feedback),
        CHECK(extreme_statistics_and_values_give_numbers, one_of_each_kind),
        CHECK(each_code_is_nearest_to_what_the_whole_matrix_asks, once),
        CHECK(long_rows_of_one_input_stay_accurate, once),
        CHECK(the_scale_with_the_least_weighted_error_is_chosen, once),
    };
    return run_checks(checks, INGOT_COUNT_OF(checks), argc, argv);
}
