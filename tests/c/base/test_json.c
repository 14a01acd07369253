#include <math.h>

#include "base/file.h"
#include "base/json_writer.h"
#include "source/load.h"
#include "support/scratch_folder.h"

static ingot_status parse(const char *text, ingot_json_document *out, ingot_error *err) {
    return ingot_json_parse(text, strlen(text), out, err);
}

static void assert_written(ingot_bytes *bytes, const char *wanted) {
    assert_string_equal((const char *)bytes->data, wanted);
    ingot_bytes_free(bytes);
}

static void values_survive_a_round_trip(void **state) {
    (void)state;
    ingot_json_document json;
    assert_ok(parse("\xEF\xBB\xBF {\"a\": [18446744073709551615, -1.50e3, {}, []],\r\n \"\": "
                    "{\"\\ud83d\\ude00\\u0000\": null}, \"t\": true}",
                    &json, &err));
    ingot_bytes text = {0};
    ingot_json_write_value(&text, json.root);
    assert_written(&text,
                   "{\"a\":[18446744073709551615,-1.50e3,{},[]],\"\":{\"\xF0\x9F\x98\x80\\u0000\":null},\"t\":true}");
    uint64_t count;
    int64_t integer;
    double number;
    const ingot_json *list = ingot_json_get(json.root, "a");
    assert_true(ingot_json_u64(list + 1, &count) && count == UINT64_MAX);
    assert_false(ingot_json_i64(list + 1, &integer));
    assert_false(ingot_json_i64(list + 2, &integer));
    assert_true(ingot_json_double(list + 2, &number) && number == -1500);
    assert_null(ingot_json_get(ingot_json_get(json.root, "absent"), "a"));
    ingot_json_free(&json);
}

static void malformed_text_is_refused_with_its_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "incomplete"},
        {"{\"a\": [1,", "incomplete"},
        {"{} x", "trailing"},
        {"[NaN]", "invalid JSON"},
        {"[\"\xC0\xAF\"]", "not UTF-8"},
        {"[\"\\ud83d\"]", "surrogate"},
        {"[\"\\ude00\"]", "surrogate"},
        {"{\"a\": {\"b\": 1, \"\\u0062\": 2}}", "duplicate name 'b'"},
    };
    ingot_json_document json;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(parse(cases[i][0], &json, &err), INGOT_ERR_BAD_JSON, cases[i][1]);
    assert_ok(parse("[\"\\\\ud83d\"]", &json, &err)); /* An escaped backslash starts no escape. */
    ingot_json_free(&json);

    ingot_bytes text = {0};
    for (int i = 0; i < 100; i++) ingot_bytes_printf(&text, "%c\"k%d\":0", i ? ',' : '{', i % 99);
    ingot_bytes_text(&text, "}");
    assert_fails(parse((char *)text.data, &json, &err), INGOT_ERR_BAD_JSON, "duplicate name 'k0'");
    memset(text.data, '[', text.size);
    assert_fails(parse((char *)text.data, &json, &err), INGOT_ERR_BAD_JSON, "nested deeper");
    ingot_bytes_free(&text);
}

static void files_may_hold_pythons_non_finite_numbers(void **state) {
    (void)state;
    FILE *file = fopen("config.json", "w");
    fputs("{\"NaN \\\" NaN\": [NaN, -Infinity, 11]}", file);
    fclose(file);
    ingot_json_document json;
    assert_ok(ingot_load_json(ingot_local_files(), "config.json", &json, &err));
    const ingot_json *list = ingot_json_get(json.root, "NaN \" NaN");
    double numbers[3] = {0};
    for (size_t i = 0; i < 3; i++) assert_true(ingot_json_double(list + 1 + i, &numbers[i]));
    assert_true(isnan(numbers[0]) && numbers[1] == -INFINITY && numbers[2] == 11);
    ingot_json_free(&json);
    assert_fails(ingot_load_json(ingot_local_files(), "absent.json", &json, &err), INGOT_ERR_NOT_FOUND, "absent.json");
}

typedef struct {
    const char *text;
    ingot_bytes seen;
} streamed;

static ingot_status read_streamed(void *context, size_t offset, char *text, size_t length, ingot_error *err) {
    (void)err;
    memcpy(text, ((streamed *)context)->text + offset, length);
    return INGOT_OK;
}

static ingot_status write_member(void *context, const ingot_json *key, ingot_error *err) {
    ingot_bytes *seen = &((streamed *)context)->seen;
    ingot_bytes_text(seen, seen->size > 0 ? "," : "{");
    ingot_json_write_value(seen, key);
    ingot_bytes_text(seen, ":");
    ingot_json_write_value(seen, key + 1);
    return ingot_bytes_check(seen, err);
}

static void assert_streams_as_it_parses(const char *text) {
    streamed s = {.text = text};
    ingot_error whole = {0}, in_pieces = {0};
    ingot_json_document json;
    const ingot_status status = parse(text, &json, &whole);
    const ingot_json_stream stream = {strlen(text), read_streamed, write_member, &s};
    assert_int_equal(ingot_json_parse_stream(&stream, &in_pieces), status);
    assert_string_equal(in_pieces.message, whole.message);
    if (status == INGOT_OK) {
        ingot_bytes written = {0};
        ingot_json_write_value(&written, json.root);
        ingot_bytes_text(&s.seen, "}");
        assert_written(&written, (const char *)s.seen.data);
    }
    ingot_bytes_free(&s.seen);
    ingot_json_free(&json);
}

/* Pieces end inside strings, one string is longer than a piece, and each fault lies far beyond the first piece. */
static void a_stream_gives_the_members_and_errors_of_the_whole_text(void **state) {
    (void)state;
    static const char *const endings[] = {"1}", "[{}]}", "\"\xFF\"}", "\"\\ud83d,\"}", "1 1}", "{\"a\":1,\"a\":2}}",
                                          "1"};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        ingot_bytes text = {0};
        ingot_bytes_printf(&text, "{\"long\":\"%*s\",", 200000 + (int)i, "");
        for (int k = 0; k < 5000; k++)
            ingot_bytes_printf(&text, "\n\"%d,\xC3\xA9\":[\"\\ud83d\\ude00,\\\\,\",%d],", k, k);
        ingot_bytes_printf(&text, "\"last\":%s", endings[i]);
        assert_streams_as_it_parses((const char *)text.data);
        ingot_bytes_free(&text);
    }
    assert_streams_as_it_parses("\xEF\xBB\xBF{\"\":null}");
    streamed list = {.text = "[1]"};
    assert_fails(ingot_json_parse_stream(&(ingot_json_stream){3, read_streamed, write_member, &list}, &err),
                 INGOT_ERR_BAD_JSON, "not a JSON object");
}

static void strings_are_written_safely(void **state) {
    (void)state;
    ingot_bytes text = {0};
    ingot_json_write_string(&text, "\"\\\n\x1b\x7f\xC2\x9B\xC3\xA9|\xE2\x82|\xFF\xED\xA0");
    assert_written(&text,
                   "\"\\\"\\\\\\n\\u001b\\u007f\\u009b\xC3\xA9|\xEF\xBF\xBD|\xEF\xBF\xBD\xEF\xBF\xBD\xEF\xBF\xBD\"");
}

static void floats_are_short_and_exact(void **state) {
    (void)state;
    static const struct {
        double value;
        bool single;
        const char *text;
    } cases[] = {{0.1, false, "0.1"},   {0.1F, true, "0.1"},      {0.1F, false, "0.10000000149011612"},
                 {-0.0, false, "-0.0"}, {1e300, false, "1e+300"}, {-INFINITY, false, "\"-inf\""},
                 {NAN, true, "\"nan\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ingot_bytes text = {0};
        ingot_json_write_float(&text, cases[i].value, cases[i].single);
        assert_written(&text, cases[i].text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_survive_a_round_trip),
        cmocka_unit_test(malformed_text_is_refused_with_its_cause),
        scratch_test(files_may_hold_pythons_non_finite_numbers),
        cmocka_unit_test(a_stream_gives_the_members_and_errors_of_the_whole_text),
        cmocka_unit_test(strings_are_written_safely),
        cmocka_unit_test(floats_are_short_and_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
