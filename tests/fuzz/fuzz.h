/* What the fuzz targets share. */
#ifndef INGOT_TESTS_FUZZ_H
#define INGOT_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <ingot/ingot.h>

#include "base/checked.h"

/* A small input may stand for a large model. Past these, work on it would only slow the search. */
enum { MOST_VALUES = 1 << 22, MOST_TENSORS = 1 << 12, LARGEST_COPY = 1 << 22 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition, const char *failure) {
    if (condition) return;
    fprintf(stderr, "%s\n", failure);
    abort();
}

/* Whether it is a success. A failure must give its cause. */
static inline bool went_well(ingot_status status, const ingot_error *err) {
    require(status == INGOT_OK || (err->status == status && *err->message), "a failure gave no cause");
    return status == INGOT_OK;
}

static inline void write_file(const char *path, const uint8_t *data, size_t size) {
    unlink(path);
    FILE *file = fopen(path, "wb");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, "cannot write the input");
}

/* As F32, which runs the decoders. Complex values stay as they are. */
static inline bool read_values(const ingot_tensor *tensor) {
    enum { STEP = 1 << 14, WIDEST_VALUE = 16 };
    static uint8_t values[STEP * WIDEST_VALUE];
    const ingot_dtype own = ingot_tensor_dtype(tensor);
    const ingot_dtype dtype = own == INGOT_DTYPE_C64 || own == INGOT_DTYPE_C128 ? own : INGOT_DTYPE_F32;
    const uint64_t count = ingot_min(ingot_tensor_elements(tensor), MOST_VALUES);
    ingot_error err;
    bool is_read = true;
    for (uint64_t first = 0; is_read && first < count; first += STEP)
        is_read = ingot_tensor_read(tensor, first, ingot_min(STEP, count - first), dtype, values, &err) == INGOT_OK;
    return is_read;
}

/* Whether the model is small, and every tensor can be read. */
static inline bool read_tensors(const ingot_model *model) {
    bool is_sound = ingot_model_tensor_count(model) <= MOST_TENSORS;
    uint64_t bytes = 0;
    for (size_t i = 0; i < ingot_min(ingot_model_tensor_count(model), MOST_TENSORS) && bytes <= LARGEST_COPY; i++) {
        ingot_tensor *tensor;
        is_sound &= ingot_model_tensor(model, i, &tensor, NULL) == INGOT_OK && read_values(tensor);
        ingot_tensor_release(tensor);
        bytes += ingot_min(ingot_model_tensor_info(model, i)->bytes, LARGEST_COPY + 1);
    }
    return is_sound && bytes <= LARGEST_COPY;
}

#endif
