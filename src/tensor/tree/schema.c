/* Schemas: the rules for their components and lists, and their public face. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/name_index.h"
#include "dtype/dtype.h"
#include "layout/geometry.h"
#include "tensor/tree/tree.h"

#define fail_schema(err, ...) ingot_fail(err, INGOT_ERR_BAD_SCHEMA, __VA_ARGS__)
#define fail_encoding(err, ...) ingot_fail(err, INGOT_ERR_BAD_ENCODING, __VA_ARGS__)

static ingot_status check_id(const char *what, const char *id, ingot_error *err) {
    enum { LONGEST_ID = 160 };
    const size_t length = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:/");
    if (length > 0 && length <= LONGEST_ID && id[length] == '\0') return INGOT_OK;
    return fail_schema(err, "%s '%.200s' must be 1 to %d ASCII letters, digits or ._-:/", what, id, LONGEST_ID);
}

static bool holds_integers(ingot_dtype dtype) {
    return ingot_dtype_is_integer(dtype) && dtype != INGOT_DTYPE_BOOL && dtype != INGOT_DTYPE_BITSET;
}

static ingot_status reduce(const char *what, ingot_ratio *ratio, ingot_error *err) {
    if (ratio->denominator == 0) return fail_encoding(err, "the %s has a denominator of 0", what);
    const bool negative = ratio->numerator < 0;
    uint64_t magnitude = negative ? -(uint64_t)ratio->numerator : (uint64_t)ratio->numerator;
    const uint64_t divisor = ingot_greatest_common_divisor(magnitude, ratio->denominator);
    magnitude /= divisor;
    *ratio = (ingot_ratio){(int64_t)(negative ? -magnitude : magnitude), ratio->denominator / divisor};
    return INGOT_OK;
}

static ingot_status check_quantized_encoding(const ingot_component_encoding *encoding, ingot_error *err) {
    if (encoding->bits_per_weight < 1 || encoding->bits_per_weight > 8) {
        return fail_encoding(err, "bits_per_weight is %" PRIu64 ", not 1 to 8", encoding->bits_per_weight);
    }
    if (encoding->group_size == 0) return fail_encoding(err, "group_size is 0");
    if (!ingot_dtype_is_float(encoding->scale_type)) {
        return fail_encoding(err, "scale_type is %s, not a float", ingot_dtype_name(encoding->scale_type));
    }
    if (encoding->zero_point_type && !holds_integers(*encoding->zero_point_type)) {
        return fail_encoding(err, "zero_point_type is %s, not an integer",
                             ingot_dtype_name(*encoding->zero_point_type));
    }
    return INGOT_OK;
}

static ingot_status check_encoding(ingot_component_encoding *encoding, ingot_error *err) {
    if (encoding->format_id) INGOT_TRY(check_id("format_id", encoding->format_id, err));
    switch (encoding->kind) {
    case INGOT_STORED_DENSE_AFFINE:
        if (!ingot_dtype_is_float(encoding->element_type)) {
            return fail_encoding(err, "dense_affine takes a float, not %s", ingot_dtype_name(encoding->element_type));
        }
        INGOT_TRY(reduce("scale", &encoding->scale, err));
        return reduce("bias", &encoding->bias, err);
    case INGOT_STORED_QUANTIZED: return check_quantized_encoding(encoding, err);
    case INGOT_STORED_BLOCKS:
        if (encoding->logical_values_per_block > 0 && encoding->bytes_per_block > 0) return INGOT_OK;
        return fail_encoding(err, "a block of %" PRIu64 " values in %" PRIu64 " bytes is empty",
                             encoding->logical_values_per_block, encoding->bytes_per_block);
    default: return INGOT_OK;
    }
}

/* What the component's role needs and its encoding is not, or NULL. */
static const char *unmet_need(const ingot_component *component) {
    const ingot_component_encoding *encoding = &component->encoding;
    const bool dense = encoding->kind == INGOT_STORED_DENSE;
    switch (component->role) {
    case INGOT_ROLE_VALUES: return NULL;
    case INGOT_ROLE_PACKED_VALUES: return encoding->format_id ? NULL : "quantized or block_quantized";
    case INGOT_ROLE_SCALES: return dense && ingot_dtype_is_float(encoding->element_type) ? NULL : "dense floats";
    case INGOT_ROLE_ZERO_POINTS:
    case INGOT_ROLE_INDICES:
    case INGOT_ROLE_PERMUTATION: return dense && holds_integers(encoding->element_type) ? NULL : "dense integers";
    default: return encoding->kind == INGOT_STORED_DENSE_AFFINE ? "other than dense_affine" : NULL;
    }
}

static ingot_status measure(ingot_component *component, ingot_error *err) {
    const ingot_component_encoding *encoding = &component->encoding;
    uint64_t units;
    INGOT_TRY(ingot_dimensions_check(component->dimensions, &units, err));
    component->entry =
        (ingot_schema_entry){.id = component->id,
                             .dimensions = component->dimensions.items,
                             .rank = component->dimensions.count,
                             .required = component->required,
                             .element_type = encoding->format_id ? INGOT_DTYPE_U8 : encoding->element_type,
                             .external_names = component->external_names.items,
                             .external_name_count = component->external_names.count};
    if (encoding->kind != INGOT_STORED_BLOCKS)
        return ingot_dtype_storage_bytes(component->entry.element_type, units, &component->entry.bytes, err);
    if (ingot_checked_mul(units, encoding->bytes_per_block, &component->entry.bytes)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_OVERFLOW, "the size of %" PRIu64 " blocks overflows 64 bits", units);
}

static ingot_status check_names(const ingot_component *component, ingot_name_index *seen, ingot_error *err) {
    if (component->external_names.count == 0) return fail_schema(err, "it has no external name");
    if (!ingot_name_index_reserve(seen, seen->count + component->external_names.count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < component->external_names.count; i++) {
        const char *name = component->external_names.items[i];
        const size_t length = strlen(name), number = seen->count;
        if (strspn(name, " \t\n\v\f\r") == length) return fail_schema(err, "external name %zu is blank", i);
        if (ingot_name_index_add(seen, name, length, number) != number) {
            return fail_schema(err, "external name '%.200s' is used twice", name);
        }
    }
    return INGOT_OK;
}

static bool same_format(const ingot_component_encoding *a, const ingot_component_encoding *b) {
    const bool same_zero_points = a->zero_point_type && b->zero_point_type ? *a->zero_point_type == *b->zero_point_type
                                                                           : a->zero_point_type == b->zero_point_type;
    return a->kind == b->kind && a->bits_per_weight == b->bits_per_weight && a->group_size == b->group_size &&
           a->packing == b->packing && a->scale_type == b->scale_type && same_zero_points &&
           a->logical_values_per_block == b->logical_values_per_block && a->bytes_per_block == b->bytes_per_block;
}

static ingot_status check_format(const ingot_schema *schema, size_t index, ingot_name_index *seen, ingot_error *err) {
    const ingot_component_encoding *encoding = &schema->components.items[index].encoding;
    if (!encoding->format_id) return INGOT_OK;
    if (!ingot_name_index_reserve(seen, seen->count + 1)) return ingot_fail_memory(err);
    const ingot_component *first =
        &schema->components.items[ingot_name_index_add(seen, encoding->format_id, strlen(encoding->format_id), index)];
    if (same_format(encoding, &first->encoding)) return INGOT_OK;
    return fail_schema(err, "format_id '%s' has another encoding in component '%s'", encoding->format_id, first->id);
}

static ingot_status check_component(ingot_component *component, ingot_error *err) {
    INGOT_TRY(check_encoding(&component->encoding, err));
    const char *need = unmet_need(component);
    if (need) return fail_encoding(err, "role %s must be %s", ingot_component_role_name(component->role), need);
    return measure(component, err);
}

static ingot_status check_components(ingot_schema *schema, ingot_error *err) {
    ingot_name_index names = {0}, formats = {0};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; i < schema->components.count && status == INGOT_OK; i++) {
        ingot_component *component = &schema->components.items[i];
        status = check_component(component, err);
        if (status == INGOT_OK) status = check_names(component, &names, err);
        if (status == INGOT_OK) status = check_format(schema, i, &formats, err);
        status = ingot_in("component", component->id, status, err);
    }
    ingot_name_index_free(&names);
    ingot_name_index_free(&formats);
    return status;
}

/* Components and weights both start with their id. */
static const char *id_of(const void *item) { return *(const char *const *)item; }
static int compare_ids(const void *a, const void *b) { return strcmp(id_of(a), id_of(b)); }

static ingot_status sort_by_id(const char *what, void *items, size_t count, size_t size, ingot_error *err) {
    if (count == 0) return fail_schema(err, "a schema needs at least one %s", what);
    qsort(items, count, size, compare_ids);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *item = (const uint8_t *)items + i * size;
        INGOT_TRY(check_id(what, id_of(item), err));
        if (i > 0 && compare_ids(item - size, item) == 0)
            return fail_schema(err, "%s '%s' is listed twice", what, id_of(item));
    }
    return INGOT_OK;
}

ingot_component *ingot_schema_find_component(const ingot_schema *schema, const char *id) {
    return bsearch(&id, schema->components.items, schema->components.count, sizeof(ingot_component), compare_ids);
}

const ingot_weight *ingot_schema_find_weight(const ingot_schema *schema, const char *id) {
    return bsearch(&id, schema->tensors.items, schema->tensors.count, sizeof(ingot_weight), compare_ids);
}

/* It also puts the schema in canonical order. */
static ingot_status validate_schema(ingot_schema *schema, ingot_error *err) {
    ingot_weight *weights = schema->tensors.items;
    ingot_component *components = schema->components.items;
    for (size_t i = 0; i < schema->tensors.count; i++) {
        INGOT_TRY(ingot_in_tensor(weights[i].id, ingot_tree_check_limits(&weights[i].physical_layout, err), err));
    }
    INGOT_TRY(check_id("format_id", schema->format_id, err));
    INGOT_TRY(check_id("layout_id", schema->layout_id, err));
    if (schema->version.major == 0) return fail_schema(err, "the major version must be above 0");
    INGOT_TRY(sort_by_id("component", components, schema->components.count, sizeof *components, err));
    INGOT_TRY(sort_by_id("tensor", weights, schema->tensors.count, sizeof *weights, err));
    INGOT_TRY(check_components(schema, err));
    for (size_t i = 0; i < schema->tensors.count; i++) {
        INGOT_TRY(ingot_in_tensor(weights[i].id, ingot_tree_validate(schema, &weights[i], err), err));
    }
    for (size_t i = 0; i < schema->components.count; i++) {
        if (components[i].required && !components[i].is_bound) {
            return fail_schema(err, "component '%s' is required, but no tensor binds it", components[i].id);
        }
    }
    return INGOT_OK;
}

ingot_status ingot_schema_from_json(const char *text, size_t length, ingot_schema **out, ingot_error *err) {
    INGOT_REQUIRE(text && out, err);
    *out = calloc(1, sizeof **out);
    if (!*out) return ingot_fail_memory(err);
    ingot_status status = ingot_wire_parse(&ingot_wire_schema, text, length, &(*out)->arena, *out, err);
    if (status == INGOT_OK) status = validate_schema(*out, err);
    if (status != INGOT_OK) {
        ingot_schema_free(*out);
        *out = NULL;
    }
    return status;
}

ingot_status ingot_schema_to_json(const ingot_schema *schema, char **out, ingot_error *err) {
    INGOT_REQUIRE(schema && out, err);
    return ingot_wire_print(&ingot_wire_schema, schema, out, err);
}

void ingot_schema_free(ingot_schema *schema) {
    if (!schema) return;
    ingot_arena_free(&schema->arena);
    free(schema);
}

size_t ingot_schema_component_count(const ingot_schema *schema) { return schema->components.count; }
size_t ingot_schema_tensor_count(const ingot_schema *schema) { return schema->tensors.count; }

const ingot_schema_entry *ingot_schema_component(const ingot_schema *schema, size_t index) {
    return index < schema->components.count ? &schema->components.items[index].entry : NULL;
}

const ingot_schema_entry *ingot_schema_tensor(const ingot_schema *schema, size_t index) {
    return index < schema->tensors.count ? &schema->tensors.items[index].entry : NULL;
}
