#include <ingot/convert.h>

#include "support/scratch_folder.h"

static void assert_json(const ingot_metadata *metadata, const char *key, const char *wanted) {
    ingot_value value;
    char *json;
    assert_true(ingot_metadata_get(metadata, key, &value));
    assert_ok(ingot_value_to_json(&value, &json, &err));
    assert_string_equal(json, wanted);
    ingot_free(json);
}

static void typed_values_survive_a_gguf(void **state) {
    (void)state;
    ingot_model *model;
    assert_ok(ingot_model_create(&model, &err));
    ingot_metadata *metadata = ingot_model_metadata(model);
    const ingot_value words[] = {{INGOT_VALUE_STRING, .as.string = {"a\0b", 3}},
                                 {INGOT_VALUE_STRING, .as.string = {NULL, 0}}};
    ingot_value lists[2] = {{INGOT_VALUE_ARRAY, .as.array = {INGOT_VALUE_I16, 2, (int16_t[]){-1, 2}}}};
    assert_ok(ingot_metadata_set(metadata, "least", &(ingot_value){INGOT_VALUE_I8, .as.i = -128}, &err));
    assert_ok(ingot_metadata_set(metadata, "half", &(ingot_value){INGOT_VALUE_F32, .as.f = 0.5}, &err));
    assert_ok(ingot_metadata_set_array(metadata, "words", INGOT_VALUE_STRING, words, 2, &err));
    assert_true(ingot_metadata_get(metadata, "words", &lists[1]));
    assert_ok(
        ingot_metadata_set_array(metadata, "words", INGOT_VALUE_ARRAY, lists, 2, &err)); /* From its own old value. */
    assert_ok(ingot_model_save(model, "m.gguf", NULL, &err));
    ingot_model_close(model);

    assert_ok(ingot_model_open("m.gguf", NULL, &model, &err));
    metadata = ingot_model_metadata(model);
    assert_int_equal(ingot_metadata_count(metadata), 3);
    assert_json(metadata, "least", "-128");
    assert_true(ingot_metadata_delete(metadata, "least"));
    assert_false(ingot_metadata_delete(metadata, "least"));
    assert_json(metadata, "half", "0.5");
    assert_json(metadata, "words", "[[-1,2],[\"a\\u0000b\",\"\"]]");
    assert_string_equal(ingot_metadata_at(metadata, 0, NULL), "half");
    ingot_model_close(model);
}

static void a_bad_value_changes_nothing(void **state) {
    (void)state;
    static const ingot_value too_large[] = {
        {INGOT_VALUE_U8, .as.u = 256}, {INGOT_VALUE_I32, .as.i = INT64_C(1) << 31}, {INGOT_VALUE_F32, .as.f = 1e39}};
    ingot_model *model;
    assert_ok(ingot_model_create(&model, &err));
    ingot_metadata *metadata = ingot_model_metadata(model);
    assert_ok(ingot_metadata_set_string(metadata, "key", "kept", &err));
    for (size_t i = 0; i < 3; i++)
        assert_fails(ingot_metadata_set(metadata, "key", &too_large[i], &err), INGOT_ERR_OUT_OF_RANGE, "'key'");
    assert_fails(ingot_metadata_set(metadata, "key", &(ingot_value){.type = (ingot_value_type)13}, &err),
                 INGOT_ERR_INVALID_ARGUMENT, "type");
    assert_fails(ingot_metadata_set_array(metadata, "key", INGOT_VALUE_U64, too_large, 1, &err),
                 INGOT_ERR_INVALID_ARGUMENT, "item 0");
    assert_json(metadata, "key", "\"kept\"");
    ingot_model_close(model);
}

static void typed_getters_convert_widths_and_refuse_other_types(void **state) {
    (void)state;
    ingot_model *model;
    assert_ok(ingot_model_create(&model, &err));
    ingot_metadata *keys = ingot_model_metadata(model);
    assert_ok(ingot_metadata_set(keys, "small", &(ingot_value){INGOT_VALUE_I8, .as.i = -3}, &err));
    assert_ok(ingot_metadata_set(keys, "huge", &(ingot_value){INGOT_VALUE_U64, .as.u = UINT64_MAX}, &err));
    assert_ok(ingot_metadata_set(keys, "half", &(ingot_value){INGOT_VALUE_F32, .as.f = 0.5}, &err));
    assert_ok(ingot_metadata_set(keys, "yes", &(ingot_value){INGOT_VALUE_BOOL, .as.b = true}, &err));
    assert_ok(ingot_metadata_set(keys, "nul", &(ingot_value){INGOT_VALUE_STRING, .as.string = {"a\0b", 3}}, &err));
    assert_ok(ingot_metadata_set_string(keys, "name", "llama", &err));
    assert_ok(
        ingot_metadata_set_array(keys, "list", INGOT_VALUE_I32, &(ingot_value){INGOT_VALUE_I32, .as.i = 9}, 1, &err));

    uint64_t count = 7;
    assert_fails(ingot_metadata_get_u64(keys, "absent", &count, &err), INGOT_ERR_NOT_FOUND, "'absent'");
    assert_fails(ingot_metadata_get_u64(keys, "small", &count, &err), INGOT_ERR_OUT_OF_RANGE, "-3");
    assert_fails(ingot_metadata_get_u64(keys, "half", &count, &err), INGOT_ERR_DTYPE_MISMATCH, "f32");
    assert_int_equal(count, 7);
    assert_true(ingot_metadata_get_u64(keys, "huge", &count, NULL) == INGOT_OK && count == UINT64_MAX);
    int64_t integer;
    assert_true(ingot_metadata_get_i64(keys, "small", &integer, NULL) == INGOT_OK && integer == -3);
    assert_fails(ingot_metadata_get_i64(keys, "huge", &integer, &err), INGOT_ERR_OUT_OF_RANGE, "i64");
    double number;
    assert_true(ingot_metadata_get_f64(keys, "half", &number, NULL) == INGOT_OK && number == 0.5);
    assert_true(ingot_metadata_get_f64(keys, "small", &number, NULL) == INGOT_OK && number == -3);
    bool flag;
    assert_true(ingot_metadata_get_bool(keys, "yes", &flag, NULL) == INGOT_OK && flag);
    assert_fails(ingot_metadata_get_bool(keys, "small", &flag, &err), INGOT_ERR_DTYPE_MISMATCH, "boolean");
    char *text;
    assert_fails(ingot_metadata_get_string(keys, "nul", &text, &err), INGOT_ERR_OUT_OF_RANGE, "NUL");
    assert_ok(ingot_metadata_get_string(keys, "name", &text, &err));
    assert_string_equal(text, "llama");
    ingot_free(text);
    ingot_value list, item;
    assert_fails(ingot_metadata_get_array(keys, "list", INGOT_VALUE_F32, &list, &err), INGOT_ERR_DTYPE_MISMATCH, "i32");
    assert_ok(ingot_metadata_get_array(keys, "list", INGOT_VALUE_I32, &list, &err));
    assert_true(ingot_value_next(&list, &item) && item.as.i == 9);
    ingot_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(typed_values_survive_a_gguf),
                                       cmocka_unit_test(a_bad_value_changes_nothing),
                                       cmocka_unit_test(typed_getters_convert_widths_and_refuse_other_types)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
