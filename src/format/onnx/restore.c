#include "format/onnx/restore.h"

#include <inttypes.h>
#include <string.h>

#include "format/onnx/message.h"
#include "format/onnx/uses.h"

static uint64_t first_opset_that_casts(ingot_dtype dtype) {
    enum { WITH_BROADCASTING = 7, WITH_BF16 = 13 };
    if (dtype == INGOT_DTYPE_BF16) return WITH_BF16;
    const ingot_onnx_version version = ingot_onnx_version_for(dtype);
    return version.first_type_id > 0 ? version.opset : WITH_BROADCASTING;
}

ingot_status ingot_onnx_restoration_check(const ingot_onnx_restoration *restoration, uint64_t opset, ingot_error *err) {
    const ingot_dtype old = restoration->tensor->origin->info.dtype, dtype = restoration->tensor->info.dtype;
    if (!ingot_dtype_is_float(old) || !(ingot_dtype_is_float(dtype) || restoration->scales)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "changing its type to %s would break the graph, which uses it as %s; only floats can change, "
                          "to other floats or to I8",
                          ingot_dtype_name(dtype), ingot_dtype_name(old));
    }
    if (opset >= first_opset_that_casts(dtype)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "%s needs operator set %" PRIu64 ", and the model has %" PRIu64
                      "; raise it with onnx.version_converter first%s",
                      ingot_dtype_name(dtype), first_opset_that_casts(dtype), opset,
                      opset >= first_opset_that_casts(INGOT_DTYPE_F16) ? ", or choose F16 or I8" : "");
}

typedef struct {
    const char *type, *inputs[2], *output;
    const char *attribute; /* NULL, or the name of an integer. */
    uint64_t value;
} node;

static void put_text(ingot_bytes *out, uint32_t number, const char *text) {
    if (text) ingot_protobuf_put_bytes(out, number, text, strlen(text));
}

static void put_node(ingot_bytes *out, node n) {
    enum { INTEGER_ATTRIBUTE = 2 };
    ingot_bytes fields = {0};
    put_text(&fields, ONNX_NODE_INPUT, n.inputs[0]);
    put_text(&fields, ONNX_NODE_INPUT, n.inputs[1]);
    put_text(&fields, ONNX_NODE_OUTPUT, n.output);
    put_text(&fields, ONNX_NODE_OPERATOR, n.type);
    if (n.attribute) {
        ingot_bytes attribute = {0};
        put_text(&attribute, ONNX_ATTRIBUTE_NAME, n.attribute);
        ingot_protobuf_put_varint(&attribute, ONNX_ATTRIBUTE_INTEGER, n.value);
        ingot_protobuf_put_varint(&attribute, ONNX_ATTRIBUTE_TYPE, INTEGER_ATTRIBUTE);
        ingot_onnx_put_message(&fields, ONNX_NODE_ATTRIBUTE, &attribute);
    }
    ingot_onnx_put_message(out, ONNX_GRAPH_NODE, &fields);
}

static void put_cast(ingot_bytes *out, const char *input, const char *output, ingot_dtype to) {
    put_node(out, (node){"Cast", {input}, output, "to", ingot_onnx_type_id(to)});
}

void ingot_onnx_restoration_put(const ingot_onnx_restoration *restoration, uint64_t opset, ingot_bytes *out) {
    const ingot_dtype old = restoration->tensor->origin->info.dtype;
    const char *name = restoration->name, *const *steps = restoration->steps;
    if (!restoration->scales) {
        put_cast(out, name, steps[INGOT_ONNX_RESTORED], old);
        return;
    }
    const char *scales = restoration->scales->info.name;
    const char *scaled = steps[old == INGOT_DTYPE_F32 ? INGOT_ONNX_RESTORED : INGOT_ONNX_SCALED];
    if (opset >= INGOT_ONNX_OPSET_WITH_CHANNELS) {
        put_node(out, (node){"DequantizeLinear", {name, scales}, scaled, "axis", restoration->channel_axis});
    } else {
        put_cast(out, name, steps[INGOT_ONNX_WIDENED], INGOT_DTYPE_F32);
        put_node(out, (node){"Mul", {steps[INGOT_ONNX_WIDENED], scales}, .output = scaled});
    }
    if (old != INGOT_DTYPE_F32) put_cast(out, scaled, steps[INGOT_ONNX_RESTORED], old);
}
