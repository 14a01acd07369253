/* The JSON form of schemas. */
#include "tensor/tree/tree.h"

#define RECORD INGOT_WIRE_RECORD_OF
#define VARIANT INGOT_WIRE_VARIANT_OF
#define FIELD INGOT_WIRE_FIELD

/* clang-format off */
#define NAME(name) {#name, 0, NULL}
#define LIST(type) (const ingot_wire_type){.kind = INGOT_WIRE_LIST, .item = &(type)}
#define POINTER(type) (const ingot_wire_type){.kind = INGOT_WIRE_POINTER, .item = &(type)}
#define OPTIONAL(type) (const ingot_wire_type){.kind = INGOT_WIRE_OPTIONAL, .item = &(type)}

static const ingot_wire_type role = VARIANT(ingot_component_role,
    NAME(values), NAME(packed_values), NAME(scales), NAME(zero_points), NAME(indices), NAME(permutation),
    NAME(codebook), NAME(metadata));

static const ingot_wire_type packing = VARIANT(ingot_packing, NAME(linear), NAME(interleaved), NAME(tiled));

static const ingot_wire_type ratio = RECORD(ingot_ratio,
    FIELD(ingot_ratio, numerator, ingot_wire_i64),
    FIELD(ingot_ratio, denominator, ingot_wire_u64));

static const ingot_wire_type dense_encoding = RECORD(ingot_component_encoding,
    FIELD(ingot_component_encoding, element_type, ingot_wire_dtype));

static const ingot_wire_type dense_affine_encoding = RECORD(ingot_component_encoding,
    FIELD(ingot_component_encoding, element_type, ingot_wire_dtype),
    FIELD(ingot_component_encoding, scale, ratio),
    FIELD(ingot_component_encoding, bias, ratio));

static const ingot_wire_type quantized_encoding = RECORD(ingot_component_encoding,
    FIELD(ingot_component_encoding, format_id, ingot_wire_text),
    FIELD(ingot_component_encoding, bits_per_weight, ingot_wire_u32),
    FIELD(ingot_component_encoding, group_size, ingot_wire_u64),
    FIELD(ingot_component_encoding, packing, packing),
    FIELD(ingot_component_encoding, scale_type, ingot_wire_dtype),
    FIELD(ingot_component_encoding, zero_point_type, OPTIONAL(ingot_wire_dtype)));

static const ingot_wire_type blocks_encoding = RECORD(ingot_component_encoding,
    FIELD(ingot_component_encoding, format_id, ingot_wire_text),
    FIELD(ingot_component_encoding, logical_values_per_block, ingot_wire_u32),
    FIELD(ingot_component_encoding, bytes_per_block, ingot_wire_u32));

static const ingot_wire_type encoding = VARIANT(ingot_component_encoding,
    {"dense", 0, &dense_encoding},
    {"dense_affine", 0, &dense_affine_encoding},
    {"quantized", 0, &quantized_encoding},
    {"block_quantized", 0, &blocks_encoding});

static const ingot_wire_type component = RECORD(ingot_component,
    FIELD(ingot_component, id, ingot_wire_text),
    FIELD(ingot_component, role, role),
    FIELD(ingot_component, external_names, LIST(ingot_wire_text)),
    FIELD(ingot_component, dimensions, ingot_wire_u64s),
    FIELD(ingot_component, encoding, encoding),
    FIELD(ingot_component, required, ingot_wire_bool));

static const ingot_wire_type binding = RECORD(ingot_binding,
    FIELD(ingot_binding, component_id, ingot_wire_text),
    FIELD(ingot_binding, storage, ingot_wire_layout));

static const ingot_wire_type axis_binding = RECORD(ingot_axis_binding,
    FIELD(ingot_axis_binding, component, binding),
    FIELD(ingot_axis_binding, axis, ingot_wire_u32));

static const ingot_wire_type node;

static const ingot_wire_type dense_node = RECORD(ingot_binding,
    FIELD(ingot_binding, component_id, ingot_wire_text));

static const ingot_wire_type stored_node = RECORD(ingot_node,
    FIELD(ingot_node, component, binding));

static const ingot_wire_type part = RECORD(ingot_part,
    FIELD(ingot_part, layout, POINTER(node)),
    FIELD(ingot_part, logical_offsets, ingot_wire_u64s),
    FIELD(ingot_part, extents, ingot_wire_u64s));

static const ingot_wire_type composite_node = RECORD(ingot_composite_node,
    FIELD(ingot_composite_node, parts, LIST(part)));

static const ingot_wire_type quantized_node = RECORD(ingot_quantized_node,
    FIELD(ingot_quantized_node, packed_values, POINTER(binding)),
    FIELD(ingot_quantized_node, packed_dimensions, ingot_wire_u64s),
    FIELD(ingot_quantized_node, scales, POINTER(binding)),
    FIELD(ingot_quantized_node, zero_points, OPTIONAL(binding)),
    FIELD(ingot_quantized_node, axis_indices, OPTIONAL(axis_binding)),
    FIELD(ingot_quantized_node, permutation, OPTIONAL(axis_binding)),
    FIELD(ingot_quantized_node, codebook, OPTIONAL(binding)),
    FIELD(ingot_quantized_node, group_axis, ingot_wire_u32),
    FIELD(ingot_quantized_node, group_padding, ingot_wire_padding));

static const ingot_wire_type blocks_node = RECORD(ingot_blocks_node,
    FIELD(ingot_blocks_node, blocks, binding),
    FIELD(ingot_blocks_node, block_axis, ingot_wire_u32),
    FIELD(ingot_blocks_node, block_padding, ingot_wire_padding));

static const ingot_wire_type permutation_node = RECORD(ingot_permutation_node,
    FIELD(ingot_permutation_node, values, POINTER(node)),
    FIELD(ingot_permutation_node, axis, ingot_wire_u32),
    FIELD(ingot_permutation_node, logical_offset, ingot_wire_u64),
    FIELD(ingot_permutation_node, extent, ingot_wire_u64),
    FIELD(ingot_permutation_node, reshape, ingot_wire_u64s),
    FIELD(ingot_permutation_node, stored_axis_order, ingot_wire_u32s));

static const ingot_wire_type indexed_node = RECORD(ingot_indexed_node,
    FIELD(ingot_indexed_node, indices, POINTER(axis_binding)),
    FIELD(ingot_indexed_node, values, POINTER(node)),
    FIELD(ingot_indexed_node, source_axis_extent, ingot_wire_u64));

static const ingot_wire_type stack_node = RECORD(ingot_stack_node,
    FIELD(ingot_stack_node, experts, LIST(node)),
    FIELD(ingot_stack_node, expert_axis, ingot_wire_u32));

static const ingot_wire_type node = VARIANT(ingot_node,
    {"dense", offsetof(ingot_node, component), &dense_node},
    {"stored", 0, &stored_node},
    FIELD(ingot_node, composite, composite_node),
    FIELD(ingot_node, quantized, quantized_node),
    FIELD(ingot_node, block_quantized, blocks_node),
    FIELD(ingot_node, axis_reshape_permutation, permutation_node),
    FIELD(ingot_node, indexed, indexed_node),
    FIELD(ingot_node, expert_stack, stack_node));

static const ingot_wire_type weight = RECORD(ingot_weight,
    FIELD(ingot_weight, id, ingot_wire_text),
    FIELD(ingot_weight, dimensions, ingot_wire_u64s),
    FIELD(ingot_weight, logical_element_type, ingot_wire_dtype),
    FIELD(ingot_weight, physical_layout, node),
    FIELD(ingot_weight, required, ingot_wire_bool));

static const ingot_wire_type version = RECORD(ingot_schema_version,
    FIELD(ingot_schema_version, major, ingot_wire_u32),
    FIELD(ingot_schema_version, minor, ingot_wire_u32));

const ingot_wire_type ingot_wire_schema = RECORD(ingot_schema,
    FIELD(ingot_schema, format_id, ingot_wire_text),
    FIELD(ingot_schema, layout_id, ingot_wire_text),
    FIELD(ingot_schema, version, version),
    FIELD(ingot_schema, components, LIST(component)),
    FIELD(ingot_schema, tensors, LIST(weight)));
/* clang-format on */

const char *ingot_component_role_name(ingot_component_role which) { return role.fields[which].name; }
