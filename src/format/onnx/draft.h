/* An output file as a list of parts whose offsets are not yet fixed, since the length of a protobuf message comes
 * before its contents. Once memory runs out adding does nothing, and publishing fails. Start from zero. */
#ifndef INGOT_FORMAT_ONNX_DRAFT_H
#define INGOT_FORMAT_ONNX_DRAFT_H

#include "format/output.h"

typedef struct {
    struct ingot_onnx_part *parts;
    size_t count, capacity;
    ingot_bytes text; /* The bytes of all parts that are new. */
    uint64_t size;    /* It stops growing at UINT64_MAX. */
} ingot_onnx_draft;

/* Append bytes to `draft->text`, and then pass the size that it had before. */
void ingot_onnx_draft_text(ingot_onnx_draft *draft, size_t old_size);
/* `source` is borrowed until the draft is published. */
void ingot_onnx_draft_copy(ingot_onnx_draft *draft, ingot_buffer *source, uint64_t offset, uint64_t size);
void ingot_onnx_draft_tensor(ingot_onnx_draft *draft, ingot_output_tensor *tensor);
void ingot_onnx_draft_align(ingot_onnx_draft *draft, uint64_t alignment);

/* What is added after opening becomes a field of bytes on closing, or else is taken back. */
typedef struct {
    size_t part;
    uint64_t size;
} ingot_onnx_opening;

ingot_onnx_opening ingot_onnx_draft_open(ingot_onnx_draft *draft);
void ingot_onnx_draft_close(ingot_onnx_draft *draft, ingot_onnx_opening opening, uint32_t number);
void ingot_onnx_draft_take_back(ingot_onnx_draft *draft, ingot_onnx_opening opening);

/* Puts the parts in an empty file of the output, which places its tensors. */
ingot_status ingot_onnx_draft_publish(const ingot_onnx_draft *draft, ingot_output *output, size_t file,
                                      ingot_error *err);
void ingot_onnx_draft_free(ingot_onnx_draft *draft);

#endif
