/* Models made in memory, for the tests of statistics, check and diff. */
#ifndef INGOT_TESTS_TOOLS_MODELS_H
#define INGOT_TESTS_TOOLS_MODELS_H

#include <math.h>

#include <ingot/ingot.h>

#include "support/test.h"

#define assert_near(got, wanted) assert_true(fabs((got) - (wanted)) <= 1e-12 * fabs(wanted))

/* Takes over the reference to `buffer`. */
static inline ingot_tensor *matrix_over(ingot_buffer *buffer, ingot_dtype dtype, uint64_t rows, uint64_t columns) {
    ingot_tensor *tensor;
    assert_ok(ingot_tensor_from_buffer(buffer, 0, dtype, (uint64_t[]){rows, columns}, 2, &tensor, &err));
    ingot_buffer_release(buffer);
    return tensor;
}

static inline ingot_tensor *matrix_of(ingot_dtype dtype, const void *stored, uint64_t rows, uint64_t columns) {
    uint64_t bytes;
    ingot_buffer *buffer;
    assert_ok(ingot_dtype_storage_bytes(dtype, rows * columns, &bytes, &err));
    assert_ok(ingot_buffer_copy_of(stored, bytes, &buffer, &err));
    return matrix_over(buffer, dtype, rows, columns);
}

/* Takes over the reference to `tensor`. With no model, it makes one. */
static inline ingot_model *with_tensor(ingot_model *model, const char *name, ingot_tensor *tensor) {
    if (!model) assert_ok(ingot_model_create(&model, &err));
    assert_ok(ingot_model_add(model, name, tensor, &err));
    ingot_tensor_release(tensor);
    return model;
}

/* From -1 to 1. */
static inline float *random_floats(size_t count, uint64_t seed) {
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (float)(test_random(&seed) >> 40) * 0x1p-23F - 1;
    return values;
}

#endif
