#include "base/bytes.h"
#include "tensor/sample_schema.h"

/* The sample, with the first `old` replaced. */
static ingot_status parse_edited(const char *old, const char *new, ingot_schema **out, ingot_error *err) {
    const char *at = strstr(sample_schema, old);
    assert_non_null(at);
    ingot_bytes text = {0};
    ingot_bytes_printf(&text, "%.*s%s%s", (int)(at - sample_schema), sample_schema, new, at + strlen(old));
    use_double_quotes((char *)text.data);
    const ingot_status status = ingot_schema_from_json((char *)text.data, text.size, out, err);
    ingot_bytes_free(&text);
    return status;
}

static void equal_schemas_print_alike(void **state) {
    (void)state;
    static const char *const edits[][2] = {
        {"", ""},
        {",'zero_points':null", ""},
        {"'numerator':-1,'denominator':2", "'denominator':6,'numerator':-3,'note':[]"},
        {COMPONENT("left", "values", "[2]", DENSE("f32")) "," COMPONENT("line", "values", "[8]", DENSE("f32")),
         COMPONENT("line", "values", "[8]", DENSE("f32")) "," COMPONENT("left", "values", "[2]", DENSE("f32"))}};
    char wanted[sizeof sample_schema], *got;
    use_double_quotes(memcpy(wanted, sample_schema, sizeof wanted));
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        ingot_schema *schema;
        assert_ok(parse_edited(edits[i][0], edits[i][1], &schema, &err));
        assert_ok(ingot_schema_to_json(schema, &got, &err));
        assert_string_equal(got, wanted);
        assert_int_equal(ingot_schema_tensor(schema, 1)->bytes, 256 + 32);
        assert_int_equal(ingot_schema_tensor(schema, 2)->bytes, 576);
        assert_string_equal(ingot_schema_component(schema, 0)->external_names[0], "file.blocks");
        ingot_free(got);
        ingot_schema_free(schema);
    }
}

static void each_broken_rule_is_named(void **state) {
    (void)state;
#define FAILS(old, new, status, words) \
    { old, new, words, INGOT_ERR_##status }
    static const struct {
        const char *old, *new, *words;
        ingot_status status;
    } cases[] = {
        FAILS("'f16'", "'F16'", BAD_JSON, "scale_type"),
        FAILS("'f32'", "'q4_0'", BAD_JSON, "element_type"),
        FAILS("'indexed'", "'Indexed'", BAD_JSON, "Indexed"),
        FAILS("'major':1", "'major':0", BAD_SCHEMA, "major"),
        FAILS("'id':'left'", "'id':'le ft'", BAD_SCHEMA, "le ft"),
        FAILS("'id':'left'", "'id':'line'", BAD_SCHEMA, "twice"),
        FAILS("'file.left'", "'file.line'", BAD_SCHEMA, "used twice"),
        FAILS("'file.left'", "' '", BAD_SCHEMA, "blank"),
        FAILS("'file.left'", "", BAD_SCHEMA, "no external name"),
        FAILS("ggml.q4_k", "ingot.linear", BAD_SCHEMA, "another encoding"),
        FAILS("'components':[", "'components':[" COMPONENT("spare", "metadata", "[1]", DENSE("u8")) ",", BAD_SCHEMA,
              "'spare' is required"),
        FAILS("'dimensions':[2]", "'dimensions':[0]", BAD_COMPONENT, "left"),
        FAILS("'bits_per_weight':4", "'bits_per_weight':9", BAD_ENCODING, "9"),
        FAILS("'denominator':2", "'denominator':0", BAD_ENCODING, "denominator"),
        FAILS("'i32'", "'f32'", BAD_ENCODING, "dense integers"),
        FAILS("'component_id':'left'", "'component_id':'lost'", BAD_TREE, "lost"),
        FAILS("'component_id':'table'", "'component_id':'left'", BAD_TREE, "bound twice"),
        FAILS("'role':'indices'", "'role':'permutation'", BAD_TREE, "bound as indices"),
        FAILS("'logical_element_type':'f32'", "'logical_element_type':'f16'", DTYPE_MISMATCH, "F32, not F16"),
        FAILS("'scale_type':'f16'", "'scale_type':'bf16'", DTYPE_MISMATCH, "scales"),
        FAILS("'zero_point_type':null", "'zero_point_type':'u8'", BAD_TREE, "needs zero_points"),
        FAILS("'logical_offsets':[2]", "'logical_offsets':[1]", OVERLAP, "[0] and [1]"),
        FAILS("'logical_offsets':[2]", "'logical_offsets':[3]", BAD_TREE, "inside"),
        FAILS("'extents':[2]", "'extents':[1]", BAD_TREE, "cover 2 of the 3"),
        FAILS("'expert_axis':0", "'expert_axis':1", BAD_TREE, "2 experts"),
        FAILS("'source_axis_extent':5", "'source_axis_extent':0", BAD_SHAPE, "[0]"),
        FAILS("[4,128]", "[4,160]", BAD_PADDING, "[4, 128]"),
        FAILS("'packed_dimensions':[256]", "'packed_dimensions':[255]", SHAPE_MISMATCH, "256 bytes"),
        FAILS("'group_axis':1", "'group_axis':2", BAD_TREE, "group_axis 2"),
        FAILS("'dimensions':[2,2]", "'dimensions':[4]", SHAPE_MISMATCH, "blocks"),
        FAILS("'logical_offset':2", "'logical_offset':3", BAD_TREE, "from 3"),
        FAILS("'reshape':[2,3]", "'reshape':[6]", BAD_TREE, "[6]"),
        FAILS("'reshape':[2,3]", "'reshape':[1,6]", BAD_TREE, "moves nothing"),
        FAILS("'stored_axis_order':[1,0]", "'stored_axis_order':[1,7]", BAD_TREE, "not a permutation"),
    };
    ingot_schema *schema;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(parse_edited(cases[i].old, cases[i].new, &schema, &err), cases[i].status, cases[i].words);
}

static ingot_status parse_with_tree(int wrappers, int leaves) {
    static const char leaf[] = "{'dense':{'component_id':'line'}}";
    ingot_bytes tree = {0};
    for (int i = 0; i < wrappers; i++) ingot_bytes_text(&tree, "{'expert_stack':{'expert_axis':0,'experts':[");
    for (int i = 0; i < leaves; i++) ingot_bytes_printf(&tree, "%s%s", i ? "," : "", leaf);
    for (int i = 0; i < wrappers; i++) ingot_bytes_text(&tree, "]}}");
    ingot_schema *schema;
    const ingot_status status = parse_edited(leaf, (char *)tree.data, &schema, NULL);
    ingot_bytes_free(&tree);
    return status;
}

/* These trees break other rules too, which shows that the limits come first. */
static void limits_are_exact_and_come_first(void **state) {
    (void)state;
    assert_int_equal(parse_with_tree(14, 1), INGOT_ERR_BAD_TREE);
    assert_int_equal(parse_with_tree(15, 1), INGOT_ERR_LIMIT_EXCEEDED);
    assert_int_equal(parse_with_tree(1, 2047), INGOT_ERR_BAD_TREE);
    assert_int_equal(parse_with_tree(2, 2047), INGOT_ERR_LIMIT_EXCEEDED);
    assert_int_equal(parse_with_tree(100000, 1), INGOT_ERR_BAD_JSON);
}

static void opening_checks_buffers_and_reading_checks_indices(void **state) {
    (void)state;
    static const float ramp[] = {0, 1, 2, 3, 4, 5, 6, 7};
    ingot_schema *schema;
    ingot_tensor *tensor;
    assert_ok(parse_edited("ggml.q4_k", "other.q4_k", &schema, &err));
    ingot_buffer *buffers[SAMPLE_COMPONENTS] = {NULL,
                                                buffer_of(ramp, 4, true),
                                                buffer_of(ramp, 8, true),
                                                buffer_of(ramp, 32, true),
                                                buffer_of((int32_t[]){4, 0, -1}, 12, true),
                                                buffer_of(ramp + 6, 4, true),
                                                NULL,
                                                buffer_of(ramp, 20, true)};
    assert_fails(ingot_schema_open_tensor(schema, "absent", buffers, &tensor, &err), INGOT_ERR_NOT_FOUND, "absent");
    assert_fails(ingot_schema_open_tensor(schema, "k", buffers, &tensor, &err), INGOT_ERR_UNSUPPORTED, "other.q4_k");
    assert_fails(ingot_schema_open_tensor(schema, "grouped", buffers, &tensor, &err), INGOT_ERR_STORAGE_TOO_SMALL,
                 "256 bytes, not 4");
    assert_ok(ingot_schema_open_tensor(schema, "permuted", buffers, &tensor, &err));
    assert_reads_as(&(uint64_t){1}, tensor, (float[]){0, 1, 2, 4, 6, 3, 5, 7});
    ingot_tensor_release(tensor);
    assert_ok(ingot_schema_open_tensor(schema, "experts", buffers, &tensor, &err));
    ingot_schema_free(schema);
    for (size_t i = 0; i < SAMPLE_COMPONENTS; i++) ingot_buffer_release(buffers[i]);
    float got[6];
    assert_ok(ingot_tensor_read(tensor, 0, 5, INGOT_DTYPE_F32, got, &err));
    assert_memory_equal(got, ((float[]){0, 1, -3, 4, 0}), 20);
    assert_fails(ingot_tensor_read(tensor, 0, 6, INGOT_DTYPE_F32, got, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                 "index -1");
    ingot_tensor_release(tensor);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_schemas_print_alike),
        cmocka_unit_test(each_broken_rule_is_named),
        cmocka_unit_test(limits_are_exact_and_come_first),
        cmocka_unit_test(opening_checks_buffers_and_reading_checks_indices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
