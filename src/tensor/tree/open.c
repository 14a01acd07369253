#include "tensor/tree/open.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/text.h"
#include "tensor/kinds.h"

/* Every function here leaves its `*out` NULL when it fails. */
typedef struct {
    const ingot_schema *schema;
    ingot_buffer *const *components;
    ingot_error *err;
} opener;

static ingot_status open_node(const opener *job, const ingot_node *node, ingot_tensor **out);

static ingot_status open_storage(const opener *job, const ingot_component *component, ingot_dtype dtype,
                                 ingot_storage **out) {
    ingot_buffer *buffer = job->components[component - job->schema->components.items];
    if (!buffer) return ingot_fail(job->err, INGOT_ERR_NOT_FOUND, "component '%s' has no buffer", component->id);
    if (ingot_buffer_size(buffer) != component->entry.bytes) {
        return ingot_fail(job->err, INGOT_ERR_STORAGE_TOO_SMALL, "component '%s' takes %" PRIu64 " bytes, not %" PRIu64,
                          component->id, component->entry.bytes, ingot_buffer_size(buffer));
    }
    return ingot_storage_from_buffer(buffer, dtype, out, job->err);
}

/* The binding's units as `dtype`, with `axis` and the last axis swapped. */
static ingot_status open_swapped(const opener *job, const ingot_binding *binding, ingot_dtype dtype, size_t axis,
                                 ingot_tensor **out) {
    *out = NULL;
    ingot_geometry geometry;
    INGOT_TRY(ingot_geometry_resolve(&binding->storage, binding->shape.items, binding->shape.count, NULL, &geometry,
                                     job->err));
    const ingot_axis last = geometry.axes[geometry.rank - 1];
    geometry.axes[geometry.rank - 1] = geometry.axes[axis];
    geometry.axes[axis] = last;
    ingot_storage *storage;
    INGOT_TRY(open_storage(job, binding->component, dtype, &storage));
    const ingot_status status = ingot_laid_out_new(storage, dtype, &geometry, out, job->err);
    ingot_storage_release(storage);
    return status;
}

static ingot_status open_binding(const opener *job, const ingot_binding *binding, ingot_tensor **out) {
    return open_swapped(job, binding, binding->component->entry.element_type, binding->shape.count - 1, out);
}

static double value_of(ingot_ratio ratio) { return (double)ratio.numerator / (double)ratio.denominator; }

static ingot_status open_stored(const opener *job, const ingot_binding *binding, ingot_tensor **out) {
    INGOT_TRY(open_binding(job, binding, out));
    const ingot_component_encoding *encoding = &binding->component->encoding;
    if (encoding->kind != INGOT_STORED_DENSE_AFFINE) return INGOT_OK;
    const ingot_float_mode mode = ingot_float_mode_enter();
    ingot_tensor *scaled;
    const ingot_status status =
        ingot_scaled_new(*out, value_of(encoding->scale), value_of(encoding->bias), &scaled, job->err);
    ingot_float_mode_leave(mode);
    return ingot_tensor_replace(out, &scaled, status);
}

/* A format_id names a ggml block type as "Q4_K" or "q4-k", alone or after one of these prefixes. */
static bool find_block_dtype(const char *id, ingot_dtype *out) {
    static const char *const prefixes[] = {"", "ggml.", "gguf.", "quantization.gguf."};
    for (size_t i = 0; i < INGOT_COUNT_OF(prefixes); i++) {
        char name[16] = {0};
        if (!ingot_starts_with(id, prefixes[i])) continue;
        const char *rest = id + strlen(prefixes[i]);
        if (strlen(rest) >= sizeof name) continue;
        for (size_t k = 0; rest[k]; k++) name[k] = (char)(rest[k] == '-' ? '_' : rest[k]);
        if (ingot_dtype_parse(name, out, NULL) == INGOT_OK && ingot_dtype_is_quantized(*out)) return true;
    }
    return false;
}

static ingot_status fail_unknown_format(const opener *job, const char *id) {
    return ingot_fail(job->err, INGOT_ERR_UNSUPPORTED, "ingot cannot decode format_id '%s'", id);
}

static ingot_status open_blocks(const opener *job, const ingot_blocks_node *node, ingot_numbers shape,
                                ingot_tensor **out) {
    const ingot_component_encoding *encoding = &node->blocks.component->encoding;
    ingot_dtype dtype;
    if (!find_block_dtype(encoding->format_id, &dtype)) return fail_unknown_format(job, encoding->format_id);
    const size_t values = ingot_dtype_block_elements(dtype), bytes = ingot_dtype_block_bytes(dtype);
    if (encoding->logical_values_per_block != values || encoding->bytes_per_block != bytes) {
        return ingot_fail(job->err, INGOT_ERR_BAD_ENCODING,
                          "a %s block is %zu values in %zu bytes, not %" PRIu64 " in %" PRIu64, ingot_dtype_name(dtype),
                          values, bytes, encoding->logical_values_per_block, encoding->bytes_per_block);
    }
    const size_t axis = node->block_axis, last = shape.count - 1;
    ingot_tensor *view;
    INGOT_TRY(open_swapped(job, &node->blocks, dtype, axis, out));
    if (axis != last)
        INGOT_TRY(ingot_tensor_replace(out, &view, ingot_tensor_transpose(*out, axis, last, &view, job->err)));
    if (node->block_padding.kind == INGOT_PADDING_EXACT) return INGOT_OK;
    return ingot_tensor_replace(out, &view, ingot_tensor_slice(*out, axis, 0, shape.items[axis], 1, &view, job->err));
}

static const ingot_quantized_format *find_format(const char *id) {
    static const ingot_quantized_format *const formats[] = {&ingot_linear_format, NULL};
    for (const ingot_quantized_format *const *format = formats; *format; format++) {
        const size_t length = strlen((*format)->id);
        if (ingot_starts_with(id, (*format)->id) && (id[length] == '\0' || id[length] == ':')) return *format;
    }
    return NULL;
}

static ingot_status open_quantized(const opener *job, const ingot_quantized_node *node, ingot_numbers shape,
                                   ingot_tensor **out) {
    const uint64_t *padded = node->group_padding.padded_dimensions.items;
    ingot_quantized_parts parts = {.encoding = &node->packed_values->component->encoding,
                                   .rank = shape.count,
                                   .group_axis = node->group_axis,
                                   .shape = shape.items,
                                   .padded_shape = padded ? padded : shape.items};
    const ingot_quantized_format *format = find_format(parts.encoding->format_id);
    if (!format) return fail_unknown_format(job, parts.encoding->format_id);
    const struct {
        const ingot_binding *binding;
        ingot_tensor **tensor;
    } inputs[] = {{node->packed_values, &parts.packed_values},
                  {node->scales, &parts.scales},
                  {node->zero_points, &parts.zero_points},
                  {node->axis_indices ? &node->axis_indices->component : NULL, &parts.axis_indices},
                  {node->permutation ? &node->permutation->component : NULL, &parts.permutation},
                  {node->codebook, &parts.codebook}};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; i < INGOT_COUNT_OF(inputs) && status == INGOT_OK; i++) {
        if (inputs[i].binding) status = open_binding(job, inputs[i].binding, inputs[i].tensor);
    }
    if (status == INGOT_OK) status = format->open(&parts, out, job->err);
    for (size_t i = 0; i < INGOT_COUNT_OF(inputs); i++) ingot_tensor_release(*inputs[i].tensor);
    return status;
}

static ingot_status open_permutation(const opener *job, const ingot_permutation_node *node, ingot_tensor **out) {
    INGOT_TRY(open_node(job, node->values, out));
    const ingot_digit_permutation digits = {node->axis, node->logical_offset, node->reshape.count, node->reshape.items,
                                            node->stored_axis_order.items};
    ingot_tensor *permuted;
    return ingot_tensor_replace(out, &permuted, ingot_digit_permutation_new(*out, &digits, &permuted, job->err));
}

static ingot_status open_indexed(const opener *job, const ingot_indexed_node *node, ingot_tensor **out) {
    ingot_tensor *indices, *values = NULL;
    ingot_status status = open_binding(job, &node->indices->component, &indices);
    if (status == INGOT_OK) status = open_node(job, node->values, &values);
    if (status == INGOT_OK) status = ingot_indexed_new(values, node->indices->axis, indices, out, job->err);
    ingot_tensor_release(indices);
    ingot_tensor_release(values);
    return status;
}

/* Part i of a composite, or expert i as a box one deep. `offsets` starts as zeros. */
static ingot_status open_box(const opener *job, const ingot_node *node, size_t i, uint64_t *offsets,
                             ingot_tensor **out) {
    const size_t rank = node->shape.count;
    if (node->kind == INGOT_NODE_COMPOSITE) {
        const ingot_part *part = &node->composite.parts.items[i];
        memcpy(offsets, part->logical_offsets.items, rank * sizeof *offsets);
        return open_node(job, part->layout, out);
    }
    uint64_t extents[INGOT_MAX_RANK];
    memcpy(extents, node->shape.items, rank * sizeof *extents);
    extents[node->expert_stack.expert_axis] = 1;
    offsets[node->expert_stack.expert_axis] = i;
    INGOT_TRY(open_node(job, &node->expert_stack.experts.items[i], out));
    ingot_tensor *box;
    return ingot_tensor_replace(out, &box, ingot_tensor_reshape(*out, extents, rank, &box, job->err));
}

static ingot_status open_boxes(const opener *job, const ingot_node *node, size_t count, ingot_tensor **out) {
    const size_t rank = node->shape.count;
    ingot_tensor **boxes = calloc(count, sizeof *boxes);
    uint64_t *offsets = calloc(count * rank, sizeof *offsets);
    ingot_status status = boxes && offsets ? INGOT_OK : ingot_fail_memory(job->err);
    size_t opened = 0;
    for (; opened < count && status == INGOT_OK; opened++)
        status = open_box(job, node, opened, offsets + opened * rank, &boxes[opened]);
    if (status == INGOT_OK) status = ingot_composite_new(node->shape.items, rank, boxes, offsets, count, out, job->err);
    for (size_t i = 0; i < opened; i++) ingot_tensor_release(boxes[i]);
    free(boxes);
    free(offsets);
    return status;
}

static ingot_status open_node(const opener *job, const ingot_node *node, ingot_tensor **out) {
    *out = NULL;
    switch (node->kind) {
    case INGOT_NODE_COMPOSITE: return open_boxes(job, node, node->composite.parts.count, out);
    case INGOT_NODE_STACK: return open_boxes(job, node, node->expert_stack.experts.count, out);
    case INGOT_NODE_QUANTIZED: return open_quantized(job, &node->quantized, node->shape, out);
    case INGOT_NODE_BLOCKS: return open_blocks(job, &node->block_quantized, node->shape, out);
    case INGOT_NODE_PERMUTATION: return open_permutation(job, &node->axis_reshape_permutation, out);
    case INGOT_NODE_INDEXED: return open_indexed(job, &node->indexed, out);
    default: return open_stored(job, &node->component, out);
    }
}

ingot_status ingot_schema_open_tensor(const ingot_schema *schema, const char *id, ingot_buffer *const *components,
                                      ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(schema && id && components && out, err);
    *out = NULL;
    const ingot_weight *weight = ingot_schema_find_weight(schema, id);
    if (!weight) return ingot_fail(err, INGOT_ERR_NOT_FOUND, "the schema has no tensor '%.200s'", id);
    return ingot_in_tensor(id, open_node(&(opener){schema, components, err}, &weight->physical_layout, out), err);
}
