/* Strided copies from sources that only give consecutive runs, such as files, in few reads and bounded memory. */
#ifndef INGOT_TENSOR_GATHER_H
#define INGOT_TENSOR_GATHER_H

#include "tensor/tensor.h"

/* The units of `dtype` in a buffer, or else a tensor's values in row-major order, read as `dtype`. */
typedef struct {
    ingot_dtype dtype;
    const ingot_buffer *buffer;
    const ingot_tensor *tensor;
} ingot_gather_source;

/* The nest counts units of the source's dtype, stays within the source, and is used up. */
ingot_status ingot_gather(ingot_reader *reader, const ingot_gather_source *source, ingot_nest *nest, uint8_t *dst,
                          ingot_error *err);

#endif
