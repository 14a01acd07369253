/* Any box or view of a checkpoint's tensor, of its repack or of a tensor that quantizes it, agrees with the whole. */
#include "support/test.h"

#include <ingot/model.h>

#include "base/checked.h"
#include "base/json.h"
#include "checkpoint/write/linear.h"
#include "source/load.h"
#include "tensor/affine/global_scale.h"
#include "tensor/affine/recode.h"
#include "tensor/kinds.h"

enum { BOXES = 40 };

static float *values_of(const ingot_tensor *tensor) {
    float *values = malloc(tensor->elements * sizeof *values);
    assert_ok(ingot_tensor_read(tensor, 0, tensor->elements, INGOT_DTYPE_F32, values, &err));
    return values;
}

/* Zeros of either sign are equal. */
static void assert_boxes_agree(const ingot_tensor *tensor, const float *whole) {
    uint64_t seed = tensor->elements;
    float *got = malloc(tensor->elements * sizeof *got + 1);
    for (size_t box = 0; box < BOXES; box++) {
        uint64_t start[INGOT_MAX_RANK], extent[INGOT_MAX_RANK];
        for (size_t k = 0; k < tensor->rank; k++) {
            start[k] = box == 0 ? 0 : test_random(&seed) % tensor->shape[k];
            extent[k] = box == 0 ? tensor->shape[k] : 1 + test_random(&seed) % (tensor->shape[k] - start[k]);
        }
        uint8_t *unaligned = (uint8_t *)got + box % 2;
        assert_ok(ingot_tensor_read_box(tensor, start, extent, INGOT_DTYPE_F32, unaligned, &err));
        memmove(got, unaligned, ingot_shape_product(extent, tensor->rank) * sizeof *got);
        for (uint64_t i = 0; i < ingot_shape_product(extent, tensor->rank); i++) {
            uint64_t position = 0;
            for (uint64_t k = tensor->rank, rest = i, stride = 1; k-- > 0;
                 rest /= extent[k], stride *= tensor->shape[k])
                position += (start[k] + rest % extent[k]) * stride;
            if (got[i] != whole[position]) fail_msg("box %zu differs at value %zu", box, (size_t)position);
        }
    }
    free(got);
}

static void assert_same_tensors(ingot_tensor *tensor, ingot_tensor *wanted) {
    float *whole = values_of(wanted);
    assert_boxes_agree(tensor, whole);
    free(whole);
    ingot_tensor_release(tensor);
    ingot_tensor_release(wanted);
}

typedef void weight_check(ingot_tensor *weight, ingot_tensor *expected);

static void check_case(const char *name, weight_check *check) {
    char path[4096];
    ingot_model *model, *expected;
    snprintf(path, sizeof path, "%s/checkpoints/%s", TEST_DATA, name);
    assert_ok(ingot_model_open(path, NULL, &model, &err));
    snprintf(path, sizeof path, "%s/checkpoints/%s/expected.safetensors", TEST_DATA, name);
    assert_ok(ingot_model_open(path, NULL, &expected, &err));
    for (size_t i = 0; i < ingot_model_tensor_count(model); i++) {
        const ingot_tensor_info *info = ingot_model_tensor_info(model, i);
        if (!info->scheme) continue;
        ingot_tensor *weight, *wanted;
        assert_ok(ingot_model_tensor(model, i, &weight, &err));
        assert_ok(ingot_model_get(expected, info->name, &wanted, &err));
        check(weight, wanted);
        ingot_tensor_release(weight);
        ingot_tensor_release(wanted);
    }
    ingot_model_close(model);
    ingot_model_close(expected);
}

static void check_every_weight(weight_check *check) {
    ingot_json_document manifest;
    assert_ok(ingot_load_json(ingot_local_files(), TEST_DATA "/checkpoints/manifest.json", &manifest, &err));
    assert_int_equal(manifest.root->length, 29);
    INGOT_JSON_EACH_ITEM (item, manifest.root) {
        check_case(ingot_json_string(ingot_json_get(item, "case")), check);
    }
    ingot_json_free(&manifest);
}

static ingot_tensor *reversed(ingot_tensor *tensor, size_t axis) {
    ingot_tensor *view;
    assert_ok(ingot_tensor_slice(tensor, axis, tensor->shape[axis] - 1, tensor->shape[axis], -1, &view, &err));
    return view;
}

static ingot_tensor *transposed(ingot_tensor *tensor) {
    ingot_tensor *view;
    assert_ok(ingot_tensor_transpose(tensor, 0, tensor->rank - 1, &view, &err));
    return view;
}

static void check_views(ingot_tensor *weight, ingot_tensor *expected) {
    assert_same_tensors(ingot_tensor_retain(weight), ingot_tensor_retain(expected));
    assert_same_tensors(transposed(weight), transposed(expected));
    for (size_t axis = 0; axis < weight->rank; axis++)
        assert_same_tensors(reversed(weight, axis), reversed(expected, axis));
}

static void boxes_and_views_have_the_expected_values(void **state) {
    (void)state;
    check_every_weight(check_views);
}

/* As llama.cpp orders the rows of Q and K. */
static ingot_tensor *interleaved(ingot_tensor *tensor) {
    const size_t axis = tensor->rank - 2;
    const uint64_t radixes[] = {tensor->shape[axis] / 2, 2}, order[] = {1, 0};
    ingot_tensor *view;
    assert_ok(ingot_digit_permutation_new(tensor, &(ingot_digit_permutation){axis, 0, 2, radixes, order}, &view, &err));
    return view;
}

static ingot_dtype_set repacked_types;

static void check_repacks(ingot_tensor *weight, ingot_tensor *expected) {
    ingot_tensor *view = interleaved(weight);
    ingot_dtype_set set = ~INGOT_DTYPE_BIT(INGOT_DTYPE_BF16);
    assert_ok(ingot_keep_lossless_types(view, &set, &err));
    repacked_types |= set;
    for (; set; set &= set - 1) {
        const ingot_dtype dtype = (ingot_dtype)__builtin_ctzll(set);
        ingot_tensor *repacked;
        assert_ok(ingot_recode(view, dtype, &repacked, &err));
        assert_int_equal(repacked->dtype, dtype);
        assert_same_tensors(repacked, interleaved(expected));
    }
    ingot_tensor_release(view);
}

static void repacks_keep_the_values_of_permuted_rows(void **state) {
    (void)state;
    check_every_weight(check_repacks);
    assert_int_equal(__builtin_popcountll(repacked_types), 7);
}

/* As a run does. */
static void measure(ingot_tensor *global_scale, const ingot_tensor *matrix) {
    ingot_reader reader = {0};
    ingot_panel panel;
    assert_ok(ingot_reader_range(&reader, matrix, 0, matrix->elements, &panel, &err));
    assert_ok(ingot_global_scale_measure(global_scale, panel, matrix->elements, &err));
    ingot_global_scale_set_measured(global_scale, true);
    ingot_reader_free(&reader);
}

static void check_components(const ingot_scheme_writer *writer, ingot_tensor *matrix) {
    ingot_linear_module layer = {"layer", matrix, writer->groups[0], INGOT_DTYPE_BF16, NULL, NULL, NULL};
    if (writer->global_top > 0) assert_ok(ingot_add_global_scales(&layer, 1, writer->global_top, &err));
    if (layer.global_scale) measure(layer.global_scale, matrix);
    ingot_components components = {0};
    assert_ok(writer->encode(&layer, components, &err));
    for (size_t i = 0; i < INGOT_MOST_COMPONENTS && components[i].tensor; i++)
        assert_same_tensors(components[i].tensor, ingot_tensor_retain(components[i].tensor));
    ingot_tensor_release(layer.global_scale);
}

static void check_writers(ingot_tensor *weight, ingot_tensor *expected) {
    (void)expected;
    const ingot_scheme_writer *const writers[] = {&ingot_fp8_block_writer, &ingot_fp8_writer, &ingot_int4_writer,
                                                  &ingot_nvfp4_writer, &ingot_nf4_writer};
    for (size_t i = 0; i < INGOT_COUNT_OF(writers); i++) {
        if (weight->shape[1] % writers[i]->groups[0] == 0) check_components(writers[i], weight);
    }
}

static void components_do_not_depend_on_how_they_are_cut(void **state) {
    (void)state;
    check_case("fp8-block-ragged", check_writers);
    check_case("awq-gemm-g128", check_writers);
    check_case("bnb-nf4", check_writers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boxes_and_views_have_the_expected_values),
        cmocka_unit_test(repacks_keep_the_values_of_permuted_rows),
        cmocka_unit_test(components_do_not_depend_on_how_they_are_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
