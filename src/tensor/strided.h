/* The commonest kind of tensor: strides over a storage, or over the row-major order of another tensor. */
#ifndef INGOT_TENSOR_STRIDED_H
#define INGOT_TENSOR_STRIDED_H

#include "tensor/gather.h"

/* Index i is element start + the sum of i[k] * strides[k] of `storage`, or if that is NULL, of `base`. */
typedef struct {
    ingot_storage *storage;
    ingot_tensor *base;
    ingot_dtype dtype; /* Of those elements. */
    int64_t start;
    size_t rank;
    uint64_t shape[INGOT_MAX_RANK];
    int64_t strides[INGOT_MAX_RANK];
} ingot_frame;

/* Row-major over a storage or a base, which the caller then sets. Checks the dtype and the shape. */
ingot_status ingot_frame_dense(ingot_frame *frame, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                               ingot_error *err);

/* A strided tensor's own frame, or a row-major one over any other tensor. It retains nothing. */
void ingot_frame_of(ingot_tensor *tensor, ingot_frame *out);

/* Checks the frame against the storage, if it has one. A frame that cuts through blocks gives an F32 tensor. */
ingot_status ingot_strided_new(const ingot_frame *frame, ingot_tensor **out, ingot_error *err);

/* Row-major values at the start of a storage, whatever its own dtype and encoding. */
ingot_status ingot_strided_dense(ingot_storage *storage, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                 ingot_tensor **out, ingot_error *err);

/* The storage that a strided tensor reads directly, or NULL. */
ingot_storage *ingot_strided_storage(const ingot_tensor *tensor);

/* Fails if that storage has since been overwritten by one too short for the tensor. */
ingot_status ingot_strided_check(const ingot_tensor *tensor, ingot_error *err);

/* The storage that says which device a tensor is on, or NULL if it reads none. */
ingot_storage *ingot_first_storage(const ingot_tensor *tensor);

/* How to gather from a tensor's row-major order: straight from its buffer, where that starts with its values. */
ingot_gather_source ingot_source_of(const ingot_tensor *tensor);

/* If a range of any tensor is whole consecutive bytes of a buffer: that buffer, and their offset. Otherwise NULL. */
const ingot_buffer *ingot_strided_run(const ingot_tensor *tensor, uint64_t first, uint64_t count, uint64_t *offset);

/* The `panel_rows` of a tensor whose stored values are closest together along `axis`, which is not its last. */
uint64_t ingot_panel_rows_along(const ingot_tensor *tensor, size_t axis);

#endif
