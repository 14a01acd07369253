/* A TensorProto, and the three places where its data can be. */
#ifndef INGOT_FORMAT_ONNX_TENSOR_H
#define INGOT_FORMAT_ONNX_TENSOR_H

#include "format/model.h"
#include "format/onnx/message.h"

typedef struct {
    ingot_onnx_field message;
    uint64_t type_id;
    size_t rank;
    uint64_t shape[INGOT_MAX_RANK];
    bool is_external, is_segment;
    ingot_onnx_field raw; /* Its number is 0 if there is none. */
} ingot_onnx_tensor;

/* ---- tensor.c */

ingot_status ingot_onnx_tensor_parse(ingot_onnx_window *window, const ingot_onnx_field *message, ingot_onnx_tensor *out,
                                     ingot_error *err);
/* `external` is the tensor's data, if that is external. */
ingot_status ingot_onnx_tensor_open(ingot_onnx_window *window, ingot_buffer *file, const ingot_onnx_tensor *tensor,
                                    ingot_dtype dtype, ingot_buffer *external, ingot_tensor **out, ingot_error *err);

/* ---- typed.c */

/* The tensor's typed field, as the bytes that raw_data would hold. */
ingot_status ingot_onnx_typed_data(ingot_onnx_window *window, ingot_buffer *file, const ingot_onnx_field *tensor,
                                   ingot_dtype dtype, uint64_t elements, ingot_buffer **out, ingot_error *err);

/* ---- external.c */

/* The data files that are open, so that each is opened once. Start with all but the first two zero. */
typedef struct {
    ingot_model *model;
    const char *model_path;
    const ingot_input **inputs;
    size_t count, capacity;
    ingot_name_index index; /* By path. */
} ingot_onnx_data_files;

/* The range that the tensor names. */
ingot_status ingot_onnx_external_data(ingot_onnx_window *window, ingot_onnx_data_files *files,
                                      const ingot_onnx_field *tensor, ingot_buffer **out, ingot_error *err);
void ingot_onnx_data_files_free(ingot_onnx_data_files *files);

#endif
