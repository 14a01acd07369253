/* Random trees of every kind of node. Each maker writes a node's JSON and returns its values, worked out by index. */
#include "base/json_writer.h"
#include "tensor/sample_schema.h"

enum { MOST_COMPONENTS = 2048 };

typedef struct {
    size_t rank;
    uint64_t at[MOST_AXES];
} axes;

typedef struct {
    uint64_t seed;
    ingot_bytes components, tree;
    size_t count;
    ingot_buffer *buffers[MOST_COMPONENTS];
} maker;

#define SAY(...) ingot_bytes_printf(&make->tree, __VA_ARGS__)
#define EACH_INDEX(i, index, shape)                                                                                    \
    for (uint64_t i = 0, index[MOST_AXES]; i < size_of(shape) && (index_at(i, (shape).at, (shape).rank, index), true); \
         i++)

static float *make_node(maker *make, axes shape, int depth);

static uint64_t pick(maker *make, uint64_t limit) { return below(&make->seed, limit); }
static uint64_t size_of(axes shape) { return product_of(shape.at, shape.rank); }
static uint64_t place(const uint64_t *index, axes shape) { return position_of(index, shape.at, shape.rank); }
static float *values_for(axes shape) { return calloc(size_of(shape), sizeof(float)); }

static axes with(axes shape, size_t axis, uint64_t extent) {
    shape.at[axis] = extent;
    return shape;
}

static void say_list(maker *make, const char *key, axes list) {
    SAY("'%s':", key);
    ingot_json_write_u64s(&make->tree, list.at, list.rank);
}

/* Stores row-major units in a random layout as a new component, and writes its binding. */
static void bind(maker *make, const char *key, const char *role, const char *encoding, axes shape, const void *units,
                 size_t bits) {
    const model_layout model = random_layout(&make->seed, shape.at, shape.rank);
    uint8_t *stored = model_store(&model, shape.at, units, bits);
    const size_t id = make->count++;
    make->buffers[id] = buffer_of(stored, model_bytes(&model, bits), pick(make, 2));
    ingot_bytes_printf(
        &make->components,
        "%s{'id':'c%04zu','role':'%s','external_names':['%zu'],'encoding':%s,'required':true,'dimensions':",
        id ? "," : "", id, role, id, encoding);
    const bool contiguous = ingot_layout_kind_of(model.layout) == INGOT_LAYOUT_CONTIGUOUS;
    ingot_json_write_u64s(&make->components, contiguous ? model.padded : &model.span, contiguous ? shape.rank : 1);
    ingot_bytes_text(&make->components, "}");
    char *layout;
    assert_ok(ingot_layout_to_json(model.layout, &layout, &err));
    SAY("'%s':{'component_id':'c%04zu','storage':%s}", key, id, layout);
    ingot_free(layout);
    ingot_layout_free(model.layout);
    free(stored);
}

static float *bind_floats(maker *make, const char *key, const char *role, const char *encoding, axes shape) {
    float *values = values_for(shape);
    for (uint64_t i = 0; i < size_of(shape); i++) values[i] = (float)pick(make, 4000) / 8 - 250;
    bind(make, key, role, encoding, shape, values, 32);
    return values;
}

static int32_t *bind_indices(maker *make, const char *key, const char *role, size_t axis, uint64_t count,
                             uint64_t limit) {
    int32_t *indices = malloc(count * sizeof *indices);
    for (uint64_t i = 0; i < count; i++) indices[i] = (int32_t)(pick(make, 3) ? pick(make, limit) : i % limit);
    SAY("'%s':{'axis':%zu,", key, axis);
    bind(make, "component", role, DENSE("i32"), (axes){1, {count}}, indices, 32);
    SAY("},");
    return indices;
}

static float *make_stored(maker *make, axes shape) {
    static const char affine[] = "{'dense_affine':{'element_type':'f32','scale':{'numerator':3,'denominator':4},'bias':"
                                 "{'numerator':-2,'denominator':1}}}";
    const bool scaled = pick(make, 3) == 0;
    SAY("{'stored':{");
    float *values = bind_floats(make, "component", "values", scaled ? affine : DENSE("f32"), shape);
    for (uint64_t i = 0; i < size_of(shape) && scaled; i++) values[i] = values[i] * 0.75F - 2;
    return values;
}

/* Returns the shape of the groups. */
static axes say_grouping(maker *make, const char *prefix, axes shape, size_t axis, uint64_t size) {
    const uint64_t groups = (shape.at[axis] + size - 1) / size;
    SAY("'%s_axis':%zu,'%s_padding':%s", prefix, axis, prefix, shape.at[axis] % size ? "{'zero_fill':{" : "'exact',");
    if (shape.at[axis] % size) {
        say_list(make, "padded_dimensions", with(shape, axis, groups * size));
        SAY("}},");
    }
    return with(shape, axis, groups);
}

static float *make_blocks(maker *make, axes shape) {
    const size_t axis = pick(make, 2) ? shape.rank - 1 : pick(make, shape.rank);
    SAY("{'block_quantized':{");
    const axes grid = say_grouping(make, "block", shape, axis, 32);
    uint8_t *blocks = random_bytes(&make->seed, size_of(grid) * 34);
    for (uint64_t i = 0; i < size_of(grid); i++) memcpy(blocks + i * 34, (uint8_t[]){0, 0x38}, 2); /* A scale of 0.5. */
    bind(make, "blocks", "packed_values",
         "{'block_quantized':{'format_id':'Q8_0','logical_values_per_block':32,'bytes_per_block':34}}", grid, blocks,
         8 * 34);
    float *values = values_for(shape);
    EACH_INDEX(i, index, shape) {
        const uint64_t within = index[axis] % 32;
        index[axis] /= 32;
        values[i] = 0.5F * (float)(int8_t)blocks[place(index, grid) * 34 + 2 + within];
    }
    free(blocks);
    return values;
}

static float *make_quantized(maker *make, axes shape) {
    const size_t axis = pick(make, shape.rank), bits = 1 + pick(make, 8), size = 1 + pick(make, 9);
    const bool has_zeros = pick(make, 2);
    SAY("{'quantized':{");
    const axes grid = say_grouping(make, "group", shape, axis, size), padded = with(shape, axis, grid.at[axis] * size);
    const axes packed = {1, {(size_of(padded) * bits + 7) / 8}};
    int32_t *groups =
        pick(make, 3) ? NULL : bind_indices(make, "axis_indices", "indices", axis, shape.at[axis], grid.at[axis]);
    int32_t *order =
        pick(make, 3) ? NULL : bind_indices(make, "permutation", "permutation", axis, shape.at[axis], shape.at[axis]);
    char encoding[256];
    snprintf(encoding, sizeof encoding,
             "{'quantized':{'format_id':'ingot.linear:%zu','bits_per_weight':%zu,'group_size':%zu,'packing':'linear','"
             "scale_type':'f32','zero_point_type':%s}}",
             make->count, bits, size, has_zeros ? "'u8'" : "null");
    uint8_t *codes = random_bytes(&make->seed, packed.at[0]), *zeros = random_bytes(&make->seed, size_of(grid));
    bind(make, "packed_values", "packed_values", encoding, packed, codes, 8);
    SAY(",");
    float *scales = bind_floats(make, "scales", "scales", DENSE("f32"), grid), *book = NULL,
          *values = values_for(shape);
    if (has_zeros) SAY(","), bind(make, "zero_points", "zero_points", DENSE("u8"), grid, zeros, 8);
    if (pick(make, 3) == 0)
        SAY(","), book = bind_floats(make, "codebook", "codebook", DENSE("f32"), (axes){1, {1U << bits}});
    SAY(",");
    say_list(make, "packed_dimensions", packed);
    EACH_INDEX(i, index, shape) {
        const uint64_t coordinate = index[axis];
        uint8_t code = 0;
        if (order) index[axis] = (uint64_t)order[coordinate];
        copy_unit(codes, place(index, padded), &code, 0, bits);
        index[axis] = groups ? (uint64_t)groups[coordinate] : index[axis] / size;
        const int zero = has_zeros ? zeros[place(index, grid)] : book ? 0 : 1 << (bits - 1);
        values[i] = scales[place(index, grid)] * ((book ? book[code] : (float)code) - (float)zero);
    }
    void *parts[] = {groups, order, codes, zeros, scales, book};
    for (size_t i = 0; i < COUNT_OF(parts); i++) free(parts[i]);
    return values;
}

/* Makes a child, and puts its values in the box of `extents` that starts at `first` on `axis`. */
static void fill_box(maker *make, axes child, int depth, float *values, axes shape, axes extents, size_t axis,
                     uint64_t first) {
    float *part = make_node(make, child, depth - 1);
    EACH_INDEX(i, index, extents) {
        index[axis] += first;
        values[place(index, shape)] = part[i];
    }
    free(part);
}

static float *make_composite(maker *make, axes shape, size_t axis, int depth) {
    const uint64_t cut = 1 + pick(make, shape.at[axis] - 1);
    float *values = values_for(shape);
    SAY("{'composite':{'parts':[");
    for (int later = 1; later >= 0; later--) {
        const axes extents = with(shape, axis, later ? shape.at[axis] - cut : cut);
        SAY("{");
        say_list(make, "extents", extents);
        SAY(",");
        say_list(make, "logical_offsets", with((axes){.rank = shape.rank}, axis, later ? cut : 0));
        SAY(",'layout':");
        fill_box(make, extents, depth, values, shape, extents, axis, later ? cut : 0);
        SAY(later ? "}," : "}]");
    }
    return values;
}

static float *make_stack(maker *make, axes shape, size_t axis, int depth) {
    axes slice = {.rank = shape.rank - 1};
    for (size_t k = 0; k < slice.rank; k++) slice.at[k] = shape.at[k + (k >= axis)];
    float *values = values_for(shape);
    SAY("{'expert_stack':{'expert_axis':%zu,'experts':[", axis);
    for (uint64_t i = 0; i < shape.at[axis]; i++) {
        fill_box(make, slice, depth, values, shape, with(shape, axis, 1), axis, i);
        SAY(i + 1 < shape.at[axis] ? "," : "]");
    }
    return values;
}

/* Frees `map`, which gives the child's coordinate for each of the node's. */
static float *make_mapped(maker *make, axes shape, size_t axis, uint64_t child_extent, int32_t *map, int depth) {
    const axes child_shape = with(shape, axis, child_extent);
    SAY("'values':");
    float *child = make_node(make, child_shape, depth - 1), *values = values_for(shape);
    EACH_INDEX(i, index, shape) {
        index[axis] = (uint64_t)map[index[axis]];
        values[i] = child[place(index, child_shape)];
    }
    free(child);
    free(map);
    return values;
}

/* The digits (a, b, c) are stored as (c, a, b), which is not its own inverse. */
static float *make_permutation(maker *make, axes shape, size_t axis, int depth) {
    const int length = (int)shape.at[axis], middle = length / 4, first = (int)pick(make, (uint64_t)length % 4 + 1);
    SAY("{'axis_reshape_permutation':{'axis':%zu,'logical_offset':%d,'extent':%d,'reshape':[2,%d,2],'stored_axis_order'"
        ":[2,0,1],",
        axis, first, 4 * middle, middle);
    int32_t *map = malloc(shape.at[axis] * sizeof *map);
    for (int c = 0; c < length; c++)
        map[c] = c < first || c >= first + 4 * middle ? c : first + (c - first) % 2 * 2 * middle + (c - first) / 2;
    return make_mapped(make, shape, axis, shape.at[axis], map, depth);
}

static float *make_indexed(maker *make, axes shape, size_t axis, int depth) {
    const size_t extent = 1 + pick(make, shape.at[axis] + 5);
    SAY("{'indexed':{'source_axis_extent':%zu,", extent);
    return make_mapped(make, shape, axis, extent,
                       bind_indices(make, "indices", "indices", axis, shape.at[axis], extent), depth);
}

static float *make_node(maker *make, axes shape, int depth) {
    const size_t axis = pick(make, shape.rank), extent = shape.at[axis],
                 kind = depth > 0 ? 3 + pick(make, 4) : pick(make, 3);
    float *values = kind == 0                                    ? make_stored(make, shape)
                    : kind == 1                                  ? make_blocks(make, shape)
                    : kind == 2                                  ? make_quantized(make, shape)
                    : kind == 3 && extent > 1                    ? make_composite(make, shape, axis, depth)
                    : kind == 4 && shape.rank > 1 && extent <= 6 ? make_stack(make, shape, axis, depth)
                    : kind == 5 && extent >= 4                   ? make_permutation(make, shape, axis, depth)
                                                                 : make_indexed(make, shape, axis, depth);
    SAY("}}");
    return values;
}

static void check_random_tree(maker *make, axes shape, int depth) {
    say_list(make, "dimensions", shape);
    SAY(",'physical_layout':");
    float *values = make_node(make, shape, depth);
    ingot_bytes text = {0};
    ingot_bytes_printf(&text,
                       "{'format_id':'f','layout_id':'l','version':{'major':1,'minor':0},'components':[%s],'tensors':[{"
                       "'id':'w','logical_element_type':'f32','required':true,%s}]}",
                       (char *)make->components.data, (char *)make->tree.data);
    use_double_quotes((char *)text.data);
    ingot_schema *parsed, *reparsed;
    char *printed;
    ingot_tensor *tensor;
    assert_ok(ingot_schema_from_json((char *)text.data, text.size, &parsed, &err));
    assert_ok(ingot_schema_to_json(parsed, &printed, &err));
    assert_ok(ingot_schema_from_json(printed, strlen(printed), &reparsed, &err));
    assert_ok(ingot_schema_open_tensor(reparsed, "w", make->buffers, &tensor, &err));
    ingot_schema_free(parsed);
    ingot_schema_free(reparsed);
    assert_reads_as(&make->seed, tensor, values);
    ingot_tensor_release(tensor);
    while (make->count > 0) ingot_buffer_release(make->buffers[--make->count]);
    ingot_bytes_free(&make->components);
    ingot_bytes_free(&make->tree);
    ingot_bytes_free(&text);
    ingot_free(printed);
    free(values);
}

static void random_trees_match_the_reference(void **state) {
    (void)state;
    static maker make = {.seed = 6};
    for (int round = 0; round < 800; round++) {
        axes shape = {.rank = 1 + pick(&make, 3)};
        for (size_t k = 0; k < shape.rank; k++) shape.at[k] = 1 + pick(&make, 9);
        if (round % 3 == 0) shape.at[shape.rank - 1] = 32 * (1 + pick(&make, 2));
        check_random_tree(&make, shape, round % 4);
    }
    for (int round = 0; round < 4; round++)
        check_random_tree(&make, round ? (axes){2, {600, 2048}} : (axes){1, {70000}}, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_trees_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
