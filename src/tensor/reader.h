/* Reading any tensor a panel at a time, in memory that depends on the panel and not on the tensor. */
#ifndef INGOT_TENSOR_READER_H
#define INGOT_TENSOR_READER_H

#include <ingot/tensor.h>

#include "base/memory.h"

/* Scratch memory for one thread, used as a stack. Start from zero. */
typedef struct ingot_reader {
    ingot_scratch *levels;
    size_t used, count, capacity;
    /* A tensor that is stored by columns may read a slab of many rows at once, and keep it from one call to the next.
     */
    uint64_t rows_ahead;         /* 0, or how many whole rows are sure to be read next, in about their order. */
    const void *slab;            /* NULL, or what is kept. Set both to zero once those rows are read. */
    struct ingot_reader *keeper; /* NULL, or the slab's memory. */
} ingot_reader;

void ingot_reader_free(ingot_reader *reader);

/* Part of a tensor seen as a matrix: its leading axes flattened, by its last axis. A scalar is 1 x 1. */
typedef struct {
    uint64_t row, rows, column, columns;
} ingot_box;

/* Dense row-major values at any alignment, good until the reader's next call. They are in the tensor's dtype, with the
 * stored bytes untouched, unless the cut splits a quantized block: then they are F32. */
typedef struct {
    ingot_dtype dtype;
    const uint8_t *data;
} ingot_panel;

/* The whole tensor, as a matrix. */
ingot_box ingot_tensor_box(const ingot_tensor *tensor);

ingot_status ingot_reader_range(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                                ingot_panel *out, ingot_error *err);
ingot_status ingot_reader_box(ingot_reader *reader, const ingot_tensor *tensor, ingot_box box, ingot_panel *out,
                              ingot_error *err);

/* False if flat ranges read well. Otherwise the shape of panel to use: a few MiB at most, and a multiple of 256
 * columns or else the whole row. */
bool ingot_tensor_prefers_boxes(const ingot_tensor *tensor, uint64_t *rows, uint64_t *columns);

#endif
