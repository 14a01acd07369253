#include "layout/reference.h"

#define T(name) INGOT_DTYPE_##name

static void the_registry_has_the_pinned_counts(void **state) {
    (void)state;
    size_t universal = 0, floats = 0, signed_ints = 0, packed = 0, packed_signed = 0, quantized = 0, one_byte = 0;
    assert_int_equal(ingot_dtype_count(), 59);
    for (ingot_dtype dtype = 0; dtype < 59; dtype++) {
        universal += ingot_dtype_is_universal(dtype);
        floats += ingot_dtype_is_float(dtype);
        signed_ints += ingot_dtype_is_signed_int(dtype);
        packed += ingot_dtype_is_packed(dtype);
        packed_signed += ingot_dtype_is_packed_signed(dtype);
        quantized += ingot_dtype_is_quantized(dtype);
        one_byte += ingot_dtype_shape_identity(dtype).id == 1;
        assert_int_equal(ingot_dtype_is_plain(dtype) + ingot_dtype_is_packed(dtype) + ingot_dtype_is_quantized(dtype),
                         1);
    }
    const size_t got[] = {universal, floats, signed_ints, packed, packed_signed, quantized, one_byte};
    assert_memory_equal(got, ((size_t[]){11, 12, 4, 11, 3, 27, 18}), sizeof got);
    assert_null(ingot_dtype_name((ingot_dtype)59));
    assert_false(ingot_dtype_is_plain((ingot_dtype)59));
}

static void every_spelling_parses(void **state) {
    (void)state;
    static const struct {
        const char *text;
        ingot_dtype dtype;
    } cases[] = {{"f8", T(F8_E5M2)},
                 {"f8e5m2", T(F8_E5M2)},
                 {"float8e5m2", T(F8_E5M2)},
                 {"f8e4m3", T(F8_E4M3)},
                 {"f4", T(F4_E2M1)},
                 {"q4_K", T(Q4_K)},
                 {"float32", T(F32)},
                 {"BFloat16", T(BF16)},
                 {"fp16", T(F16)},
                 {"float8_e4m3fn", T(F8_E4M3)},
                 {"int4", T(I4)},
                 {"F8_E4M3FNUZ", T(F8_E4M3_FNUZ)},
                 {"torch.bool", T(BOOL)}};
    ingot_dtype got;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(ingot_dtype_parse(cases[i].text, &got, &err));
        assert_int_equal(got, cases[i].dtype);
    }
    assert_fails(ingot_dtype_parse("", &got, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "unknown type");
    assert_fails(ingot_dtype_parse("float8_e4m3", &got, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "float8_e4m3");
}

static void names_and_foreign_ids_round_trip(void **state) {
    (void)state;
    ingot_dtype got;
    uint32_t id;
    for (ingot_dtype dtype = 0; dtype < 59; dtype++) {
        assert_true(ingot_dtype_parse(ingot_dtype_name(dtype), &got, NULL) == INGOT_OK && got == dtype);
        assert_true(ingot_dtype_from_json_name(ingot_dtype_name(dtype), &got, NULL) == INGOT_OK && got == dtype);
        assert_true(ingot_dtype_from_json_name(ingot_dtype_json_name(dtype), &got, NULL) == INGOT_OK && got == dtype);
        if (ingot_dtype_to_ggml(dtype, &id, NULL) == INGOT_OK)
            assert_true(ingot_dtype_from_ggml(id, &got, NULL) == INGOT_OK && got == dtype);
        if (ingot_dtype_to_onnx(dtype, &id, NULL) == INGOT_OK)
            assert_true(ingot_dtype_from_onnx(id, &got, NULL) == INGOT_OK && got == dtype);
    }
    assert_true(ingot_dtype_to_ggml(T(BF16), &id, NULL) == INGOT_OK && id == 30);
    assert_true(ingot_dtype_to_onnx(T(BF16), &id, NULL) == INGOT_OK && id == 16);
    assert_string_equal(ingot_dtype_json_name(T(BOOL)), "Bool");
    assert_string_equal(ingot_dtype_json_name(T(BITSET)), "Bitset");
    assert_string_equal(ingot_dtype_json_name(T(F8_E5M2)), "F8");
    assert_fails(ingot_dtype_from_json_name("f32", &got, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "f32");
    static const uint32_t retired[] = {4, 5, 31, 32, 33, 36, 37, 38, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(retired); i++)
        assert_fails(ingot_dtype_from_ggml(retired[i], &got, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "ggml");
    assert_fails(ingot_dtype_from_onnx(0, &got, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "ONNX type 0");
    assert_fails(ingot_dtype_from_onnx(8, &got, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "ONNX type 8");
    assert_fails(ingot_dtype_to_ggml(T(U8), &id, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "U8");
}

static void sizes_count_storage_units(void **state) {
    (void)state;
    static const struct {
        ingot_dtype dtype;
        uint64_t count, units, bytes;
    } cases[] = {{T(F32), 5, 5, 20}, {T(BITSET), 9, 9, 9},  {T(I4), 5, 3, 3},
                 {T(T2), 5, 2, 2},   {T(U1), 9, 2, 2},      {T(Q4_0), 64, 2, 36},
                 {T(Q4_K), 0, 0, 0}, {T(F6_E2M3), 5, 4, 4}, {T(U4), UINT64_MAX, 1ULL << 63, 1ULL << 63}};
    uint64_t got;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(ingot_dtype_storage_units(cases[i].dtype, cases[i].count, &got, &err));
        assert_int_equal(got, cases[i].units);
        assert_ok(ingot_dtype_storage_bytes(cases[i].dtype, cases[i].count, &got, &err));
        assert_int_equal(got, cases[i].bytes);
    }
    assert_fails(ingot_dtype_storage_units(T(Q4_0), 33, &got, &err), INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, "33");
    assert_fails(ingot_dtype_storage_bytes(T(F32), 1ULL << 62, &got, &err), INGOT_ERR_OVERFLOW, "F32");
}

static void shape_identity_follows_block_bytes(void **state) {
    (void)state;
    assert_int_equal(ingot_dtype_shape_identity(T(Q4_0)).id, ingot_dtype_shape_identity(T(Q1_0)).id);
    assert_int_equal(ingot_dtype_shape_identity(T(Q8_1)).id, 36);
    assert_int_equal(ingot_dtype_shape_identity(T(F6_E3M2)).cycle_size, 1 << 24);
    assert_int_equal(ingot_dtype_shape_identity(T(F64)).cycle_size, UINT64_MAX);
    assert_string_equal(ingot_dtype_shape_identity(T(I4)).iri, "https://uor.foundation/type/ConstrainedType");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_registry_has_the_pinned_counts), cmocka_unit_test(every_spelling_parses),
        cmocka_unit_test(names_and_foreign_ids_round_trip),   cmocka_unit_test(sizes_count_storage_units),
        cmocka_unit_test(shape_identity_follows_block_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
