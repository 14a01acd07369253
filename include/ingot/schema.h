/* Weight schemas. A schema names stored components, and gives each logical tensor a tree that builds it from them.
 * It holds no data and never changes, so threads may share it. docs/weight-trees.md has its JSON. */
#ifndef INGOT_SCHEMA_H
#define INGOT_SCHEMA_H

#include <ingot/model.h>

INGOT_BEGIN_DECLS

#define INGOT_MAX_TREE_DEPTH 16
#define INGOT_MAX_TREE_SIZE 4096 /* Nodes plus bindings. */

/* The format_id of ingot's own scheme for quantized nodes. */
#define INGOT_LINEAR_FORMAT "ingot.linear"

typedef struct ingot_schema ingot_schema;

/* Parses a schema and validates it. The caller frees `*out`, which is NULL on failure. Fails with INGOT_ERR_BAD_JSON,
 * INGOT_ERR_LIMIT_EXCEEDED, INGOT_ERR_BAD_SCHEMA, INGOT_ERR_BAD_ENCODING, INGOT_ERR_BAD_TREE, INGOT_ERR_DTYPE_MISMATCH,
 * or as ingot_layout_validate() does. */
INGOT_API ingot_status ingot_schema_from_json(const char *text, size_t length, ingot_schema **out, ingot_error *err);

/* The schema's canonical JSON, so equal schemas give equal text. Free it with ingot_free(). */
INGOT_API ingot_status ingot_schema_to_json(const ingot_schema *schema, char **out, ingot_error *err);

/* Frees a schema. Tensors that were opened from it stay valid. Takes NULL. */
INGOT_API void ingot_schema_free(ingot_schema *schema);

/* A component or a tensor. The schema owns it, and fields may be added at its end. */
typedef struct ingot_schema_entry {
    const char *id;
    const uint64_t *dimensions;
    size_t rank;
    uint64_t bytes; /* A component's size, or the sum over a tensor's components. */
    bool required;
    ingot_dtype element_type;          /* A tensor's logical type. For a component that is not dense, U8. */
    const char *const *external_names; /* A component's names in files. A tensor has none. */
    size_t external_name_count;
} ingot_schema_entry;

/* How many stored components the schema names. */
INGOT_API size_t ingot_schema_component_count(const ingot_schema *schema);

/* A stored component, in order of id. NULL past the end. */
INGOT_API const ingot_schema_entry *ingot_schema_component(const ingot_schema *schema, size_t index);

/* How many tensors the schema builds. */
INGOT_API size_t ingot_schema_tensor_count(const ingot_schema *schema);

/* A tensor that the schema builds, in order of id. NULL past the end. */
INGOT_API const ingot_schema_entry *ingot_schema_tensor(const ingot_schema *schema, size_t index);

/* The tensor with this id. `components` has a buffer for each of the schema's components, in their order; those that
 * the tensor does not use may be NULL. It reads nothing yet, retains the buffers, and outlives the schema.
 * Fails with INGOT_ERR_NOT_FOUND, INGOT_ERR_STORAGE_TOO_SMALL if a buffer's size is not its component's, or
 * INGOT_ERR_UNSUPPORTED for a format_id that ingot cannot decode. Reads check stored indices, and fail with
 * INGOT_ERR_INDEX_OUT_OF_BOUNDS. */
INGOT_API ingot_status ingot_schema_open_tensor(const ingot_schema *schema, const char *id,
                                                ingot_buffer *const *components, ingot_tensor **out, ingot_error *err);

/* Lists the schema's tensors at the end of a model, in place of the model's tensors that are their components. Those
 * are found by their external names. A tensor that is not required is left out if one of its components is absent.
 * It reads no values, needs sole use of the model, and leaves it unchanged on failure. The model outlives the schema.
 * Fails as ingot_schema_open_tensor() does, with INGOT_ERR_DTYPE_MISMATCH if a dense component has another dtype, or
 * with INGOT_ERR_BAD_FILE if a tensor's id is a name that stays in the model. */
INGOT_API ingot_status ingot_model_apply_schema(ingot_model *model, const ingot_schema *schema, ingot_error *err);

INGOT_END_DECLS

#endif
