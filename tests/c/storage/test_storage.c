#include "layout/reference.h"

#define T(name) INGOT_DTYPE_##name

static const uint8_t zeros[64];

static ingot_storage *storage_of_size(ingot_dtype dtype, size_t size) {
    ingot_buffer *buffer = buffer_of(zeros, size, true);
    ingot_storage *storage;
    assert_ok(ingot_storage_from_buffer(buffer, dtype, &storage, &err));
    ingot_buffer_release(buffer);
    return storage;
}

static void quantized_storage_holds_whole_blocks(void **state) {
    (void)state;
    ingot_storage *storage;
    assert_fails(ingot_storage_copy_of_blocks(T(I4), zeros, 1, 33, &storage, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "I4");
    assert_fails(ingot_storage_copy_of_blocks(T(Q4_0), zeros, 18, 33, &storage, &err),
                 INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, "33 values");
    assert_fails(ingot_storage_copy_of_blocks(T(Q4_0), zeros, 0, 33, &storage, &err), INGOT_ERR_PARTIAL_QUANTIZED_BLOCK,
                 "Q4_0 blocks of 32");
    assert_fails(ingot_storage_copy_of_blocks(T(Q4_0), zeros, 18, 64, &storage, &err), INGOT_ERR_STORAGE_TOO_SMALL,
                 "[64] of Q4_0 takes 36 bytes, not 18");
    assert_fails(ingot_storage_copy_of_blocks(T(Q4_0), zeros, 37, 64, &storage, &err), INGOT_ERR_STORAGE_TOO_SMALL,
                 "36 bytes, not 37");
    assert_ok(ingot_storage_copy_of_blocks(T(Q4_0), NULL, 0, 0, &storage, &err));
    assert_true(ingot_storage_is_empty(storage));
    ingot_storage_release(storage);
    assert_ok(ingot_storage_copy_of_blocks(T(Q4_0), zeros, 36, 64, &storage, &err));
    assert_int_equal(ingot_storage_elements(storage), 64);
    float value;
    assert_fails(ingot_storage_get(storage, T(F32), 99, &value, &err), INGOT_ERR_QUANTIZED_ELEMENT_ACCESS, "Q4_0");
    char *text;
    assert_ok(ingot_storage_describe(storage, &text, &err));
    assert_string_equal(text, "64 x Q4_0 in 36 bytes on cpu:0, plain, 1 slot");
    ingot_free(text);
    ingot_storage *other;
    assert_fails(ingot_storage_from_buffer(ingot_storage_buffer(storage), T(Q8_0), &other, &err),
                 INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, "36 bytes");
    ingot_storage_release(storage);
}

static void typed_access_checks_dtype_length_and_index(void **state) {
    (void)state;
    ingot_storage *ragged = storage_of_size(T(F32), 10), *nibbles = storage_of_size(T(I4), 3),
                  *flags = storage_of_size(T(BOOL), 1);
    assert_int_equal(ingot_storage_elements(ragged), 2);
    assert_int_equal(ingot_storage_elements(nibbles), 6);
    void *data;
    float value = 0;
    assert_fails(ingot_storage_mutable_data(ragged, T(F32), &data, &err), INGOT_ERR_BAD_LENGTH, "10 bytes");
    assert_fails(ingot_storage_get(ragged, T(I32), 2, &value, &err), INGOT_ERR_DTYPE_MISMATCH, "F32, not I32");
    assert_fails(ingot_storage_set(ragged, T(F32), 2, &value, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS, "index 2");
    assert_ok(ingot_storage_set(flags, T(BOOL), 0, &(uint8_t){7}, &err));
    assert_ok(ingot_storage_mutable_data(flags, T(BOOL), &data, &err));
    assert_true(*(uint8_t *)data == 1 && (uintptr_t)data % 64 == 0);
    ingot_storage_release(ragged);
    ingot_storage_release(nibbles);
    ingot_storage_release(flags);
}

static void narrowing_rounds_to_nearest_even(void **state) {
    (void)state;
    uint16_t half;
    uint8_t byte;
    assert_true(ingot_encode(T(F16), &(float){1}, &half, 1, 1, NULL, NULL) == INGOT_OK && half == 0x3C00);
    assert_true(ingot_encode(T(BF16), &(float){1}, &half, 1, 1, NULL, NULL) == INGOT_OK && half == 0x3F80);
    assert_true(ingot_encode(T(F8_E5M2), &(float){1.9F}, &byte, 1, 1, NULL, NULL) == INGOT_OK && byte == 0x40);
}

static void packed_elements_fill_bytes_from_the_low_bit(void **state) {
    (void)state;
    static const struct {
        ingot_dtype dtype;
        size_t count;
        int8_t values[9], absent;
        uint8_t bytes[3];
    } cases[] = {{T(I4), 5, {1, -2, 7, -8, 3}, 8, {0xE1, 0x87, 0x03}},
                 {T(U4), 3, {1, 2, 15}, -1, {0x21, 0x0F}},
                 {T(I2), 5, {-2, -1, 0, 1, 1}, 2, {0x4E, 0x01}},
                 {T(U2), 4, {0, 1, 2, 3}, 4, {0xE4}},
                 {T(I1), 4, {-1, 0, 0, -1}, 1, {0x09}},
                 {T(U1), 9, {1, 0, 1, 1, 0, 0, 0, 0, 1}, 2, {0x0D, 0x01}},
                 {T(T2), 5, {-1, 0, 1, 1, -1}, -2, {0x53, 0x03}},
                 {T(T1), 5, {1, -1, -1, 1, 1}, 0, {0x19}}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const ingot_dtype dtype = cases[c].dtype;
        ingot_storage *storage;
        assert_ok(ingot_storage_allocate(CPU, dtype, cases[c].count, &storage, &err));
        for (size_t i = cases[c].count; i-- > 0;)
            assert_ok(ingot_storage_set(storage, dtype, i, &cases[c].values[i], &err));
        assert_fails(ingot_storage_set(storage, dtype, 0, &cases[c].absent, &err), INGOT_ERR_OUT_OF_RANGE,
                     "is not a value of");
        const void *bytes;
        assert_ok(ingot_storage_data(storage, dtype, &bytes, &err));
        assert_memory_equal(bytes, cases[c].bytes, ingot_storage_bytes(storage));
        for (size_t i = 0; i < cases[c].count; i++) {
            int8_t got;
            assert_ok(ingot_storage_get(storage, dtype, i, &got, &err));
            assert_true(got == cases[c].values[i]);
        }
        ingot_storage_release(storage);
    }
}

static void six_bit_floats_cross_bytes(void **state) {
    (void)state;
    static const float values[] = {7.5F, -0.125F, 1, -6, 2.25F};
    ingot_storage *storage;
    assert_ok(ingot_storage_allocate(CPU, T(F6_E2M3), 5, &storage, &err));
    for (size_t i = 0; i < 5; i++) assert_ok(ingot_storage_set(storage, T(F6_E2M3), i, &values[i], &err));
    assert_fails(ingot_storage_set(storage, T(F6_E2M3), 0, &(float){0.3F}, &err), INGOT_ERR_OUT_OF_RANGE, "F6_E2M3");
    for (size_t i = 0; i < 5; i++) {
        float got;
        assert_ok(ingot_storage_get(storage, T(F6_E2M3), i, &got, &err));
        assert_true(got == values[i]);
    }
    ingot_storage_release(storage);
}

static void a_clone_shares_until_it_is_written(void **state) {
    (void)state;
    ingot_storage *a, *b;
    const void *before, *shared;
    void *after;
    assert_ok(ingot_storage_copy_of(T(I32), (int32_t[]){1, 2, 3, 4}, 4, &a, &err));
    assert_ok(ingot_storage_data(a, T(I32), &before, &err));
    assert_ok(ingot_storage_clone(a, &b, &err));
    assert_ok(ingot_storage_data(b, T(I32), &shared, &err));
    assert_true(shared == before && !ingot_buffer_is_unique(ingot_storage_buffer(a)));
    assert_ok(ingot_storage_set(b, T(I32), 0, &(int32_t){99}, &err));
    assert_true(ingot_buffer_is_unique(ingot_storage_buffer(a)) && ingot_buffer_is_unique(ingot_storage_buffer(b)));
    assert_ok(ingot_storage_mutable_data(a, T(I32), &after, &err));
    assert_true(after == before && *(int32_t *)after == 1);
    assert_ok(ingot_storage_clone_into(b, a, &err));
    assert_ok(ingot_storage_data(a, T(I32), &shared, &err));
    assert_memory_equal(shared, ((int32_t[]){99, 2, 3, 4}), 16);
    ingot_storage_release(a);
    ingot_storage_release(b);
}

static void a_tensor_notices_that_its_storage_shrank(void **state) {
    (void)state;
    ingot_storage *large = storage_of_size(T(F32), 64), *small = storage_of_size(T(U8), 1);
    ingot_tensor *tensor;
    float values[16];
    assert_ok(ingot_tensor_from_storage(large, SHAPE(4, 4), 2, &tensor, &err));
    assert_ok(ingot_storage_clone_into(small, large, &err));
    assert_fails(ingot_tensor_read(tensor, 0, 16, T(F32), values, &err), INGOT_ERR_STORAGE_TOO_SMALL, "64 bytes");
    ingot_tensor_release(tensor);
    ingot_storage_release(large);
    ingot_storage_release(small);
}

static void encodings_are_checked_values(void **state) {
    (void)state;
    const ingot_layer nf4 = {INGOT_LAYER_AFFINE_BLOCK, T(U4), 1, {64}, .nf4 = true}, blocks = {.dtype = T(Q4_0)};
    ingot_layer untidy = nf4;
    untidy.block_shape[2] = 9;
    untidy.zero_point.dtype = T(I8);
    ingot_encoding plain = {0}, a, b;
    assert_ok(ingot_encoding_from_layers(&nf4, 1, &a, &err));
    assert_ok(ingot_encoding_from_layers(&untidy, 1, &b, &err));
    assert_true(ingot_encoding_equal(&a, &b) && ingot_encoding_hash(&a) == ingot_encoding_hash(&b));
    assert_ok(ingot_encoding_from_layers(&blocks, 1, &b, &err));
    assert_true(!ingot_encoding_equal(&a, &b) && ingot_encoding_hash(&a) != ingot_encoding_hash(&b));
    assert_true(ingot_encoding_is_plain(&plain) && ingot_encoding_requires_scale_sibling(&a) &&
                !ingot_encoding_requires_scale_sibling(&b));
    const ingot_layer bad[] = {{.kind = INGOT_LAYER_MX},
                               {.dtype = T(I8)},
                               {INGOT_LAYER_AFFINE_BLOCK, T(I8), 1, .block_shape = {8}},
                               {INGOT_LAYER_AFFINE_BLOCK, T(I4), 1, {8}, .nf4 = true},
                               {INGOT_LAYER_AFFINE_BLOCK, T(U4), .block_rank = 0},
                               {INGOT_LAYER_AFFINE_BLOCK, T(U4), 5, .block_shape = {1, 1, 1, 1}},
                               {INGOT_LAYER_AFFINE_BLOCK, T(U4), 2, .block_shape = {8, 0}}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(ingot_encoding_from_layers(&bad[i], 1, &a, NULL), INGOT_ERR_BAD_ENCODING);
    assert_fails(ingot_encoding_from_layers((ingot_layer[]){blocks, blocks}, 2, &a, &err), INGOT_ERR_BAD_ENCODING,
                 "not 2");

    ingot_storage *storage = storage_of_size(T(F32), 36);
    ingot_tensor *tensor;
    assert_ok(ingot_storage_set_encoding(storage, &b, &err));
    assert_int_equal(ingot_storage_elements(storage), 9);
    assert_ok(ingot_tensor_from_storage(storage, SHAPE(64), 1, &tensor, &err));
    assert_int_equal(ingot_tensor_dtype(tensor), T(Q4_0));
    ingot_tensor_release(tensor);
    ingot_storage_release(storage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantized_storage_holds_whole_blocks),
        cmocka_unit_test(typed_access_checks_dtype_length_and_index),
        cmocka_unit_test(narrowing_rounds_to_nearest_even),
        cmocka_unit_test(packed_elements_fill_bytes_from_the_low_bit),
        cmocka_unit_test(six_bit_floats_cross_bytes),
        cmocka_unit_test(a_clone_shares_until_it_is_written),
        cmocka_unit_test(a_tensor_notices_that_its_storage_shrank),
        cmocka_unit_test(encodings_are_checked_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
