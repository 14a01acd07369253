/* ONNX: one protobuf message with a graph, whose tensors lie in it or in files beside it. */
#ifndef INGOT_FORMAT_ONNX_H
#define INGOT_FORMAT_ONNX_H

#include "format/container.h"

extern const ingot_container ingot_onnx;

/* A TensorProto that is not simply copied when the model is written again: it is listed, or its data is external. */
typedef struct {
    uint64_t start;         /* Of its bytes in the file. */
    uint64_t holder;        /* For one that is listed: where the bytes of its graph, or of its Constant node, start. */
    char *name;             /* As the model lists it, or NULL. */
    char *graph_name;       /* For one that is listed: what nodes call it. Subgraphs may repeat these. */
    bool is_constant;       /* It is the value of a Constant node, and no initializer. */
    ingot_buffer *external; /* Its data, if that is in another file. */
} ingot_onnx_site;

/* A model's `remainder`. The graph stays in the file, and is read again to be written. */
typedef struct {
    ingot_buffer *file; /* The model's. */
    uint64_t ir_version;
    ingot_onnx_site *sites; /* In the order of the file. */
    size_t site_count, site_capacity;
} ingot_onnx_graph;

/* Versions newer than ingot are read too, since they only add to the format. */
static inline bool ingot_onnx_is_ir_version(uint64_t number) { return number >= 1 && number < 32; }

/* The oldest version of the format that has a type, with the operator set that came with it. */
typedef struct {
    uint64_t first_type_id, ir_version, opset;
} ingot_onnx_version;

ingot_onnx_version ingot_onnx_version_for(ingot_dtype dtype);

uint64_t ingot_onnx_type_id(ingot_dtype dtype); /* 0 if it has none. */
bool ingot_onnx_find_type_id(uint64_t id, ingot_dtype *out);

ingot_status ingot_onnx_read(const ingot_input *input, ingot_model *model, ingot_error *err);
ingot_status ingot_onnx_lay_out(ingot_output *output, ingot_error *err);

#endif
