/* Which stored bytes a part of a tensor is made from, for advice to their source. It is exact for strides and stacks.
 * Any other kind is taken to read the same share of each input, so it may name too much, or a neighbour's bytes. The
 * parts of a tensor together name all that it reads, unless that is spread very thinly. */
#ifndef INGOT_TENSOR_FOOTPRINT_H
#define INGOT_TENSOR_FOOTPRINT_H

#include "storage/buffer.h"
#include "tensor/reader.h"

/* Bytes of a source that takes advice. They are never none. */
typedef struct {
    const ingot_buffer_source *source;
    uint64_t offset, length;
} ingot_stretch;

typedef void (*ingot_stretch_visitor)(void *context, ingot_stretch stretch);

void ingot_footprint_of_range(const ingot_tensor *tensor, uint64_t first, uint64_t count, ingot_stretch_visitor visit,
                              void *context);
void ingot_footprint_of_box(const ingot_tensor *tensor, ingot_box box, ingot_stretch_visitor visit, void *context);

#endif
