#include <ingot/convert.h>

#include "support/scratch_folder.h"

static float *random_values(size_t count) {
    uint64_t seed = count;
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (float)(test_random(&seed) % 2001) / 1000 - 1;
    return values;
}

/* Saves `tensor`, which it releases, as "w" of a new model. */
static ingot_status save(ingot_tensor *tensor, const char *path, const ingot_convert_options *options,
                         ingot_error *error) {
    ingot_model *model;
    assert_ok(ingot_model_create(&model, &err));
    assert_ok(ingot_model_add(model, "w", tensor, &err));
    assert_fails(ingot_model_add(model, "w", tensor, &err), INGOT_ERR_EXISTS, "'w'");
    ingot_tensor_release(tensor);
    const ingot_status status = ingot_model_save(model, path, options, error);
    ingot_model_close(model);
    return status;
}

static ingot_tensor *matrix_of(const float *values, uint64_t rows, uint64_t columns) {
    ingot_buffer *buffer;
    ingot_tensor *tensor;
    assert_ok(ingot_buffer_copy_of(values, rows * columns * sizeof *values, &buffer, &err));
    assert_ok(ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, (uint64_t[]){rows, columns}, 2, &tensor, &err));
    ingot_buffer_release(buffer);
    return tensor;
}

/* The tensor outlives its model. */
static ingot_tensor *load(const char *path) {
    ingot_model *model;
    ingot_tensor *tensor;
    assert_ok(ingot_model_open(path, NULL, &model, &err));
    assert_ok(ingot_model_get(model, "w", &tensor, &err));
    ingot_model_close(model);
    return tensor;
}

static void assert_encodes(const char *path, ingot_dtype dtype, const float *values, size_t rows, size_t columns) {
    ingot_tensor *tensor = load(path);
    assert_int_equal(ingot_tensor_dtype(tensor), dtype);
    const size_t size = ingot_tensor_bytes(tensor);
    uint8_t *got = malloc(size), *wanted = malloc(size);
    assert_ok(ingot_tensor_read(tensor, 0, rows * columns, dtype, got, &err));
    assert_ok(ingot_encode(dtype, values, wanted, rows, columns, NULL, &err));
    assert_true(memcmp(got, wanted, size) == 0);
    free(got);
    free(wanted);
    ingot_tensor_release(tensor);
}

static void a_transposed_file_is_encoded_by_its_logical_rows(void **state) {
    (void)state;
    static const struct {
        size_t rows, columns;
        const char *type, *path;
        ingot_dtype stored;
    } cases[] = {
        {300, 512, "Q4_K", "t.gguf", INGOT_DTYPE_Q4_K},
        {1100, 2304, "Q8_0", "t.gguf", INGOT_DTYPE_Q8_0},
        {70, 96, "Q4_K", "t.gguf", INGOT_DTYPE_Q5_0},
        {1500, 1001, "Q4_K", "t.gguf", INGOT_DTYPE_F16},
        {1100, 2306, "F4", "t.safetensors", INGOT_DTYPE_F4_E2M1},
    };
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        const size_t rows = cases[c].rows, columns = cases[c].columns;
        float *stored = random_values(rows * columns), *logical = malloc(rows * columns * sizeof *logical);
        for (size_t i = 0; i < rows * columns; i++) logical[i] = stored[i % columns * rows + i / columns];
        ingot_convert_options options = {.struct_size = sizeof options, .force = true, .threads = 3};
        assert_ok(save(matrix_of(stored, columns, rows), "source.safetensors", &options, &err));
        ingot_tensor *source = load("source.safetensors"), *transposed;
        assert_ok(ingot_tensor_transpose(source, 0, 1, &transposed, &err));
        ingot_tensor_release(source);
        options.type = cases[c].type;
        assert_ok(save(transposed, cases[c].path, &options, &err));
        assert_encodes(cases[c].path, cases[c].stored, logical, rows, columns);
        free(stored);
        free(logical);
    }
}

static void cutting_a_very_long_row_changes_no_byte(void **state) {
    (void)state;
    enum { COLUMNS = 256 * 4099 };
    float *values = random_values(COLUMNS);
    const ingot_convert_options options = {.struct_size = sizeof options, .type = "Q6_K", .threads = 3};
    assert_ok(save(matrix_of(values, 1, COLUMNS), "row.gguf", &options, &err));
    assert_encodes("row.gguf", INGOT_DTYPE_Q6_K, values, 1, COLUMNS);
    free(values);
}

typedef struct {
    uint64_t calls, done, total, stop_at;
} progress;

static bool record(void *context, uint64_t done, uint64_t total) {
    progress *seen = context;
    assert_true(done >= seen->done && done <= total);
    *seen = (progress){seen->calls + 1, done, total, seen->stop_at};
    return done < seen->stop_at;
}

static void progress_runs_to_the_total_and_can_cancel(void **state) {
    (void)state;
    enum { SIDE = 1024, BYTES = SIDE * SIDE * sizeof(float) };
    float *values = random_values(SIDE * SIDE);
    progress seen;
    const ingot_convert_options options = {
        .struct_size = sizeof options, .threads = 1, .progress = record, .progress_context = &seen};
    for (uint64_t stop_at = 0; stop_at <= BYTES; stop_at += BYTES / 2) {
        seen = (progress){.stop_at = stop_at};
        assert_fails(save(matrix_of(values, SIDE, SIDE), "m.gguf", &options, &err), INGOT_ERR_CANCELLED, "m.gguf");
        assert_int_not_equal(access("m.gguf", F_OK), 0);
    }
    seen = (progress){.stop_at = UINT64_MAX};
    assert_ok(save(matrix_of(values, SIDE, SIDE), "m.gguf", &options, &err));
    assert_true(seen.calls > 2 && seen.done == BYTES && seen.total == BYTES);
    free(values);
}

static void an_input_that_shrinks_is_an_error(void **state) {
    (void)state;
    float *values = random_values(4096);
    assert_ok(save(matrix_of(values, 16, 256), "in.gguf", NULL, &err));
    free(values);
    ingot_model *model;
    assert_ok(ingot_model_open("in.gguf", NULL, &model, &err));
    assert_int_equal(truncate("in.gguf", 1000), 0);
    assert_fails(ingot_model_save(model, "out.safetensors", NULL, &err), INGOT_ERR_TRUNCATED, "in.gguf: tensor 'w'");
    assert_int_not_equal(access("out.safetensors", F_OK), 0);
    ingot_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_transposed_file_is_encoded_by_its_logical_rows),
        scratch_test(cutting_a_very_long_row_changes_no_byte),
        scratch_test(progress_runs_to_the_total_and_can_cancel),
        scratch_test(an_input_that_shrinks_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
