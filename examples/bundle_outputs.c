/* An operation with two outputs, each row's largest value and its column, in one allocation. */
#include <stdio.h>

#include <ingot/ingot.h>

enum { ROWS = 2, COLUMNS = 3 };
enum { SLOT_VALUES, SLOT_COLUMNS, SLOT_COUNT };

static void find_row_maxima(const float input[ROWS][COLUMNS], float *values, int32_t *columns) {
    for (int row = 0; row < ROWS; row++) {
        int32_t best = 0;
        for (int32_t column = 1; column < COLUMNS; column++) {
            if (input[row][column] > input[row][best]) best = column;
        }
        values[row] = input[row][best];
        columns[row] = best;
    }
}

static ingot_status print_slot(ingot_storage *outputs, size_t index, ingot_error *err) {
    ingot_tensor *view;
    double values[ROWS];
    ingot_status status = ingot_tensor_from_slot(outputs, index, &view, err);
    if (status == INGOT_OK) status = ingot_tensor_read(view, 0, ROWS, INGOT_DTYPE_F64, values, err);
    if (status == INGOT_OK) printf("%s: %g %g\n", ingot_storage_slot(outputs, index)->name, values[0], values[1]);
    ingot_tensor_release(view);
    return status;
}

int main(void) {
    static const float input[ROWS][COLUMNS] = {{0.5F, 2.5F, 1}, {-1, -3, 4}};
    static const uint64_t shape[] = {ROWS};
    const ingot_slot slots[SLOT_COUNT] = {
        [SLOT_VALUES] = {.dtype = INGOT_DTYPE_F32, .rank = 1, .shape = shape, .name = "values"},
        [SLOT_COLUMNS] = {.dtype = INGOT_DTYPE_I32, .rank = 1, .shape = shape, .name = "columns"},
    };
    ingot_error err;
    ingot_storage *outputs;
    void *bytes = NULL;
    ingot_status status = ingot_storage_allocate_bundle((ingot_device){0}, slots, SLOT_COUNT, &outputs, &err);
    if (status == INGOT_OK) status = ingot_storage_mutable_data(outputs, INGOT_DTYPE_F32, &bytes, &err);
    if (status == INGOT_OK) {
        find_row_maxima(input, bytes,
                        (int32_t *)((char *)bytes + ingot_storage_slot(outputs, SLOT_COLUMNS)->byte_offset));
    }
    for (size_t i = 0; i < SLOT_COUNT && status == INGOT_OK; i++) status = print_slot(outputs, i, &err);
    if (status != INGOT_OK) fprintf(stderr, "%s\n", err.message);
    ingot_storage_release(outputs);
    return status != INGOT_OK;
}
