/* Inside a schema and its trees. Members are named as in the JSON, and enums are in the order of its tables. */
#ifndef INGOT_TENSOR_TREE_H
#define INGOT_TENSOR_TREE_H

#include <ingot/schema.h>

#include "layout/layout.h"

typedef enum {
    INGOT_ROLE_VALUES,
    INGOT_ROLE_PACKED_VALUES,
    INGOT_ROLE_SCALES,
    INGOT_ROLE_ZERO_POINTS,
    INGOT_ROLE_INDICES,
    INGOT_ROLE_PERMUTATION,
    INGOT_ROLE_CODEBOOK,
    INGOT_ROLE_METADATA
} ingot_component_role;

typedef enum { INGOT_PACKING_LINEAR, INGOT_PACKING_INTERLEAVED, INGOT_PACKING_TILED } ingot_packing;

typedef struct {
    int64_t numerator;
    uint64_t denominator;
} ingot_ratio;

/* Each kind leaves the others' members zero. */
typedef struct {
    enum { INGOT_STORED_DENSE, INGOT_STORED_DENSE_AFFINE, INGOT_STORED_QUANTIZED, INGOT_STORED_BLOCKS } kind;
    ingot_dtype element_type;
    ingot_ratio scale, bias;
    const char *format_id;
    uint64_t bits_per_weight, group_size;
    ingot_packing packing;
    ingot_dtype scale_type;
    const ingot_dtype *zero_point_type; /* Or NULL. */
    uint64_t logical_values_per_block, bytes_per_block;
} ingot_component_encoding;

typedef struct {
    const char *id;
    ingot_component_role role;
    INGOT_LIST_OF(const char *) external_names;
    ingot_numbers dimensions;
    ingot_component_encoding encoding;
    bool required;

    /* Set by validation. */
    ingot_schema_entry entry;
    bool is_bound;
} ingot_component;

typedef struct {
    const char *component_id;
    ingot_layout storage;

    /* Set by validation. */
    const ingot_component *component;
    ingot_numbers shape; /* What it is bound over. */
} ingot_binding;

typedef struct {
    ingot_binding component;
    uint64_t axis;
} ingot_axis_binding;

typedef struct ingot_node ingot_node;

typedef struct {
    ingot_node *layout;
    ingot_numbers logical_offsets, extents;
} ingot_part;

typedef struct {
    INGOT_LIST_OF(ingot_part) parts;
} ingot_composite_node;

/* A pointer to a binding is NULL if the node lacks it. */
typedef struct {
    ingot_binding *packed_values;
    ingot_numbers packed_dimensions;
    ingot_binding *scales, *zero_points;
    ingot_axis_binding *axis_indices, *permutation;
    ingot_binding *codebook;
    uint64_t group_axis;
    ingot_padding group_padding;
} ingot_quantized_node;

typedef struct {
    ingot_binding blocks;
    uint64_t block_axis;
    ingot_padding block_padding;
} ingot_blocks_node;

typedef struct {
    ingot_node *values;
    uint64_t axis, logical_offset, extent;
    ingot_numbers reshape, stored_axis_order;
} ingot_permutation_node;

typedef struct {
    ingot_axis_binding *indices;
    ingot_node *values;
    uint64_t source_axis_extent;
} ingot_indexed_node;

typedef struct {
    INGOT_LIST_OF(ingot_node) experts;
    uint64_t expert_axis;
} ingot_stack_node;

struct ingot_node {
    enum {
        INGOT_NODE_DENSE,
        INGOT_NODE_STORED,
        INGOT_NODE_COMPOSITE,
        INGOT_NODE_QUANTIZED,
        INGOT_NODE_BLOCKS,
        INGOT_NODE_PERMUTATION,
        INGOT_NODE_INDEXED,
        INGOT_NODE_STACK
    } kind;
    union {
        ingot_binding component; /* Of a dense or a stored node. */
        ingot_composite_node composite;
        ingot_quantized_node quantized;
        ingot_blocks_node block_quantized;
        ingot_permutation_node axis_reshape_permutation;
        ingot_indexed_node indexed;
        ingot_stack_node expert_stack;
    };
    ingot_numbers shape; /* Set by validation. */
};

typedef struct {
    const char *id;
    ingot_numbers dimensions;
    ingot_dtype logical_element_type;
    ingot_node physical_layout;
    bool required;

    ingot_schema_entry entry; /* Set by validation. */
} ingot_weight;

typedef struct {
    uint64_t major, minor;
} ingot_schema_version;

struct ingot_schema {
    const char *format_id, *layout_id;
    ingot_schema_version version;
    INGOT_LIST_OF(ingot_component) components;
    INGOT_LIST_OF(ingot_weight) tensors;
    ingot_arena arena;
};

extern const ingot_wire_type ingot_wire_schema;

const char *ingot_component_role_name(ingot_component_role which);

/* These search a schema whose lists are sorted, and give NULL if the id is absent. */
ingot_component *ingot_schema_find_component(const ingot_schema *schema, const char *id);
const ingot_weight *ingot_schema_find_weight(const ingot_schema *schema, const char *id);

/* The steps of validation that concern one tree. The second needs validated components. */
ingot_status ingot_tree_check_limits(const ingot_node *root, ingot_error *err);
ingot_status ingot_tree_validate(ingot_schema *schema, ingot_weight *weight, ingot_error *err);

#endif
