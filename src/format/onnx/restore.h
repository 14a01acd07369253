/* The nodes that give the graph a tensor in its old type, when the file has it in a new one. */
#ifndef INGOT_FORMAT_ONNX_RESTORE_H
#define INGOT_FORMAT_ONNX_RESTORE_H

#include "format/output.h"

/* The values that the nodes may make. The graph uses the last. */
enum { INGOT_ONNX_WIDENED, INGOT_ONNX_SCALED, INGOT_ONNX_RESTORED, INGOT_ONNX_STEPS };

typedef struct {
    const ingot_output_tensor *tensor;
    /* NULL, or the F32 scales of an I8 tensor: a vector for DequantizeLinear, or else shaped to broadcast. */
    const ingot_output_tensor *scales;
    size_t channel_axis;
    const char *name; /* The tensor's, in the graph. NULL if it needs no nodes. */
    const char *steps[INGOT_ONNX_STEPS];
} ingot_onnx_restoration;

/* Fails if the standard operators of this set cannot give the old type back. */
ingot_status ingot_onnx_restoration_check(const ingot_onnx_restoration *restoration, uint64_t opset, ingot_error *err);
/* Appends the nodes, as fields of a graph. */
void ingot_onnx_restoration_put(const ingot_onnx_restoration *restoration, uint64_t opset, ingot_bytes *out);

#endif
