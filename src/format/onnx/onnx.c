#include "format/onnx/onnx.h"

#include "base/checked.h"
#include "format/onnx/message.h"

uint64_t ingot_onnx_type_id(ingot_dtype dtype) {
    uint32_t id;
    return ingot_dtype_to_onnx(dtype, &id, NULL) == INGOT_OK ? id : 0;
}

ingot_onnx_version ingot_onnx_version_for(ingot_dtype dtype) {
    static const ingot_onnx_version versions[] = {{25, 13, 25}, {24, 12, 24}, {23, 11, 23},
                                                  {21, 10, 21}, {17, 9, 19},  {0, 4, 9}};
    const ingot_onnx_version *found = versions;
    while (ingot_onnx_type_id(dtype) < found->first_type_id) found++;
    return *found;
}

/* Few releases of ONNX load FP6, so only a tensor that an ONNX model has in that type already is written so. */
static bool holds(ingot_dtype dtype) { return ingot_onnx_type_id(dtype) != 0 && ingot_dtype_bit_width(dtype) != 6; }

bool ingot_onnx_find_type_id(uint64_t id, ingot_dtype *out) {
    return id <= UINT32_MAX && ingot_dtype_from_onnx((uint32_t)id, out, NULL) == INGOT_OK;
}

/* A graph's first field is a node, its name or an initializer. */
static bool starts_graph(ingot_protobuf rest) {
    ingot_protobuf_field first;
    return ingot_protobuf_next_head(&rest, &first, NULL) == INGOT_OK && first.type == INGOT_WIRE_BYTES &&
           (first.number == ONNX_GRAPH_NODE || first.number == ONNX_GRAPH_NAME ||
            first.number == ONNX_GRAPH_INITIALIZER);
}

/* There is no magic number. Writers start with a small IR version, but fields may come in any order. */
static bool recognises(const uint8_t *head, uint64_t size) {
    ingot_protobuf rest = {head, head + ingot_min(size, INGOT_HEAD_BYTES)};
    for (;;) {
        ingot_protobuf after_head = rest;
        ingot_protobuf_field field;
        if (ingot_protobuf_next_head(&after_head, &field, NULL) != INGOT_OK) return false;
        if (field.number == ONNX_MODEL_IR_VERSION)
            return field.type == INGOT_WIRE_VARINT && ingot_onnx_is_ir_version(field.value);
        if (field.number == ONNX_MODEL_GRAPH)
            return field.type == INGOT_WIRE_BYTES && field.value < size && starts_graph(after_head);
        const ingot_wire_type type = field.number == ONNX_MODEL_VERSION ? INGOT_WIRE_VARINT : INGOT_WIRE_BYTES;
        if (field.number > ONNX_MODEL_METADATA || field.type != type) return false;
        if (ingot_protobuf_next(&rest, &field, NULL) != INGOT_OK) return false;
    }
}

const ingot_container ingot_onnx = {
    .name = "onnx",
    .extension = ".onnx",
    .recognises = recognises,
    .read = ingot_onnx_read,
    .holds = holds,
    .lay_out = ingot_onnx_lay_out,
};
