#include "base/json_writer.h"
#include "layout/reference.h"
#include "source/load.h"

static ingot_layout *parse(const char *text) {
    ingot_layout *layout;
    assert_ok(ingot_layout_from_json(text, strlen(text), &layout, &err));
    return layout;
}

static size_t numbers_of(const ingot_json *vector, const char *key, uint64_t *out) {
    size_t count = 0;
    INGOT_JSON_EACH_ITEM (item, ingot_json_get(vector, key)) assert_true(ingot_json_u64(item, &out[count++]));
    return count;
}

static ingot_status status_named(const ingot_json *label) {
#define NAMED(name) \
    { #name, INGOT_ERR_##name }
    static const struct {
        const char *label;
        ingot_status status;
    } statuses[] = {NAMED(BAD_SHAPE),   NAMED(BAD_COMPONENT),    NAMED(BAD_PADDING),        NAMED(SHAPE_MISMATCH),
                    NAMED(BAD_STRIDES), NAMED(OVERLAP),          NAMED(OVERFLOW),           NAMED(SPAN_MISMATCH),
                    NAMED(BAD_TILE),    NAMED(PADDING_REQUIRED), NAMED(PADDING_NOT_MINIMAL)};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (ingot_json_equals(label, statuses[i].label)) return statuses[i].status;
    }
    return INGOT_OK;
}

static void check_offsets(const ingot_json *vector, const ingot_layout *layout, const uint64_t *shape, size_t rank) {
    uint64_t offsets[64], unused[64], index[MOST_AXES], span, wanted_span, offset;
    assert_ok(ingot_layout_span(layout, shape, rank, &span, &err));
    assert_true(ingot_json_u64(ingot_json_get(vector, "span"), &wanted_span) && span == wanted_span);
    const size_t count = numbers_of(vector, "offsets", offsets);
    uint8_t dense[64], stored[64];
    for (size_t i = 0; i < count; i++) dense[i] = (uint8_t)(i + 1);
    memset(stored, 0xFF, sizeof stored);
    assert_ok(ingot_layout_repack(INGOT_DTYPE_U8, shape, rank, NULL, dense, count, layout, stored, span, &err));
    for (size_t i = 0; i < count; i++) {
        index_at(i, shape, rank, index);
        assert_ok(ingot_layout_offset(layout, shape, rank, index, &offset, &err));
        assert_int_equal(offset, offsets[i]);
        assert_int_equal(stored[offset], i + 1);
    }
    size_t zeros = numbers_of(vector, "padding_offsets", unused);
    zeros += numbers_of(vector, "gap_offsets", unused + zeros);
    assert_int_equal(count + zeros, span);
    for (size_t i = 0; i < zeros; i++) assert_int_equal(stored[unused[i]], 0);
}

static void every_vector_holds(void **state) {
    (void)state;
    ingot_json_document document;
    assert_ok(ingot_load_json(ingot_local_files(), TEST_DATA "/layouts.json", &document, &err));
    const ingot_json *cases = ingot_json_get(document.root, "cases");
    assert_int_equal(cases->length, 35);
    INGOT_JSON_EACH_ITEM (vector, cases) {
        ingot_bytes text = {0};
        ingot_json_write_value(&text, ingot_json_get(vector, "layout"));
        ingot_layout *layout = parse((char *)text.data);
        char *printed;
        assert_ok(ingot_layout_to_json(layout, &printed, &err));
        assert_string_equal(printed, (char *)text.data);
        uint64_t shape[MOST_AXES], dimensions[MOST_AXES];
        const size_t rank = numbers_of(vector, "shape", shape),
                     count = numbers_of(vector, "component_dimensions", dimensions);
        const ingot_status status = ingot_layout_validate(layout, shape, rank, dimensions, count, NULL);
        if (status != status_named(ingot_json_get(vector, "error")))
            fail_msg("%s gives %d", ingot_json_get(vector, "name")->text, status);
        if (status == INGOT_OK) check_offsets(vector, layout, shape, rank);
        ingot_free(printed);
        ingot_layout_free(layout);
        ingot_bytes_free(&text);
    }
    ingot_json_free(&document);
}

static void json_is_strict_about_meaning_only(void **state) {
    (void)state;
    ingot_layout *loose = parse(" {\"strided\": {\"padding\": \"exact\", \"note\": [1.5], \"strides_in_elements\": "
                                "[18446744073709551615, 1]}}");
    ingot_layout *made, *contiguous = parse("{\"contiguous\":{\"padding\":\"exact\"}}");
    assert_ok(ingot_layout_strided(SHAPE(UINT64_MAX, 1), NULL, 2, &made, &err));
    assert_true(ingot_layout_equal(loose, made));
    assert_false(ingot_layout_equal(contiguous, made));
    ingot_layout_free(loose);
    ingot_layout_free(made);
    ingot_layout_free(contiguous);
#define STRIDED(strides) "{\"strided\":{\"padding\":\"exact\",\"strides_in_elements\":" strides "}}"
    static const char *const bad[] = {"",
                                      "{}",
                                      "[]",
                                      "\"contiguous\"",
                                      "{\"Contiguous\":{\"padding\":\"exact\"}}",
                                      "{\"contiguous\":{}}",
                                      "{\"contiguous\":{\"padding\":\"exact\"},\"strided\":{}}",
                                      "{\"contiguous\":{\"padding\":\"exact\",\"padding\":\"exact\"}}",
                                      "{\"contiguous\":{\"padding\":\"zero_fill\"}}",
                                      "{\"contiguous\":{\"padding\":null}}",
                                      "{\"contiguous\":{\"padding\":\"exact\"}} 1",
                                      STRIDED("[1.0]"),
                                      STRIDED("[1e2]"),
                                      STRIDED("[-1]"),
                                      STRIDED("[-0]"),
                                      STRIDED("[\"1\"]"),
                                      STRIDED("[18446744073709551616]"),
                                      STRIDED("1"),
                                      ("{\"tiled\":{\"tile_shape\":[1],\"axis_order\":[4294967296],\"tile_strides_in_"
                                       "elements\":[1],\"padding\":\"exact\"}}")};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        if (ingot_layout_from_json(bad[i], strlen(bad[i]), &made, NULL) != INGOT_ERR_BAD_JSON)
            fail_msg("took %s", bad[i]);
        assert_null(made);
    }
}

static void tiles_for_a_shape_are_dense(void **state) {
    (void)state;
    ingot_layout *made, *wanted;
    assert_ok(ingot_layout_tiles_for(SHAPE(5, 6), SHAPE(4, 4), (size_t[]){1, 0}, 2, &made, &err));
    assert_ok(ingot_layout_tiled(SHAPE(4, 4), (size_t[]){1, 0}, SHAPE(32, 16), SHAPE(8, 8), 2, &wanted, &err));
    assert_true(ingot_layout_equal(made, wanted));
    size_t count;
    assert_memory_equal(ingot_layout_padded_shape(made, &count), SHAPE(8, 8), 16);
    assert_memory_equal(ingot_layout_strides(made, &count), SHAPE(32, 16), 16);
    uint64_t offset;
    uint8_t src[30] = {0}, dst[64];
    assert_fails(ingot_layout_offset(made, SHAPE(5, 6), 2, SHAPE(0, 8), &offset, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                 "[0, 8]");
    assert_fails(ingot_layout_repack(INGOT_DTYPE_U8, SHAPE(5, 6), 2, NULL, src, 30, made, dst, 63, &err),
                 INGOT_ERR_STORAGE_TOO_SMALL, "64 bytes");
    assert_fails(ingot_layout_repack(INGOT_DTYPE_U8, SHAPE(5, 6), 2, NULL, dst, 30, made, dst, 64, &err),
                 INGOT_ERR_INVALID_ARGUMENT, "overlap");
    ingot_layout_free(made);
    ingot_layout_free(wanted);
    assert_fails(ingot_layout_tiles_for(SHAPE(5), SHAPE(0), NULL, 1, &made, &err), INGOT_ERR_BAD_TILE, "[0]");
    assert_fails(ingot_layout_tiles_for(SHAPE(UINT64_MAX), SHAPE(2), NULL, 1, &made, &err), INGOT_ERR_OVERFLOW,
                 "multiple of 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_vector_holds),
        cmocka_unit_test(json_is_strict_about_meaning_only),
        cmocka_unit_test(tiles_for_a_shape_are_dense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
