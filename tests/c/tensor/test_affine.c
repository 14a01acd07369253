#include <math.h>

#include "layout/reference.h"

#define T(name) INGOT_DTYPE_##name

static ingot_storage *codes_of(const void *bytes, uint64_t count, ingot_layer layer) {
    ingot_storage *storage;
    assert_ok(ingot_storage_copy_of(layer.dtype, bytes, count, &storage, &err));
    assert_ok(ingot_storage_set_encoding(storage, &(ingot_encoding){1, {layer}}, &err));
    return storage;
}

static void nf4_codes_index_their_table(void **state) {
    (void)state;
    ingot_storage *codes =
        codes_of("\xF0\x87\x01", 5, (ingot_layer){INGOT_LAYER_AFFINE_BLOCK, T(U4), 1, {3}, .nf4 = true});
    ingot_tensor *scales = tensor_of(T(F32), (float[]){2, 4}, SHAPE(2), 1), *tensor;
    assert_ok(ingot_tensor_from_affine(codes, SHAPE(5), 1, scales, NULL, &tensor, &err));
    assert_reads_as(&(uint64_t){1}, tensor, (float[]){-2, 2, 0, 4 * 0.0795802996F, 4 * -0.696192801F});
    ingot_tensor_release(tensor);
    ingot_tensor_release(scales);
    ingot_storage_release(codes);
}

static void decoding_checks_lengths_and_dtypes(void **state) {
    (void)state;
    static const uint8_t zeros[256];
    ingot_storage *codes = codes_of(
        zeros, 512, (ingot_layer){INGOT_LAYER_AFFINE_BLOCK, T(U4), 1, {64}, .scale = {T(F16), INGOT_PER_TENSOR}});
    ingot_tensor *right = tensor_of(T(F16), zeros, SHAPE(8), 1), *few = tensor_of(T(F16), zeros, SHAPE(4), 1),
                 *wide = tensor_of(T(F32), zeros, SHAPE(8), 1), *tensor;
    assert_fails(ingot_tensor_from_affine(codes, SHAPE(4, 64), 2, right, NULL, &tensor, &err),
                 INGOT_ERR_STORAGE_TOO_SMALL, "128 bytes, not 256");
    assert_fails(ingot_tensor_from_affine(codes, SHAPE(4, 128), 2, few, NULL, &tensor, &err), INGOT_ERR_SHAPE_MISMATCH,
                 "4 scales for 8");
    assert_fails(ingot_tensor_from_affine(codes, SHAPE(4, 128), 2, wide, NULL, &tensor, &err), INGOT_ERR_DTYPE_MISMATCH,
                 "F32");
    assert_fails(ingot_tensor_from_affine(codes, SHAPE(4, 128), 2, right, right, &tensor, &err), INGOT_ERR_BAD_ENCODING,
                 "no zero points");
    assert_fails(ingot_tensor_from_storage(codes, SHAPE(4, 128), 2, &tensor, &err), INGOT_ERR_BAD_ENCODING, "scales");
    assert_ok(ingot_tensor_from_affine(codes, SHAPE(4, 128), 2, right, NULL, &tensor, &err));
    ingot_tensor *made[] = {right, few, wide, tensor};
    for (size_t i = 0; i < COUNT_OF(made); i++) ingot_tensor_release(made[i]);
    ingot_storage_release(codes);
}

static float *slot_values(ingot_storage *bundle, size_t index) {
    const ingot_slot *slot = ingot_storage_slot(bundle, index);
    if (!slot) return NULL;
    const uint8_t *bytes;
    assert_ok(ingot_buffer_data(ingot_storage_buffer(bundle), (const void **)&bytes, &err));
    float *values = malloc(slot->window_elements * sizeof *values);
    assert_ok(ingot_decode(slot->dtype, bytes + slot->byte_offset, values, slot->window_elements, &err));
    return values;
}

static uint64_t block_of(const ingot_layer *layer, const uint64_t *shape, size_t rank, uint64_t position) {
    if (layer->block_rank == 1) return position / layer->block_shape[0];
    uint64_t block = 0, stride = 1;
    for (size_t k = rank; k-- > 0; position /= shape[k]) {
        block += position % shape[k] / layer->block_shape[k] * stride;
        stride *= (shape[k] + layer->block_shape[k] - 1) / layer->block_shape[k];
    }
    return block;
}

/* `widest_gap` is between neighbouring codes, so no value may be off by more than half of it times its scale. */
static void check_round_trip(uint64_t *seed, ingot_layer layer, float widest_gap) {
    const size_t rank = layer.block_rank == 3 ? 3 : 2;
    const uint64_t shape[] = {1 + below(seed, 12), 1 + below(seed, 70), rank == 3 ? 1 + below(seed, 40) : 1};
    const uint64_t count = shape[0] * shape[1] * shape[2];
    float *values = malloc(count * sizeof *values);
    for (uint64_t i = 0; i < count; i++) values[i] = below(seed, 9) ? (float)below(seed, 2001) / 500 - 1.5F : 0;
    ingot_tensor *original = tensor_of(T(F32), values, shape, rank), *decoded;
    ingot_storage *bundle;
    assert_ok(ingot_tensor_encode_affine(original, &(ingot_encoding){1, {layer}}, &bundle, &err));
    assert_int_equal(ingot_storage_slot_count(bundle), 2 + layer.has_zero_point);
    float *codes = slot_values(bundle, 0), *scales = slot_values(bundle, 1), *zero_points = slot_values(bundle, 2);
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t block = block_of(&layer, shape, rank, i);
        codes[i] = scales[block] * (codes[i] - (zero_points ? zero_points[block] : 0));
        assert_true(fabsf(codes[i] - values[i]) <= scales[block] * widest_gap * 0.51F);
    }
    assert_ok(ingot_tensor_from_affine_bundle(bundle, &decoded, &err));
    assert_reads_as(seed, decoded, codes);
    ingot_tensor_release(decoded);
    ingot_tensor_release(original);
    ingot_storage_release(bundle);
    free(values);
    free(codes);
    free(scales);
    free(zero_points);
}

static void encoded_bundles_follow_the_formula_and_are_close(void **state) {
    (void)state;
    static const struct {
        ingot_dtype dtype;
        bool has_zero_point;
        float widest_gap;
    } kinds[] = {{T(U4), true, 1}, {T(I4), false, 1},      {T(I2), true, 1},         {T(T2), false, 1},
                 {T(U1), true, 1}, {T(F4_E2M1), false, 2}, {T(F6_E2M3), false, 0.5F}};
    uint64_t seed = 5;
    for (size_t round = 0; round < 280; round++) {
        const size_t kind = round % COUNT_OF(kinds);
        const ingot_layer layer = {
            .kind = INGOT_LAYER_AFFINE_BLOCK,
            .dtype = kinds[kind].dtype,
            .block_rank = 1 + below(&seed, 3),
            .block_shape = {1 + below(&seed, 2) * below(&seed, 24), 1 + below(&seed, 40), 1 + below(&seed, 60)},
            .scale.dtype = round % 2 ? T(F16) : T(F32),
            .zero_point.dtype = round % 3 ? T(I8) : T(F32),
            .has_zero_point = kinds[kind].has_zero_point};
        check_round_trip(&seed, layer, kinds[kind].widest_gap);
    }
}

static void ties_go_to_the_even_code_and_zero_has_no_sign(void **state) {
    (void)state;
    static const struct {
        ingot_dtype dtype;
        float values[4];
        uint8_t codes[2];
    } cases[] = {{T(I4), {7, 0.5F, 1.5F, -2.5F}, {0x07, 0xE2}},
                 {T(F4_E2M1), {6, -0.25F, -0.0F, 2.5F}, {0x07, 0x40}},
                 {T(T1), {1, 0, -0.1F, 0.1F}, {0x09}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const ingot_encoding encoding = {1,
                                         {{INGOT_LAYER_AFFINE_BLOCK, cases[i].dtype, 1, {4}, .scale.dtype = T(F32)}}};
        ingot_tensor *tensor = tensor_of(T(F32), cases[i].values, SHAPE(4), 1);
        ingot_storage *bundle;
        const void *bytes;
        assert_ok(ingot_tensor_encode_affine(tensor, &encoding, &bundle, &err));
        assert_ok(ingot_buffer_data(ingot_storage_buffer(bundle), &bytes, &err));
        assert_memory_equal(bytes, cases[i].codes, cases[i].dtype == T(T1) ? 1 : 2);
        ingot_storage_release(bundle);
        ingot_tensor_release(tensor);
    }
}

static void the_encoder_refuses_what_it_cannot_hold(void **state) {
    (void)state;
    const ingot_encoding encoding = {1,
                                     {{INGOT_LAYER_AFFINE_BLOCK, T(U4), 1, {2}, .scale.dtype = T(F16), .nf4 = true}}};
    ingot_tensor *not_finite = tensor_of(T(F32), (float[]){1, NAN}, SHAPE(2), 1),
                 *large = tensor_of(T(F32), (float[]){1, 1e9F}, SHAPE(2), 1);
    ingot_storage *bundle;
    assert_fails(ingot_tensor_encode_affine(not_finite, &encoding, &bundle, &err), INGOT_ERR_NOT_FINITE, "value 1");
    assert_fails(ingot_tensor_encode_affine(large, &encoding, &bundle, &err), INGOT_ERR_OUT_OF_RANGE, "scales");
    ingot_tensor_release(not_finite);
    ingot_tensor_release(large);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nf4_codes_index_their_table),
        cmocka_unit_test(decoding_checks_lengths_and_dtypes),
        cmocka_unit_test(encoded_bundles_follow_the_formula_and_are_close),
        cmocka_unit_test(ties_go_to_the_even_code_and_zero_has_no_sign),
        cmocka_unit_test(the_encoder_refuses_what_it_cannot_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
