#include <ingot/convert.h>
#include <ingot/edit.h>

#include "convert/tools/models.h"
#include "support/scratch_folder.h"

#define PATH "model.gguf"

static const ingot_value seven = {INGOT_VALUE_U32, .as.u = 7};

static void write_model(void) {
    ingot_model *model = with_tensor(NULL, "w", matrix_of(INGOT_DTYPE_F32, (float[]){1, 2}, 1, 2));
    assert_ok(ingot_model_save(model, PATH, NULL, &err));
    ingot_model_close(model);
}

static void assert_key(const char *key, const char *wanted_json) {
    ingot_model *model;
    assert_ok(ingot_model_open(PATH, NULL, &model, &err));
    ingot_value value;
    char *json = NULL;
    if (ingot_metadata_get(ingot_model_metadata(model), key, &value))
        assert_ok(ingot_value_to_json(&value, &json, &err));
    assert_string_equal(json ? json : "absent", wanted_json);
    ingot_free(json);
    ingot_model_close(model);
}

static void values_are_parsed_to_the_edges_of_their_types(void **state) {
    (void)state;
    const char *const good[][2] = {{"u8:255", "255"},
                                   {"I8:-128", "-128"},
                                   {"u64:18446744073709551615", "18446744073709551615"},
                                   {"i64:-9223372036854775808", "-9223372036854775808"},
                                   {"i16:+5", "5"},
                                   {"f32:-inf", "\"-inf\""},
                                   {"f64:1e300", "1e+300"},
                                   {"bool:True", "true"},
                                   {"bool:0", "false"},
                                   {"str:a:b=c", "\"a:b=c\""},
                                   {"str:", "\"\""}};
    ingot_value value;
    for (size_t i = 0; i < sizeof good / sizeof *good; i++) {
        char *json;
        assert_ok(ingot_value_parse(good[i][0], &value, &err));
        assert_ok(ingot_value_to_json(&value, &json, &err));
        assert_string_equal(json, good[i][1]);
        ingot_free(json);
    }
    const char *const large[] = {"u8:256", "u32:-1", "i8:128", "u64:18446744073709551616", "f32:1e39", "f64:1e999"};
    for (size_t i = 0; i < sizeof large / sizeof *large; i++)
        assert_fails(ingot_value_parse(large[i], &value, &err), INGOT_ERR_OUT_OF_RANGE, "out of range");
    const char *const bad[] = {"7", "u7:1", "array:1", "u8:", "u8:1.0", "u8:1 ", "i8:-", "f32:1x", "f32:", "bool:2"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_fails(ingot_value_parse(bad[i], &value, &err), INGOT_ERR_INVALID_ARGUMENT, "is not");
}

static void changes_are_made_in_order_or_not_at_all(void **state) {
    (void)state;
    write_model();
    const ingot_value list = {INGOT_VALUE_ARRAY, .as.array = {INGOT_VALUE_I16, 2, (int16_t[]){-1, 2}}};
    const ingot_change changes[] = {
        {"a", &seven, NULL}, {"b", &seven, NULL}, {"a", &list, NULL}, {.key = "b"}, {.key = "b"}};
    assert_fails(ingot_edit(PATH, changes, 5, NULL, NULL, &err), INGOT_ERR_NOT_FOUND, "metadata key 'b'");
    assert_key("a", "absent");
    assert_ok(ingot_edit(PATH, changes, 4, NULL, NULL, &err));
    assert_key("a", "[-1,2]");
    assert_key("b", "absent");

    const ingot_change large = {"a", &(ingot_value){INGOT_VALUE_U8, .as.u = 256}, NULL}, both = {"a", &seven, "file"};
    assert_fails(ingot_edit(PATH, &large, 1, NULL, NULL, &err), INGOT_ERR_OUT_OF_RANGE, "'a'");
    assert_fails(ingot_edit(PATH, &both, 1, NULL, NULL, &err), INGOT_ERR_INVALID_ARGUMENT, "at most one");
}

static bool stop_at_the_end(void *context, uint64_t done, uint64_t total) {
    (void)context;
    return done < total;
}

static bool edit_meanwhile(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)total;
    if (done == 0) assert_ok(ingot_edit(PATH, &(ingot_change){"rival", &seven, NULL}, 1, NULL, NULL, &err));
    return true;
}

static void a_stopped_or_overtaken_edit_changes_nothing(void **state) {
    (void)state;
    write_model();
    const ingot_change change = {"a", &seven, NULL};
    ingot_edit_options options = {sizeof options, .progress = stop_at_the_end};
    ingot_report *report;
    assert_fails(ingot_edit(PATH, &change, 1, &options, &report, &err), INGOT_ERR_CANCELLED, "cancelled");
    assert_null(report);
    options.progress = edit_meanwhile;
    assert_fails(ingot_edit(PATH, &change, 1, &options, NULL, &err), INGOT_ERR_IO, "replaced during the edit");
    assert_key("a", "absent");
    assert_key("rival", "7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_parsed_to_the_edges_of_their_types),
        scratch_test(changes_are_made_in_order_or_not_at_all),
        scratch_test(a_stopped_or_overtaken_edit_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
