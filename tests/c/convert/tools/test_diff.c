#include <float.h>

#include <ingot/diff.h>

#include "convert/tools/models.h"

static ingot_distance distance_of(ingot_tensor *a, ingot_tensor *b, size_t threads) {
    ingot_model *models[] = {with_tensor(NULL, "w", a), with_tensor(NULL, "w", b)};
    const ingot_run_options options = {sizeof options, .threads = threads};
    ingot_diff *diff;
    assert_ok(ingot_diff_create(models[0], models[1], &options, &diff, &err));
    assert_int_equal(ingot_diff_tensor(diff, 0)->pairing, INGOT_PAIR_COMPARED);
    const ingot_distance distance = ingot_diff_tensor(diff, 0)->distance;
    assert_int_equal(ingot_diff_within(diff, 0), distance.differing == 0);
    assert_true(ingot_diff_within(diff, distance.relative_rmse));
    ingot_diff_free(diff);
    ingot_model_close(models[0]);
    ingot_model_close(models[1]);
    return distance;
}

#define ROW(dtype, type, ...)                                \
    matrix_of(INGOT_DTYPE_##dtype, (type[]){__VA_ARGS__}, 1, \
              sizeof((type[]){__VA_ARGS__}) / ingot_dtype_block_bytes(INGOT_DTYPE_##dtype))
#define FLOATS(...) ROW(F32, float, __VA_ARGS__)

static void non_finite_values_match_only_themselves(void **state) {
    (void)state;
    ingot_distance got = distance_of(FLOATS(NAN, INFINITY, -0.0F, 4), FLOATS(-NAN, INFINITY, 0, 3), 1);
    assert_true(got.differing == 1 && got.rmse == 0.5 && got.relative_rmse == 0.25 && got.max_abs_error == 1);
    const float pairs[][2] = {{NAN, 1}, {1, NAN}, {INFINITY, -INFINITY}, {INFINITY, NAN}, {FLT_MAX, INFINITY}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        got = distance_of(FLOATS(1, pairs[i][0], 2), FLOATS(1, pairs[i][1], 2), 1);
        assert_true(got.differing == 1 && isinf(got.rmse) && isinf(got.relative_rmse) && isinf(got.max_abs_error));
    }
}

static void zeros_and_empty_tensors_divide_by_nothing(void **state) {
    (void)state;
    assert_true(distance_of(FLOATS(0, 0), FLOATS(0, 0), 1).relative_rmse == 0);
    const ingot_distance got = distance_of(FLOATS(0), FLOATS(2), 1);
    assert_true(got.rmse == 2 && isinf(got.relative_rmse));
    assert_true(distance_of(matrix_of(INGOT_DTYPE_F32, "", 3, 0), matrix_of(INGOT_DTYPE_I64, "", 3, 0), 1).rmse == 0);
}

static void no_difference_is_rounded_away(void **state) {
    (void)state;
    assert_true(distance_of(ROW(U64, uint64_t, UINT64_MAX), ROW(U64, uint64_t, UINT64_MAX - 1), 1).rmse == 1);
    assert_true(distance_of(ROW(I64, int64_t, (1LL << 53) + 1), ROW(F64, double, 0x1p53), 1).rmse == 1);
    assert_true(distance_of(ROW(I64, int64_t, -1), ROW(U64, uint64_t, UINT64_MAX), 1).rmse == 0x1p64);
    assert_true(distance_of(ROW(I32, int32_t, (1 << 24) + 1), FLOATS(0x1p24F), 1).rmse == 1);
    assert_true(distance_of(ROW(F64, double, 0.1), FLOATS(0.1F), 1).rmse == (double)0.1F - 0.1);
    assert_true(distance_of(ROW(F64, double, DBL_MAX), ROW(F64, double, -DBL_MAX), 1).relative_rmse == 2);
    assert_true(distance_of(FLOATS(FLT_MAX), FLOATS(-FLT_MAX), 1).relative_rmse == 2);
    assert_true(distance_of(ROW(F64, double, 1e300, 1e-300), ROW(F64, double, 1e300, 0), 1).relative_rmse > 0);
}

static void complex_values_differ_by_a_magnitude(void **state) {
    (void)state;
    const ingot_distance got = distance_of(ROW(C64, float, 6, 8), ROW(C128, double, 3, 4), 1);
    assert_true(got.count == 1 && got.max_abs_error == 5 && got.relative_rmse == 0.5);
    assert_true(distance_of(FLOATS(2), ROW(C64, float, 2, 0), 1).differing == 0);
    assert_true(distance_of(FLOATS(2), ROW(C64, float, 2, -3), 1).rmse == 3);
}

/* A transposed view is read in boxes, and its partner must be cut the same way. */
static void a_strided_tensor_meets_a_quantized_one(void **state) {
    (void)state;
    enum { ROWS = 1500, COLUMNS = 1056, COUNT = ROWS * COLUMNS };
    float *stored = random_floats(COUNT, 3), *a = malloc(COUNT * sizeof *a), *b = malloc(COUNT * sizeof *b);
    ingot_tensor *upright = matrix_of(INGOT_DTYPE_F32, stored, COLUMNS, ROWS), *turned;
    assert_ok(ingot_tensor_transpose(upright, 0, 1, &turned, &err));
    assert_ok(ingot_tensor_read(turned, 0, COUNT, INGOT_DTYPE_F32, a, &err));
    assert_ok(ingot_encode(INGOT_DTYPE_Q4_0, a, stored, ROWS, COLUMNS, NULL, &err));
    assert_ok(ingot_decode(INGOT_DTYPE_Q4_0, stored, b, COUNT, &err));
    long double squares = 0;
    for (size_t i = 0; i < COUNT; i++) squares += ((long double)a[i] - b[i]) * ((long double)a[i] - b[i]);

    ingot_tensor *blocks = matrix_of(INGOT_DTYPE_Q4_0, stored, ROWS, COLUMNS);
    const ingot_distance one = distance_of(ingot_tensor_retain(turned), ingot_tensor_retain(blocks), 1);
    assert_near(one.rmse, (double)sqrtl(squares / COUNT));
    assert_true(distance_of(blocks, turned, 4).rmse == one.rmse);
    ingot_tensor_release(upright);
    free(stored);
    free(a);
    free(b);
}

static void names_shapes_and_keys_are_paired(void **state) {
    (void)state;
    ingot_model *a = with_tensor(with_tensor(NULL, "left", FLOATS(1)), "both", FLOATS(1, 2));
    ingot_model *b = with_tensor(with_tensor(NULL, "right", FLOATS(1)), "both", FLOATS(1));
    assert_ok(ingot_metadata_set_string(ingot_model_metadata(b), "k", "v", &err));
    ingot_diff *diff;
    assert_ok(ingot_diff_create(a, b, NULL, &diff, &err));
    const ingot_pairing wanted[] = {INGOT_PAIR_ONLY_IN_A, INGOT_PAIR_SHAPES_DIFFER, INGOT_PAIR_ONLY_IN_B};
    for (size_t i = 0; i < 3; i++) assert_int_equal(ingot_diff_tensor(diff, i)->pairing, wanted[i]);
    assert_null(ingot_diff_tensor(diff, 3));
    assert_false(ingot_diff_within(diff, INFINITY));
    assert_int_equal(ingot_diff_key_count(diff), 1);
    assert_null(ingot_diff_key(diff, 0)->a);
    assert_int_equal(ingot_diff_key(diff, 0)->b->type, INGOT_VALUE_STRING);
    assert_fails(ingot_diff_write_html(diff, NAN, "page.html", &err), INGOT_ERR_INVALID_ARGUMENT, "tolerance");
    ingot_diff_free(diff);
    ingot_model_close(a);
    ingot_model_close(b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(non_finite_values_match_only_themselves),
        cmocka_unit_test(zeros_and_empty_tensors_divide_by_nothing),
        cmocka_unit_test(no_difference_is_rounded_away),
        cmocka_unit_test(complex_values_differ_by_a_magnitude),
        cmocka_unit_test(a_strided_tensor_meets_a_quantized_one),
        cmocka_unit_test(names_shapes_and_keys_are_paired),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
