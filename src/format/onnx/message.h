/* Walking ONNX's messages where they lie in the file, so that the weights between them are never read. */
#ifndef INGOT_FORMAT_ONNX_MESSAGE_H
#define INGOT_FORMAT_ONNX_MESSAGE_H

#include <ingot/buffer.h>

#include "base/protobuf.h"

enum { INGOT_ONNX_MAX_DEPTH = 100, INGOT_ONNX_MAX_NAME_BYTES = 1 << 16, INGOT_ONNX_MAX_METADATA_BYTES = 1 << 28 };

/* Field numbers. */
enum {
    ONNX_MODEL_IR_VERSION = 1,
    ONNX_MODEL_PRODUCER = 2,
    ONNX_MODEL_VERSION = 5,
    ONNX_MODEL_GRAPH = 7,
    ONNX_MODEL_OPSET = 8,
    ONNX_MODEL_METADATA = 14
};
enum { ONNX_OPSET_DOMAIN = 1, ONNX_OPSET_VERSION = 2 };
enum { ONNX_PAIR_KEY = 1, ONNX_PAIR_VALUE = 2 };
enum {
    ONNX_GRAPH_NODE = 1,
    ONNX_GRAPH_NAME = 2,
    ONNX_GRAPH_INITIALIZER = 5,
    ONNX_GRAPH_INPUT = 11,
    ONNX_GRAPH_OUTPUT = 12
};
enum { ONNX_VALUE_INFO_NAME = 1 };
enum {
    ONNX_NODE_INPUT = 1,
    ONNX_NODE_OUTPUT = 2,
    ONNX_NODE_OPERATOR = 4,
    ONNX_NODE_ATTRIBUTE = 5,
    ONNX_NODE_DOMAIN = 7
};
enum { ONNX_ATTRIBUTE_NAME = 1, ONNX_ATTRIBUTE_INTEGER = 3, ONNX_ATTRIBUTE_TYPE = 20 };
enum {
    ONNX_TENSOR_DIMS = 1,
    ONNX_TENSOR_TYPE = 2,
    ONNX_TENSOR_SEGMENT = 3,
    ONNX_TENSOR_FLOATS = 4,
    ONNX_TENSOR_INT32S = 5,
    ONNX_TENSOR_INT64S = 7,
    ONNX_TENSOR_NAME = 8,
    ONNX_TENSOR_RAW = 9,
    ONNX_TENSOR_DOUBLES = 10,
    ONNX_TENSOR_UINT64S = 11,
    ONNX_TENSOR_EXTERNAL = 13,
    ONNX_TENSOR_LOCATION = 14
};

/* What a field holds, as far as tensors and their names are concerned. */
typedef enum {
    ONNX_OTHER,
    ONNX_VALUE_NAME, /* A string that names a value of the graph, such as a tensor. The rest are messages. */
    ONNX_MODEL,
    ONNX_GRAPH,
    ONNX_NODE,
    ONNX_ATTRIBUTE,
    ONNX_TENSOR,
    ONNX_SPARSE_TENSOR,
    ONNX_FUNCTION,
    ONNX_TRAINING,
    ONNX_ABOUT_VALUE, /* Any message whose first field is a value's name. */
    ONNX_ANNOTATION,
    ONNX_ANNOTATION_PAIR,
    ONNX_BINDING,
    ONNX_NODE_DEVICES
} ingot_onnx_kind;

/* A field. The model itself is one with no head. */
typedef struct {
    ingot_onnx_kind kind;
    unsigned depth;
    uint32_t number;
    ingot_wire_type type;
    uint64_t value;            /* As in ingot_protobuf_field. */
    uint64_t head, start, end; /* Offsets of its tag, its bytes and its end. A number has no bytes. */
} ingot_onnx_field;

/* Reads a file in small steps. It serves one thread. Start with all but `file` zero. */
typedef struct {
    const ingot_buffer *file;
    uint64_t start;
    size_t length;
    uint8_t bytes[8 << 10];
} ingot_onnx_window;

ingot_onnx_field ingot_onnx_whole(const ingot_buffer *file);

static inline bool ingot_onnx_is_message(const ingot_onnx_field *field) { return field->kind >= ONNX_MODEL; }
static inline bool ingot_onnx_is(const ingot_onnx_field *field, uint32_t number, ingot_wire_type type) {
    return field->number == number && field->type == type;
}

/* Takes the first field off `message`, whose `start` moves past it. */
ingot_status ingot_onnx_next(ingot_onnx_window *window, ingot_onnx_field *message, ingot_onnx_field *field,
                             ingot_error *err);
/* The same for a number of a packed field. */
ingot_status ingot_onnx_next_number(ingot_onnx_window *window, ingot_onnx_field *packed, ingot_wire_type type,
                                    uint64_t *out, ingot_error *err);

typedef ingot_status (*ingot_onnx_visitor)(void *context, const ingot_onnx_field *field, ingot_error *err);
ingot_status ingot_onnx_each(ingot_onnx_window *window, const ingot_onnx_field *message, ingot_onnx_visitor visit,
                             void *context, ingot_error *err);

/* The last field of bytes with that number, or an empty one. */
ingot_status ingot_onnx_find(ingot_onnx_window *window, const ingot_onnx_field *message, uint32_t number,
                             ingot_onnx_field *out, ingot_error *err);

/* Replaces the contents of `out` with the field's bytes, which are then followed by a NUL. */
ingot_status ingot_onnx_bytes(ingot_onnx_window *window, const ingot_onnx_field *field, size_t limit, ingot_bytes *out,
                              ingot_error *err);
/* The same for the name, key or path with that number in `message`. It is empty if absent, and may not hold NUL. */
ingot_status ingot_onnx_text(ingot_onnx_window *window, const ingot_onnx_field *message, uint32_t number,
                             ingot_bytes *out, ingot_error *err);

/* Appends `message` as a field, and leaves it empty. */
void ingot_onnx_put_message(ingot_bytes *out, uint32_t number, ingot_bytes *message);

#endif
