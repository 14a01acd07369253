/* What a graph does with each of its tensors. */
#ifndef INGOT_FORMAT_ONNX_USES_H
#define INGOT_FORMAT_ONNX_USES_H

#include "format/onnx/onnx.h"

/* From this operator set on, DequantizeLinear takes a scale for each channel. */
enum { INGOT_ONNX_OPSET_WITH_CHANNELS = 13 };

typedef struct {
    bool is_used;
    bool is_weight;      /* An operator such as MatMul or Conv takes it as its weight, and it is a float matrix. */
    size_t channel_axis; /* The axis that is best given a scale for each coordinate. */
} ingot_onnx_use;

typedef struct {
    uint64_t opset;     /* Of the standard operators. 0 if the model imports none. */
    ingot_onnx_use *of; /* For each of the model's tensors. */
    bool has_weights;
} ingot_onnx_uses;

/* For a model whose container is ONNX. The caller frees `out->of` whatever the result. */
ingot_status ingot_onnx_uses_find(const ingot_model *model, ingot_onnx_uses *out, ingot_error *err);

#endif
