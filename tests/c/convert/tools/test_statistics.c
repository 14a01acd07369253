#include <float.h>

#include <ingot/check.h>
#include <ingot/statistics.h>

#include "convert/tools/models.h"

static ingot_statistics statistics_of(ingot_tensor *tensor, size_t threads) {
    ingot_statistics result;
    assert_ok(ingot_tensor_statistics(tensor, &(ingot_run_options){sizeof(ingot_run_options), .threads = threads},
                                      &result, &err));
    ingot_tensor_release(tensor);
    return result;
}

static void assert_describes(ingot_statistics got, const float *values, size_t count) {
    long double sum = 0, squares = 0;
    float least = values[0], most = values[0];
    uint64_t zeros = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        squares += (long double)values[i] * values[i];
        least = fminf(least, values[i]);
        most = fmaxf(most, values[i]);
        zeros += values[i] == 0;
    }
    const double mean = (double)(sum / count), mean_square = (double)(squares / count);
    const bool is_float = got.min.type == INGOT_VALUE_F64;
    assert_true((is_float ? got.min.as.f : (double)got.min.as.i) == least);
    assert_true((is_float ? got.max.as.f : (double)got.max.as.i) == most);
    assert_int_equal(got.count, count);
    assert_int_equal(got.zeros, zeros);
    assert_true(fabs(got.mean - mean) <= 1e-12 * got.rms);
    assert_near(got.rms, sqrt(mean_square));
    assert_true(fabs(got.std * got.std - (mean_square - mean * mean)) <= 1e-12 * mean_square);
}

static void every_real_type_agrees_with_its_decoded_values(void **state) {
    (void)state;
    enum { MOST = 2560 };
    float *values = random_floats(MOST, 1), decoded[MOST];
    uint8_t stored[MOST * sizeof(double)];
    for (ingot_dtype dtype = 0; dtype < ingot_dtype_count(); dtype++) {
        if (dtype == INGOT_DTYPE_C64 || dtype == INGOT_DTYPE_C128) continue;
        const size_t count = ingot_dtype_is_quantized(dtype) ? MOST : MOST - 3;
        for (size_t i = 0; i < count; i++) decoded[i] = 3 * values[i] + (dtype == INGOT_DTYPE_F8_E8M0 ? 4.0F : 0.0F);
        const ingot_encode_options clamping = {sizeof clamping, .overflow = INGOT_OVERFLOW_SATURATE};
        assert_ok(ingot_encode(dtype, decoded, stored, 1, count, &clamping, &err));
        assert_ok(ingot_decode(dtype, stored, decoded, count, &err));
        assert_describes(statistics_of(matrix_of(dtype, stored, 1, count), 0), decoded, count);
    }
    free(values);
}

static void threads_and_strides_change_nothing(void **state) {
    (void)state;
    enum { ROWS = 1100, COLUMNS = 1301 };
    float *values = random_floats(ROWS * COLUMNS, 2);
    ingot_tensor *tensor = matrix_of(INGOT_DTYPE_F32, values, ROWS, COLUMNS), *turned;
    assert_ok(ingot_tensor_transpose(tensor, 0, 1, &turned, &err));
    assert_describes(statistics_of(turned, 3), values, ROWS * COLUMNS);
    const ingot_statistics one = statistics_of(ingot_tensor_retain(tensor), 1), five = statistics_of(tensor, 5);
    assert_describes(one, values, ROWS * COLUMNS);
    assert_true(one.mean == five.mean && one.rms == five.rms && one.std == five.std);
    free(values);
}

static void wide_values_are_exact(void **state) {
    (void)state;
    ingot_statistics got = statistics_of(matrix_of(INGOT_DTYPE_U64, (uint64_t[]){UINT64_MAX, UINT64_MAX - 2}, 1, 2), 1);
    assert_true(got.min.type == INGOT_VALUE_U64 && got.min.as.u == UINT64_MAX - 2);
    assert_true(got.max.as.u == UINT64_MAX && got.std == 1);
    got = statistics_of(matrix_of(INGOT_DTYPE_I64, (int64_t[]){INT64_MIN, INT64_MAX}, 1, 2), 1);
    assert_true(got.min.as.i == INT64_MIN && got.max.as.i == INT64_MAX && got.mean == -0.5);
    got = statistics_of(matrix_of(INGOT_DTYPE_F64, (double[]){DBL_MAX, -DBL_MAX}, 1, 2), 1);
    assert_true(got.infinities == 0 && got.mean == 0 && got.rms == DBL_MAX);
    got = statistics_of(matrix_of(INGOT_DTYPE_F64, (double[]){1e-300, 3e-300}, 1, 2), 1);
    assert_near(got.std, 1e-300);
}

static void non_finite_values_are_counted_apart(void **state) {
    (void)state;
    ingot_statistics got = statistics_of(matrix_of(INGOT_DTYPE_F32, (float[]){NAN, 4, -INFINITY, -0.0F, NAN}, 1, 5), 1);
    assert_true(got.count == 5 && got.nans == 2 && got.infinities == 1 && got.zeros == 1);
    assert_true(got.max.as.f == 4 && got.mean == 2 && got.std == 2);
    got = statistics_of(matrix_of(INGOT_DTYPE_C64, (float[]){3, -4, 0, 0, 1, NAN, INFINITY, 0}, 1, 4), 1);
    assert_true(got.max.as.f == 5 && got.zeros == 1 && got.nans == 1 && got.infinities == 1);
    got = statistics_of(matrix_of(INGOT_DTYPE_I32, "", 0, 7), 1);
    assert_true(got.count == 0 && isnan(got.min.as.f) && isnan(got.mean));
}

static ingot_status read_a_little(void *context, uint64_t offset, void *dst, size_t length, ingot_error *error) {
    (void)context;
    memset(dst, 0, length);
    if (offset == 0) return INGOT_OK;
    *error = (ingot_error){.status = INGOT_ERR_IO};
    snprintf(error->message, sizeof error->message, "bad sector at %zu", (size_t)offset);
    return INGOT_ERR_IO;
}

static ingot_tensor *unreadable_tensor(void) {
    ingot_buffer *buffer;
    assert_ok(ingot_buffer_from_reader(4 << 20, read_a_little, NULL, NULL, &buffer, &err));
    return matrix_over(buffer, INGOT_DTYPE_F32, 1024, 1024);
}

static void check_goes_on_past_damage(void **state) {
    (void)state;
    ingot_model *model = with_tensor(NULL, "first", unreadable_tensor());
    with_tensor(model, "odd", matrix_of(INGOT_DTYPE_F32, (float[]){1, NAN}, 1, 2));
    with_tensor(model, "last", unreadable_tensor());
    ingot_statistics all[3];
    assert_fails(ingot_model_statistics(model, NULL, all, &err), INGOT_ERR_IO, "tensor 'first': bad sector at 524288");

    ingot_report *report;
    assert_ok(ingot_model_check(model, &(ingot_run_options){sizeof(ingot_run_options), .threads = 4}, &report, &err));
    const ingot_note wanted[] = {{INGOT_NOTE_ERROR, "first", "tensor 'first': bad sector at 524288", 0},
                                 {INGOT_NOTE_ERROR, "last", "tensor 'last': bad sector at 524288", 0},
                                 {INGOT_NOTE_WARNING, "odd", "non-finite values: 1 NaN, of 2", 0}};
    assert_int_equal(ingot_notes_count(ingot_report_notes(report)), 4);
    for (size_t i = 0; i < 3; i++) {
        const ingot_note *note = ingot_notes_at(ingot_report_notes(report), i);
        assert_int_equal(note->severity, wanted[i].severity);
        assert_string_equal(note->tensor, wanted[i].tensor);
        assert_string_equal(note->message, wanted[i].message);
    }
    ingot_report_free(report);
    ingot_model_close(model);
}

/* The context is how many more calls may succeed. */
static bool count_down(void *context, uint64_t done, uint64_t total) {
    assert_true(done <= total);
    return (*(size_t *)context)-- > 0;
}

static void many_tensors_keep_their_own_results(void **state) {
    (void)state;
    enum { COUNT = 20000 }; /* More than are merged at once. */
    ingot_model *model = NULL;
    for (int32_t i = 0; i < COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        model = with_tensor(model, name, matrix_of(INGOT_DTYPE_I32, &i, i % 7 != 0, 1));
    }
    ingot_statistics *all = calloc(COUNT, sizeof *all);
    assert_ok(ingot_model_statistics(model, NULL, all, &err));
    for (int i = 0; i < COUNT; i++) assert_true(i % 7 ? all[i].count == 1 && all[i].mean == i : all[i].count == 0);

    size_t calls = 10;
    const ingot_run_options stopping = {sizeof stopping, 1, count_down, &calls};
    ingot_report *report;
    assert_fails(ingot_model_check(model, &stopping, &report, &err), INGOT_ERR_CANCELLED, "cancelled");
    assert_null(report);
    free(all);
    ingot_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_real_type_agrees_with_its_decoded_values),
        cmocka_unit_test(threads_and_strides_change_nothing),
        cmocka_unit_test(wide_values_are_exact),
        cmocka_unit_test(non_finite_values_are_counted_apart),
        cmocka_unit_test(check_goes_on_past_damage),
        cmocka_unit_test(many_tensors_keep_their_own_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
