#include "dtype/dtype.h"
#include "layout/plane.h"
#include "layout/reference.h"

/* The same move through a tensor, which may have to gather its source. */
static void check_relayout(ingot_dtype dtype, const uint64_t *shape, const model_layout *from, const uint8_t *src,
                           const model_layout *to, const uint8_t *wanted, bool in_memory) {
    ingot_buffer *buffer = buffer_of(src, model_bytes(from, ingot_unit_bits(dtype)), in_memory);
    ingot_storage *storage;
    ingot_tensor *old, *moved;
    const void *got;
    assert_ok(ingot_storage_from_buffer(buffer, dtype, &storage, &err));
    assert_ok(ingot_tensor_from_layout(storage, shape, from->rank, from->layout, &old, &err));
    assert_ok(ingot_tensor_relayout(old, to->layout, &moved, &err));
    assert_ok(ingot_storage_data(ingot_tensor_storage(moved), dtype, &got, &err));
    assert_true(memcmp(got, wanted, model_bytes(to, ingot_unit_bits(dtype))) == 0);
    ingot_tensor_release(moved);
    ingot_tensor_release(old);
    ingot_storage_release(storage);
    ingot_buffer_release(buffer);
}

static void check_random_repack(uint64_t *seed, ingot_dtype dtype, const uint64_t *units, size_t rank) {
    const size_t bits = ingot_unit_bits(dtype);
    uint64_t shape[MOST_AXES];
    for (size_t k = 0; k < rank; k++) shape[k] = units[k] * (k + 1 == rank ? ingot_unit_elements(dtype) : 1);
    const model_layout from = random_layout(seed, units, rank), to = random_layout(seed, units, rank);
    const size_t size = model_bytes(&to, bits);
    uint8_t *dense = random_bytes(seed, (product_of(units, rank) * bits + 7) / 8), *got = random_bytes(seed, size);
    uint8_t *src = model_store(&from, units, dense, bits), *wanted = model_store(&to, units, dense, bits);
    assert_ok(ingot_layout_repack(dtype, shape, rank, from.layout, src, model_bytes(&from, bits), to.layout, got, size,
                                  &err));
    assert_true(memcmp(got, wanted, size) == 0);
    check_relayout(dtype, shape, &from, src, &to, wanted, below(seed, 2));
    free(dense);
    free(got);
    free(src);
    free(wanted);
    ingot_layout_free(from.layout);
    ingot_layout_free(to.layout);
}

static void random_repacks_match_the_reference(void **state) {
    (void)state;
    static const ingot_dtype dtypes[] = {INGOT_DTYPE_U8,      INGOT_DTYPE_F16,  INGOT_DTYPE_F32, INGOT_DTYPE_F64,
                                         INGOT_DTYPE_C128,    INGOT_DTYPE_I4,   INGOT_DTYPE_U2,  INGOT_DTYPE_U1,
                                         INGOT_DTYPE_F6_E2M3, INGOT_DTYPE_Q4_0, INGOT_DTYPE_Q8_K};
    static const uint64_t longest[] = {0, 200, 80, 12, 6};
    uint64_t seed = 1;
    for (size_t round = 0; round < 1500; round++) {
        const size_t rank = 1 + below(&seed, 4);
        uint64_t units[MOST_AXES];
        for (size_t k = 0; k < rank; k++) units[k] = 1 + below(&seed, longest[rank]);
        check_random_repack(&seed, dtypes[round % COUNT_OF(dtypes)], units, rank);
    }
    for (size_t round = 0; round < 3; round++) check_random_repack(&seed, dtypes[2 * round + 1], SHAPE(1030, 1100), 2);
}

/* Padding each row to whole bytes leads to the kernel that moves bytes, and leaves it ragged edges. */
static void packed_transposes_match_the_reference(void **state) {
    (void)state;
    uint64_t seed = 7;
    for (size_t round = 0; round < 30; round++) {
        const size_t bits = (size_t)1 << round % 3, rows = 1 + below(&seed, 600), columns = 1 + below(&seed, 600);
        const size_t src_pitch = (rows + 7) / 8 * 8, dst_pitch = (columns + 7) / 8 * 8,
                     size = src_pitch * dst_pitch * bits / 8;
        uint8_t *src = random_bytes(&seed, size), *got = random_bytes(&seed, size),
                *wanted = memcpy(malloc(size), got, size);
        ingot_nest nest = {0};
        ingot_nest_add(&nest, rows, 1, (int64_t)dst_pitch);
        ingot_nest_add(&nest, columns, (int64_t)src_pitch, 1);
        ingot_nest_copy(&nest, bits, src, got);
        for (size_t i = 0; i < rows * columns; i++)
            copy_unit(src, i / rows * src_pitch + i % rows, wanted, i % rows * dst_pitch + i / rows, bits);
        assert_true(memcmp(got, wanted, size) == 0);
        free(src);
        free(got);
        free(wanted);
    }
}

/* The streaming kernels only run on large copies, so they are asked for directly. */
static void streaming_planes_match_the_reference(void **state) {
    (void)state;
    static const size_t cells[] = {1, 2, 3, 4, 8, 16, 18, 32, 128, 210, 256};
    uint64_t seed = 2;
    for (size_t round = 0; round < 220; round++) {
        const size_t cell = cells[round % COUNT_OF(cells)], most = cell < 16 ? 700 : 90;
        const size_t rows = 1 + below(&seed, most / 2), columns = 1 + below(&seed, most);
        const size_t pitch = below(&seed, 2) ? (columns * cell + 63) / 64 * 64 : columns * cell;
        const size_t lead = below(&seed, 2) ? 16 * below(&seed, 4) : below(&seed, 64), size = lead + rows * pitch;
        uint8_t *src = random_bytes(&seed, rows * columns * cell), *got = calloc(size, 1), *wanted = calloc(size, 1);
        const ingot_plane plane = {
            cell, {columns, (int64_t)(rows * cell), (int64_t)cell}, {rows, (int64_t)cell, (int64_t)pitch}, true};
        ingot_plane_copy(&plane, src, got + lead);
        ingot_plane_finish_streaming();
        for (size_t i = 0; i < rows * columns; i++)
            memcpy(wanted + lead + i % rows * pitch + i / rows * cell, src + i * cell, cell);
        assert_true(memcmp(got, wanted, size) == 0);
        free(src);
        free(got);
        free(wanted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_repacks_match_the_reference),
        cmocka_unit_test(packed_transposes_match_the_reference),
        cmocka_unit_test(streaming_planes_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
