
#include "layout/reference.h"
#include "tensor/kinds.h"

/* A tensor beside its row-major values. */
typedef struct {
    ingot_tensor *tensor;
    float *values;
} twin;

static twin random_twin(uint64_t *seed, ingot_dtype dtype, const uint64_t *units, size_t rank) {
    uint64_t shape[MOST_AXES] = {0};
    for (size_t k = 0; k < rank; k++) shape[k] = units[k] * (k + 1 == rank ? ingot_unit_elements(dtype) : 1);
    const uint64_t count = product_of(shape, rank);
    uint8_t *dense = random_bytes(seed, ingot_dtype_bytes_of(dtype, count));
    twin made = {.values = calloc(count + 1, sizeof(float))};
    assert_ok(ingot_decode(dtype, dense, made.values, count, &err));
    const model_layout model = random_layout(seed, units, rank);
    uint8_t *stored = model_store(&model, units, dense, ingot_unit_bits(dtype));
    ingot_buffer *buffer = buffer_of(stored, model_bytes(&model, ingot_unit_bits(dtype)), below(seed, 2));
    ingot_storage *storage;
    assert_ok(ingot_storage_from_buffer(buffer, dtype, &storage, &err));
    assert_ok(ingot_tensor_from_layout(storage, shape, rank, model.layout, &made.tensor, &err));
    ingot_storage_release(storage);
    ingot_buffer_release(buffer);
    ingot_layout_free(model.layout);
    free(stored);
    free(dense);
    return made;
}

/* Value i of the view is the old row-major position start + the sum of i[k] * steps[k]. */
static void follow(twin *pair, ingot_tensor *view, int64_t start, const int64_t *steps) {
    float *values = calloc(view->elements + 1, sizeof *values);
    for (uint64_t i = 0; i < view->elements; i++) {
        uint64_t index[MOST_AXES] = {0};
        index_at(i, view->shape, view->rank, index);
        int64_t position = steps ? start : (int64_t)i;
        for (size_t k = 0; k < view->rank && steps; k++) position += (int64_t)index[k] * steps[k];
        values[i] = pair->values[position];
    }
    ingot_tensor_release(pair->tensor);
    free(pair->values);
    *pair = (twin){view, values};
}

static void take_random_view(uint64_t *seed, twin *pair) {
    ingot_tensor *old = pair->tensor, *view;
    const size_t rank = old->rank, axis = below(seed, rank);
    int64_t weights[MOST_AXES] = {0}, steps[MOST_AXES] = {0};
    for (size_t k = 0; k < rank; k++) steps[k] = weights[k] = (int64_t)product_of(old->shape + k + 1, rank - k - 1);
    uint64_t shape[MOST_AXES] = {0}, left = old->elements;
    const uint64_t choice = below(seed, 7);
    if (choice < 3) {
        const int64_t step = (const int64_t[]){1, 1, 1, 2, 3, -1, -2}[below(seed, 7)];
        const uint64_t start = below(seed, old->shape[axis]), room = step < 0 ? start : old->shape[axis] - 1 - start;
        assert_ok(ingot_tensor_slice(old, axis, start, 1 + room / (uint64_t)llabs(step), step, &view, &err));
        steps[axis] *= step;
        follow(pair, view, (int64_t)start * weights[axis], steps);
    } else if (choice == 3) {
        size_t axes[MOST_AXES];
        shuffle_axes(seed, axes, rank);
        for (size_t k = 0; k < rank; k++) steps[k] = weights[axes[k]];
        assert_ok(ingot_tensor_permute(old, axes, &view, &err));
        follow(pair, view, 0, steps);
    } else if (choice == 4 && rank < 4 && left < 5000) {
        shape[0] = 2;
        steps[0] = 0;
        for (size_t k = 0; k < rank; k++) {
            shape[k + 1] = old->shape[k] == 1 ? 3 : old->shape[k];
            steps[k + 1] = old->shape[k] == 1 ? 0 : weights[k];
        }
        assert_ok(ingot_tensor_broadcast(old, shape, rank + 1, &view, &err));
        follow(pair, view, 0, steps);
    } else {
        const size_t new_rank = 1 + below(seed, 4);
        for (size_t k = 0; k + 1 < new_rank; k++)
            left /= shape[k] = ingot_greatest_common_divisor(left, 1 + below(seed, 12));
        shape[new_rank - 1] = left;
        assert_ok(ingot_tensor_reshape(old, shape, new_rank, &view, &err));
        follow(pair, view, 0, NULL);
    }
}

static void check_panel(uint64_t *seed, const twin *pair) {
    const ingot_box whole = ingot_tensor_box(pair->tensor);
    ingot_box box = {.row = below(seed, whole.rows), .column = below(seed, 2) ? below(seed, whole.columns) : 0};
    box.rows = 1 + below(seed, whole.rows - box.row);
    box.columns = whole.columns - box.column - (below(seed, 2) ? below(seed, whole.columns - box.column) : 0);
    ingot_reader reader = {0};
    ingot_panel panel;
    float *got = malloc(box.rows * box.columns * sizeof *got);
    assert_ok(ingot_reader_box(&reader, pair->tensor, box, &panel, &err));
    assert_true(panel.dtype == pair->tensor->dtype || box.columns < whole.columns);
    assert_ok(ingot_decode(panel.dtype, panel.data, got, box.rows * box.columns, &err));
    for (uint64_t row = 0; row < box.rows; row++) {
        assert_true(memcmp(got + row * box.columns, pair->values + (box.row + row) * whole.columns + box.column,
                           box.columns * sizeof *got) == 0);
    }
    free(got);
    ingot_reader_free(&reader);
}

static void check_random_views(uint64_t *seed, ingot_dtype dtype, const uint64_t *units, size_t rank, int views) {
    twin pair = random_twin(seed, dtype, units, rank);
    for (int i = 0; i <= views; i++) {
        if (i > 0) take_random_view(seed, &pair);
        assert_reads_as(seed, pair.tensor, pair.values);
        check_panel(seed, &pair);
    }
    ingot_tensor_release(pair.tensor);
    free(pair.values);
}

static void random_views_match_the_reference(void **state) {
    (void)state;
    static const ingot_dtype dtypes[] = {INGOT_DTYPE_F32,     INGOT_DTYPE_I4, INGOT_DTYPE_Q8_0, INGOT_DTYPE_BF16,
                                         INGOT_DTYPE_F6_E3M2, INGOT_DTYPE_U1, INGOT_DTYPE_I64};
    uint64_t seed = 3;
    for (size_t round = 0; round < 700; round++) {
        const size_t rank = 1 + below(&seed, 3);
        uint64_t units[MOST_AXES] = {0};
        for (size_t k = 0; k < rank; k++) units[k] = 1 + below(&seed, rank == 3 ? 8 : 24);
        check_random_views(&seed, dtypes[round % COUNT_OF(dtypes)], units, rank, 5);
    }
    for (size_t round = 0; round < 4; round++)
        check_random_views(&seed, dtypes[round], SHAPE(300, round == 2 ? 120 : 3700), 2, 2);
}

typedef struct {
    uint64_t calls, bytes;
} traffic;

static ingot_status count_reads(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    (void)offset, (void)err;
    ((traffic *)context)->calls++;
    ((traffic *)context)->bytes += length;
    memset(dst, 0, length);
    return INGOT_OK;
}

static void a_huge_transposed_source_is_read_in_long_runs(void **state) {
    (void)state;
    traffic seen = {0};
    ingot_buffer *buffer;
    ingot_tensor *stored, *transposed;
    assert_ok(ingot_buffer_from_reader(1ULL << 42, count_reads, NULL, &seen, &buffer, &err));
    assert_ok(ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, SHAPE(1 << 20, 1 << 20), 2, &stored, &err));
    assert_ok(ingot_tensor_transpose(stored, 0, 1, &transposed, &err));
    ingot_box box = {0};
    assert_false(ingot_tensor_prefers_boxes(stored, &box.rows, &box.columns));
    assert_true(ingot_tensor_prefers_boxes(transposed, &box.rows, &box.columns) && box.columns % 256 == 0);
    ingot_reader reader = {0};
    ingot_panel panel;
    assert_ok(ingot_reader_box(&reader, transposed, box, &panel, &err));
    assert_true(seen.bytes == box.rows * box.columns * 4 && seen.bytes / seen.calls >= 1024);
    size_t held = 0;
    for (size_t i = 0; i < reader.count; i++) held += reader.levels[i].capacity;
    assert_in_range(held, seen.bytes, 5 << 20);
    ingot_reader_free(&reader);
    ingot_tensor_release(transposed);
    ingot_tensor_release(stored);
    ingot_buffer_release(buffer);
}

static void reads_encode_and_name_what_they_refuse(void **state) {
    (void)state;
    float values[128];
    for (int i = 0; i < 128; i++) values[i] = (float)(i - 3);
    uint8_t wanted[4 * 34], got[4 * 34];
    assert_ok(ingot_encode(INGOT_DTYPE_Q8_0, values, wanted, 1, 128, NULL, &err));
    for (uint64_t columns = 8; columns <= 64; columns *= 8) {
        ingot_tensor *tensor = tensor_of(INGOT_DTYPE_F32, values, SHAPE(128 / columns, columns), 2);
        assert_ok(ingot_tensor_read(tensor, 0, 128, INGOT_DTYPE_Q8_0, got, &err));
        assert_memory_equal(got, wanted, sizeof got);
        assert_fails(ingot_tensor_read(tensor, 2, 4, INGOT_DTYPE_U8, got, &err), INGOT_ERR_OUT_OF_RANGE, "[0, 2]");
        assert_fails(ingot_tensor_read(tensor, 0, 33, INGOT_DTYPE_Q8_0, got, &err), INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                     "33");
        assert_fails(ingot_tensor_read(tensor, 128, 1, INGOT_DTYPE_F32, got, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                     "128");
        ingot_tensor_release(tensor);
    }
}

static void scalars_and_empty_shapes_work_and_bad_views_fail(void **state) {
    (void)state;
    ingot_tensor *scalar = tensor_of(INGOT_DTYPE_I64, &(int64_t){INT64_MAX}, NULL, 0), *grid, *empty, *view;
    int64_t got[6];
    assert_ok(ingot_tensor_broadcast(scalar, SHAPE(2, 3), 2, &grid, &err));
    assert_ok(ingot_tensor_read(grid, 0, 6, INGOT_DTYPE_U64, got, &err));
    assert_true(got[0] == INT64_MAX && got[5] == INT64_MAX);
    assert_ok(ingot_tensor_slice(grid, 1, 3, 0, 1, &empty, &err));
    assert_ok(ingot_tensor_reshape(empty, SHAPE(0, 7), 2, &view, &err));
    assert_ok(ingot_tensor_read(view, 0, 0, INGOT_DTYPE_F32, NULL, &err));
    ingot_tensor_release(view);
    assert_fails(ingot_tensor_slice(grid, 1, 1, 2, 2, &view, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS, "extent 3");
    assert_fails(ingot_tensor_slice(grid, 2, 0, 1, 1, &view, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS, "no axis 2");
    assert_fails(ingot_tensor_permute(grid, (size_t[]){1, 1}, &view, &err), INGOT_ERR_INVALID_ARGUMENT, "[1, 1]");
    assert_fails(ingot_tensor_reshape(grid, SHAPE(7), 1, &view, &err), INGOT_ERR_SHAPE_MISMATCH, "[2, 3] to [7]");
    assert_fails(ingot_tensor_broadcast(grid, SHAPE(4, 3), 2, &view, &err), INGOT_ERR_SHAPE_MISMATCH, "[4, 3]");
    assert_fails(ingot_tensor_broadcast(scalar, SHAPE(1ULL << 32, 1ULL << 32), 2, &view, &err), INGOT_ERR_OVERFLOW,
                 "4294967296");
    ingot_storage *storage = ingot_tensor_storage(scalar);
    assert_fails(ingot_tensor_from_strides(storage, SHAPE(2), (int64_t[]){-1}, 1, 0, &view, &err),
                 INGOT_ERR_BAD_STRIDES, "-1");
    assert_fails(ingot_tensor_from_strides(storage, SHAPE(2), (int64_t[]){1}, 1, 0, &view, &err),
                 INGOT_ERR_STORAGE_TOO_SMALL, "16 bytes");
    ingot_tensor_release(empty);
    ingot_tensor_release(grid);
    ingot_tensor_release(scalar);
}

static void a_view_of_whole_rows_is_rebuilt_over_blocks(void **state) {
    (void)state;
    uint64_t seed = 4;
    uint8_t *blocks = random_bytes(&seed, 4 * 18), got[4 * 18];
    ingot_tensor *floats = tensor_of(INGOT_DTYPE_F32, (float[128]){0}, SHAPE(4, 32), 2),
                 *packed = tensor_of(INGOT_DTYPE_Q4_0, blocks, SHAPE(4, 32), 2);
    ingot_tensor *by_rows, *by_columns, *rebuilt;
    assert_ok(ingot_digit_permutation_new(floats, &(ingot_digit_permutation){0, 0, 2, SHAPE(2, 2), SHAPE(1, 0)},
                                          &by_rows, &err));
    assert_ok(ingot_digit_permutation_new(floats, &(ingot_digit_permutation){1, 0, 2, SHAPE(2, 2), SHAPE(1, 0)},
                                          &by_columns, &err));
    assert_true(ingot_tensor_row_sources(by_rows) == 1 && ingot_tensor_row_sources(by_columns) == 0);
    assert_ok(ingot_tensor_rebuild(by_rows, &packed, &rebuilt, &err));
    assert_ok(ingot_tensor_read(rebuilt, 0, 128, ingot_tensor_dtype(rebuilt), got, &err));
    assert_memory_equal(got + 18, blocks + 36, 18);
    ingot_tensor *made[] = {floats, packed, by_rows, by_columns, rebuilt};
    for (size_t i = 0; i < COUNT_OF(made); i++) ingot_tensor_release(made[i]);
    free(blocks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_views_match_the_reference),
        cmocka_unit_test(a_huge_transposed_source_is_read_in_long_runs),
        cmocka_unit_test(reads_encode_and_name_what_they_refuse),
        cmocka_unit_test(scalars_and_empty_shapes_work_and_bad_views_fail),
        cmocka_unit_test(a_view_of_whole_rows_is_rebuilt_over_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
