/* The rules of each kind of node. Checking a tree also records every node's shape and every binding's component. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "layout/geometry.h"
#include "tensor/tree/tree.h"

#define fail_tree(err, ...) ingot_fail(err, INGOT_ERR_BAD_TREE, __VA_ARGS__)
#define TEXT_OF(list) ingot_format_shape((list).items, (list).count).text

/* NULL after the last. */
static const ingot_node *child_of(const ingot_node *node, size_t i) {
    switch (node->kind) {
    case INGOT_NODE_COMPOSITE: return i < node->composite.parts.count ? node->composite.parts.items[i].layout : NULL;
    case INGOT_NODE_STACK: return i < node->expert_stack.experts.count ? &node->expert_stack.experts.items[i] : NULL;
    case INGOT_NODE_PERMUTATION: return i == 0 ? node->axis_reshape_permutation.values : NULL;
    case INGOT_NODE_INDEXED: return i == 0 ? node->indexed.values : NULL;
    default: return NULL;
    }
}

static size_t binding_count(const ingot_node *node) {
    const ingot_quantized_node *quantized = &node->quantized;
    switch (node->kind) {
    case INGOT_NODE_COMPOSITE:
    case INGOT_NODE_PERMUTATION:
    case INGOT_NODE_STACK: return 0;
    case INGOT_NODE_QUANTIZED:
        return (size_t)2 + !!quantized->zero_points + !!quantized->axis_indices + !!quantized->permutation +
               !!quantized->codebook;
    default: return 1;
    }
}

static ingot_status check_limits(const ingot_node *node, unsigned depth, size_t *size, ingot_error *err) {
    if (depth > INGOT_MAX_TREE_DEPTH)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its tree is more than %d deep", INGOT_MAX_TREE_DEPTH);
    *size += 1 + binding_count(node);
    if (*size > INGOT_MAX_TREE_SIZE) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its tree has more than %d nodes and bindings",
                          INGOT_MAX_TREE_SIZE);
    }
    for (size_t i = 0; child_of(node, i); i++) INGOT_TRY(check_limits(child_of(node, i), depth + 1, size, err));
    return INGOT_OK;
}

ingot_status ingot_tree_check_limits(const ingot_node *root, ingot_error *err) {
    return check_limits(root, 1, &(size_t){0}, err);
}

typedef struct {
    ingot_schema *schema;
    ingot_weight *weight;
    ingot_error *err;
} checker;

static ingot_status check_node(const checker *job, ingot_node *node, ingot_numbers shape);

/* A copy that lasts as long as the schema. */
static ingot_status keep(const checker *job, const uint64_t *items, size_t count, ingot_numbers *out) {
    uint64_t *copy = ingot_arena_allocate(&job->schema->arena, count, sizeof *copy);
    if (!copy) return ingot_fail_memory(job->err);
    *out = (ingot_numbers){memcpy(copy, items, count * sizeof *copy), count};
    return INGOT_OK;
}

static ingot_status with_extent(const checker *job, ingot_numbers shape, uint64_t axis, uint64_t extent,
                                ingot_numbers *out) {
    INGOT_TRY(keep(job, shape.items, shape.count, out));
    out->items[axis] = extent;
    return INGOT_OK;
}

static ingot_status check_axis(const checker *job, const char *name, uint64_t axis, ingot_numbers shape) {
    if (axis < shape.count) return INGOT_OK;
    return fail_tree(job->err, "%s %" PRIu64 " is not an axis of shape %s", name, axis, TEXT_OF(shape));
}

/* The first half of binding, after which the component's encoding can say what to bind it over. */
static ingot_status claim(const checker *job, ingot_binding *binding, ingot_component_role role) {
    ingot_component *component = ingot_schema_find_component(job->schema, binding->component_id);
    if (!component) return fail_tree(job->err, "there is no component '%.200s'", binding->component_id);
    if (component->role != role) {
        return fail_tree(job->err, "component '%s' has role %s, but is bound as %s", component->id,
                         ingot_component_role_name(component->role), ingot_component_role_name(role));
    }
    if (component->is_bound) return fail_tree(job->err, "component '%s' is bound twice", component->id);
    component->is_bound = true;
    binding->component = component;
    if (ingot_checked_add(job->weight->entry.bytes, component->entry.bytes, &job->weight->entry.bytes)) return INGOT_OK;
    return ingot_fail(job->err, INGOT_ERR_OVERFLOW, "its physical size overflows 64 bits");
}

static ingot_status fit(const checker *job, ingot_binding *binding, ingot_numbers shape) {
    binding->shape = shape;
    const ingot_numbers dimensions = binding->component->dimensions;
    const ingot_status status = ingot_layout_validate(&binding->storage, shape.items, shape.count, dimensions.items,
                                                      dimensions.count, job->err);
    return ingot_in("component", binding->component_id, status, job->err);
}

static ingot_status bind(const checker *job, ingot_binding *binding, ingot_component_role role, ingot_numbers shape) {
    INGOT_TRY(claim(job, binding, role));
    return fit(job, binding, shape);
}

static ingot_status bind_as_type(const checker *job, ingot_binding *binding, ingot_component_role role,
                                 ingot_numbers shape, ingot_dtype dtype) {
    INGOT_TRY(bind(job, binding, role, shape));
    const ingot_component_encoding *encoding = &binding->component->encoding;
    if (!encoding->format_id && encoding->element_type == dtype) return INGOT_OK;
    return ingot_fail(job->err, INGOT_ERR_DTYPE_MISMATCH, "component '%s' is %s, not %s", binding->component_id,
                      encoding->format_id ? "quantized" : ingot_dtype_name(encoding->element_type),
                      ingot_dtype_name(dtype));
}

static ingot_status bind_along(const checker *job, ingot_axis_binding *binding, ingot_component_role role,
                               ingot_numbers shape) {
    INGOT_TRY(check_axis(job, "axis", binding->axis, shape));
    return bind(job, &binding->component, role, (ingot_numbers){&shape.items[binding->axis], 1});
}

/* Gives the shape of the groups: the padded shape, with `axis` divided by `size`. */
static ingot_status group(const checker *job, ingot_numbers shape, uint64_t axis, uint64_t size,
                          const ingot_padding *padding, ingot_numbers *out) {
    uint64_t extent, elements;
    INGOT_TRY(ingot_round_to_tiles(&shape.items[axis], &size, 1, &extent, job->err));
    INGOT_TRY(with_extent(job, shape, axis, extent, out));
    if (!ingot_checked_product(out->items, out->count, &elements)) {
        return ingot_fail(job->err, INGOT_ERR_OVERFLOW, "the padded shape %s overflows 64 bits", TEXT_OF(*out));
    }
    const ingot_numbers given = padding->padded_dimensions;
    const bool is_exact = padding->kind == INGOT_PADDING_EXACT;
    if (extent == shape.items[axis] ? !is_exact : !ingot_same_shape(given.items, given.count, out->items, out->count)) {
        return ingot_fail(
            job->err, INGOT_ERR_BAD_PADDING, "groups of %" PRIu64 " on axis %" PRIu64 " of shape %s need %s %s", size,
            axis, TEXT_OF(shape), extent == shape.items[axis] ? "exact padding, which leaves" : "zero_fill padding to",
            TEXT_OF(*out));
    }
    out->items[axis] /= size;
    return INGOT_OK;
}

static ingot_status claim_packed(const checker *job, ingot_binding *binding, bool as_blocks) {
    const char *name = as_blocks ? "block_quantized" : "quantized";
    if (!ingot_dtype_is_float(job->weight->logical_element_type)) {
        return ingot_fail(job->err, INGOT_ERR_DTYPE_MISMATCH, "a %s node gives floats, not %s", name,
                          ingot_dtype_name(job->weight->logical_element_type));
    }
    INGOT_TRY(claim(job, binding, INGOT_ROLE_PACKED_VALUES));
    if ((binding->component->encoding.kind == INGOT_STORED_BLOCKS) == as_blocks) return INGOT_OK;
    return fail_tree(job->err, "component '%s' does not have the %s encoding", binding->component_id, name);
}

static ingot_status check_blocks(const checker *job, ingot_blocks_node *node, ingot_numbers shape) {
    INGOT_TRY(check_axis(job, "block_axis", node->block_axis, shape));
    INGOT_TRY(claim_packed(job, &node->blocks, true));
    ingot_numbers blocks;
    INGOT_TRY(group(job, shape, node->block_axis, node->blocks.component->encoding.logical_values_per_block,
                    &node->block_padding, &blocks));
    return fit(job, &node->blocks, blocks);
}

static ingot_status check_codes(const checker *job, ingot_quantized_node *node, ingot_numbers groups) {
    const ingot_component_encoding *encoding = &node->packed_values->component->encoding;
    const uint64_t codes = ingot_shape_product(groups.items, groups.count) * encoding->group_size,
                   bits = encoding->bits_per_weight;
    const uint64_t expected = codes / 8 * bits + ingot_ceil_div(codes % 8 * bits, 8);
    uint64_t bytes;
    if (!ingot_checked_product(node->packed_dimensions.items, node->packed_dimensions.count, &bytes) ||
        bytes != expected) {
        return ingot_fail(job->err, INGOT_ERR_SHAPE_MISMATCH,
                          "%" PRIu64 " codes of %" PRIu64 " bits take %" PRIu64 " bytes, but packed_dimensions is %s",
                          codes, bits, expected, TEXT_OF(node->packed_dimensions));
    }
    return fit(job, node->packed_values, node->packed_dimensions);
}

static ingot_status bind_along_groups(const checker *job, ingot_axis_binding *binding, ingot_component_role role,
                                      uint64_t group_axis, ingot_numbers shape) {
    if (!binding) return INGOT_OK;
    if (binding->axis != group_axis) {
        return fail_tree(job->err, "component '%.200s' is bound on axis %" PRIu64 ", not on group_axis %" PRIu64,
                         binding->component.component_id, binding->axis, group_axis);
    }
    INGOT_TRY(bind_along(job, binding, role, shape));
    const ingot_dtype dtype = binding->component.component->encoding.element_type;
    if (role != INGOT_ROLE_PERMUTATION || dtype == INGOT_DTYPE_U32 || dtype == INGOT_DTYPE_I32) return INGOT_OK;
    return ingot_fail(job->err, INGOT_ERR_DTYPE_MISMATCH, "permutation '%s' is %s, not U32 or I32",
                      binding->component.component_id, ingot_dtype_name(dtype));
}

static ingot_status check_quantized(const checker *job, ingot_quantized_node *node, ingot_numbers shape) {
    INGOT_TRY(check_axis(job, "group_axis", node->group_axis, shape));
    INGOT_TRY(claim_packed(job, node->packed_values, false));
    const ingot_component_encoding *encoding = &node->packed_values->component->encoding;
    ingot_numbers groups;
    INGOT_TRY(group(job, shape, node->group_axis, encoding->group_size, &node->group_padding, &groups));
    INGOT_TRY(check_codes(job, node, groups));
    INGOT_TRY(bind_as_type(job, node->scales, INGOT_ROLE_SCALES, groups, encoding->scale_type));
    if (!node->zero_points != !encoding->zero_point_type) {
        return fail_tree(job->err, "format '%s' %s zero_points", encoding->format_id,
                         node->zero_points ? "takes no" : "needs");
    }
    if (node->zero_points)
        INGOT_TRY(bind_as_type(job, node->zero_points, INGOT_ROLE_ZERO_POINTS, groups, *encoding->zero_point_type));
    INGOT_TRY(bind_along_groups(job, node->axis_indices, INGOT_ROLE_INDICES, node->group_axis, shape));
    INGOT_TRY(bind_along_groups(job, node->permutation, INGOT_ROLE_PERMUTATION, node->group_axis, shape));
    if (!node->codebook) return INGOT_OK;
    ingot_numbers entries;
    INGOT_TRY(keep(job, &(uint64_t){(uint64_t)1 << encoding->bits_per_weight}, 1, &entries));
    return bind_as_type(job, node->codebook, INGOT_ROLE_CODEBOOK, entries, job->weight->logical_element_type);
}

static bool lies_inside(const ingot_part *part, ingot_numbers shape) {
    if (part->logical_offsets.count != shape.count || part->extents.count != shape.count) return false;
    for (size_t k = 0; k < shape.count; k++) {
        const uint64_t extent = part->extents.items[k];
        if (extent == 0 || !ingot_range_fits(part->logical_offsets.items[k], extent, shape.items[k])) return false;
    }
    return true;
}

static bool intersect(const ingot_part *a, const ingot_part *b) {
    for (size_t k = 0; k < a->extents.count; k++) {
        const uint64_t a_first = a->logical_offsets.items[k], b_first = b->logical_offsets.items[k];
        if (a_first >= b_first + b->extents.items[k] || b_first >= a_first + a->extents.items[k]) return false;
    }
    return true;
}

/* Parts that are disjoint never start at the same place, so their extents never have to break a tie. */
static int compare_offsets(const void *a, const void *b) {
    const ingot_numbers x = ((const ingot_part *)a)->logical_offsets, y = ((const ingot_part *)b)->logical_offsets;
    for (size_t k = 0; k < x.count; k++) {
        if (x.items[k] != y.items[k]) return x.items[k] < y.items[k] ? -1 : 1;
    }
    return 0;
}

static ingot_status check_composite(const checker *job, ingot_composite_node *node, ingot_numbers shape) {
    ingot_part *parts = node->parts.items;
    uint64_t covered = 0;
    for (size_t i = 0; i < node->parts.count; i++) {
        if (!lies_inside(&parts[i], shape)) {
            return fail_tree(job->err, "a part of %s at %s is not a non-empty box inside shape %s",
                             TEXT_OF(parts[i].extents), TEXT_OF(parts[i].logical_offsets), TEXT_OF(shape));
        }
        for (size_t j = 0; j < i; j++) {
            if (!intersect(&parts[i], &parts[j])) continue;
            return ingot_fail(job->err, INGOT_ERR_OVERLAP, "the parts at %s and %s overlap",
                              TEXT_OF(parts[j].logical_offsets), TEXT_OF(parts[i].logical_offsets));
        }
        covered += ingot_shape_product(parts[i].extents.items, shape.count);
    }
    const uint64_t elements = ingot_shape_product(shape.items, shape.count);
    if (covered != elements) {
        return fail_tree(job->err, "%zu parts cover %" PRIu64 " of the %" PRIu64 " values of shape %s",
                         node->parts.count, covered, elements, TEXT_OF(shape));
    }
    qsort(parts, node->parts.count, sizeof *parts, compare_offsets);
    for (size_t i = 0; i < node->parts.count; i++) INGOT_TRY(check_node(job, parts[i].layout, parts[i].extents));
    return INGOT_OK;
}

/* Whether the digits that can vary are stored in another order than they have. */
static bool reorders(const ingot_permutation_node *node) {
    uint64_t latest = 0;
    for (size_t j = 0; j < node->reshape.count; j++) {
        const uint64_t digit = node->stored_axis_order.items[j];
        if (node->reshape.items[digit] == 1) continue;
        if (digit < latest) return true;
        latest = digit;
    }
    return false;
}

static ingot_status check_permutation(const checker *job, ingot_permutation_node *node, ingot_numbers shape) {
    INGOT_TRY(check_axis(job, "axis", node->axis, shape));
    if (node->extent == 0 || !ingot_range_fits(node->logical_offset, node->extent, shape.items[node->axis])) {
        return fail_tree(job->err,
                         "%" PRIu64 " coordinates from %" PRIu64 " are not a non-empty range of an axis of %" PRIu64,
                         node->extent, node->logical_offset, shape.items[node->axis]);
    }
    const size_t digits = node->reshape.count;
    uint64_t product;
    if (digits < 2 || digits > INGOT_MAX_RANK || !ingot_checked_product(node->reshape.items, digits, &product) ||
        product != node->extent) {
        return fail_tree(job->err, "reshape %s must have 2 to %d entries whose product is %" PRIu64,
                         TEXT_OF(node->reshape), INGOT_MAX_RANK, node->extent);
    }
    if (node->stored_axis_order.count != digits || !ingot_is_permutation(node->stored_axis_order.items, digits)) {
        return fail_tree(job->err, "stored_axis_order %s is not a permutation of %zu entries",
                         TEXT_OF(node->stored_axis_order), digits);
    }
    if (!reorders(node)) {
        return fail_tree(job->err, "stored_axis_order %s moves nothing in reshape %s", TEXT_OF(node->stored_axis_order),
                         TEXT_OF(node->reshape));
    }
    return check_node(job, node->values, shape);
}

static ingot_status check_indexed(const checker *job, ingot_indexed_node *node, ingot_numbers shape) {
    INGOT_TRY(bind_along(job, node->indices, INGOT_ROLE_INDICES, shape));
    ingot_numbers source;
    INGOT_TRY(with_extent(job, shape, node->indices->axis, node->source_axis_extent, &source));
    return check_node(job, node->values, source);
}

static ingot_status check_stack(const checker *job, ingot_stack_node *node, ingot_numbers shape) {
    if (shape.count < 2)
        return fail_tree(job->err, "an expert_stack needs rank 2 or more, not shape %s", TEXT_OF(shape));
    const uint64_t axis = node->expert_axis;
    INGOT_TRY(check_axis(job, "expert_axis", axis, shape));
    if (node->experts.count != shape.items[axis]) {
        return fail_tree(job->err, "there are %zu experts for an axis of %" PRIu64, node->experts.count,
                         shape.items[axis]);
    }
    ingot_numbers slice;
    INGOT_TRY(keep(job, shape.items, shape.count - 1, &slice));
    for (size_t k = axis; k < slice.count; k++) slice.items[k] = shape.items[k + 1];
    for (size_t i = 0; i < node->experts.count; i++) INGOT_TRY(check_node(job, &node->experts.items[i], slice));
    return INGOT_OK;
}

static ingot_status check_node(const checker *job, ingot_node *node, ingot_numbers shape) {
    INGOT_TRY(ingot_stored_shape_check(shape.items, shape.count, job->err));
    node->shape = shape;
    switch (node->kind) {
    case INGOT_NODE_COMPOSITE: return check_composite(job, &node->composite, shape);
    case INGOT_NODE_QUANTIZED: return check_quantized(job, &node->quantized, shape);
    case INGOT_NODE_BLOCKS: return check_blocks(job, &node->block_quantized, shape);
    case INGOT_NODE_PERMUTATION: return check_permutation(job, &node->axis_reshape_permutation, shape);
    case INGOT_NODE_INDEXED: return check_indexed(job, &node->indexed, shape);
    case INGOT_NODE_STACK: return check_stack(job, &node->expert_stack, shape);
    default: return bind_as_type(job, &node->component, INGOT_ROLE_VALUES, shape, job->weight->logical_element_type);
    }
}

ingot_status ingot_tree_validate(ingot_schema *schema, ingot_weight *weight, ingot_error *err) {
    weight->entry = (ingot_schema_entry){.id = weight->id,
                                         .dimensions = weight->dimensions.items,
                                         .rank = weight->dimensions.count,
                                         .required = weight->required,
                                         .element_type = weight->logical_element_type};
    return check_node(&(checker){schema, weight, err}, &weight->physical_layout, weight->dimensions);
}
