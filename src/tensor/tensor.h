/* Inside a tensor, and how to add a kind of tensor.
 *
 * A tensor is a dtype, a shape, the tensors that it is made from (its inputs), and a kind, which says how. A region is
 * a start and an extent on every axis. A kind only has to produce a region of its own values in its own dtype:
 * ingot_read_region() does the rest, which is other dtypes, cuts through blocks, and keeping memory bounded.
 *
 * To add a kind, of which scaled.c is the shortest:
 *   1. Write `read` if it moves stored values, or `compute` if it works values out. Either gets its inputs' values
 *      from the calls at the end of this file. Threads run it at once, so it changes nothing in the tensor.
 *   2. Write a constructor that calls ingot_tensor_new() and fills in the state. It reads no values.
 *
 * The core's files call one way: reader.c, strided.c, gather.c, region.c, tensor.c. A read comes back up only through
 * a kind's functions. */
#ifndef INGOT_SRC_TENSOR_H
#define INGOT_SRC_TENSOR_H

#include <ingot/tensor.h>

#include "base/memory.h"
#include "dtype/dtype.h"
#include "layout/nest.h"
#include "tensor/reader.h"

/* Where a region's values go: its index i, counted from the region's start, is element offset + the sum of
 * i[k] * strides[k] of `data`. For a quantized dtype the last stride is 1 and the rest are whole blocks. */
typedef struct {
    ingot_dtype dtype;
    uint8_t *data;
    int64_t offset;
    int64_t strides[INGOT_MAX_RANK];
} ingot_target;

/* A kind has `read` or `compute`. Regions are never empty, and are whole blocks if the tensor is quantized. Scratch
 * memory that either takes is given back when it returns. */
typedef struct {
    /* For kinds that move stored values. The region may be of any size, and the target has the tensor's dtype. */
    ingot_status (*read)(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                         const ingot_target *target, ingot_error *err);
    /* For kinds that work values out, as F32 or F64. The region has at most INGOT_PANEL_ELEMENTS values, which go
     * densely to `values`, at any alignment. It runs in the default floating-point mode. */
    ingot_status (*compute)(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                            uint8_t *values, ingot_error *err);
    /* Optional. Where the region lies, if it is whole consecutive bytes of host memory, and otherwise NULL. */
    const uint8_t *(*address)(const ingot_tensor *tensor, const ingot_region *region);
    /* Optional. If the tensor does nothing but move whole rows of its first N inputs, N, and otherwise 0. This lets
     * ingot_tensor_rebuild() make the same move on other inputs, such as their lossless recoding. It copies the state
     * as bytes, so when N is not 0 the state must own nothing. */
    size_t (*row_sources)(const ingot_tensor *tensor);
    void (*destroy)(ingot_tensor *tensor); /* Optional. Frees what the state holds. */
} ingot_tensor_kind;

enum {
    INGOT_PANEL_ELEMENTS = 1 << 20, /* A panel is the piece of a tensor that a worker reads at once. */
    INGOT_TALLEST_PANEL = 4096,     /* In rows. It leaves a panel 256 columns. */
    INGOT_DEEPEST_TENSOR = 64,      /* Reading recurses through inputs, so this bounds its stack. */
};

struct ingot_tensor {
    ingot_refcount references;
    const ingot_tensor_kind *kind;
    ingot_dtype dtype; /* If it is quantized, each row is whole stored blocks. */
    unsigned depth;    /* One more than its deepest input's. */
    size_t rank;
    uint64_t *shape;
    uint64_t elements;
    /* How many rows must be read together for reading to be fast, as in a transposed file, up to INGOT_TALLEST_PANEL.
     * It is 0 if any range reads fast. It starts as the largest among the inputs, and a constructor may raise it. */
    uint64_t panel_rows;
    size_t input_count;
    ingot_tensor **inputs; /* Retained. An entry may be NULL. */
    size_t state_size;
    void *state; /* The kind's own, zero-filled at first. */
};

/* What a new tensor is made of. The shape is copied, and the inputs are retained. */
typedef struct {
    const ingot_tensor_kind *kind;
    ingot_dtype dtype;
    const uint64_t *shape;
    size_t rank;
    ingot_tensor *const *inputs;
    size_t input_count;
    size_t state_size;
} ingot_tensor_recipe;

/* Checks the dtype and the shape, and makes the tensor in one allocation. The caller then fills in its state. */
ingot_status ingot_tensor_new(const ingot_tensor_recipe *recipe, ingot_tensor **out, ingot_error *err);

/* Where a region of any tensor lies, if it is whole consecutive bytes of host memory. Otherwise NULL. */
const uint8_t *ingot_region_address(const ingot_tensor *tensor, const ingot_region *region);

/* If the tensor does nothing but move whole rows of its first N inputs, N. Otherwise 0. */
size_t ingot_tensor_row_sources(const ingot_tensor *view);

/* Makes `view` again with `sources` in place of the inputs whose rows it moves. They have those inputs' shapes, and all
 * one dtype, which the result has too. */
ingot_status ingot_tensor_rebuild(const ingot_tensor *view, ingot_tensor *const *sources, ingot_tensor **out,
                                  ingot_error *err);

/* ---- For use inside `read` and `compute` */

/* Aligned scratch memory, which lasts until the kind's function returns. NULL if memory runs out. */
void *ingot_reader_take(ingot_reader *reader, size_t size);

/* Makes `target` the row-major array at `data` of a region of this extent. */
void ingot_target_dense(ingot_target *target, ingot_dtype dtype, void *data, const uint64_t *extent, size_t rank);

/* Copies values of the target's dtype into it, from element `offset` of `values` with the given strides. */
void ingot_target_fill(const ingot_target *target, const uint64_t *extent, size_t rank, const uint8_t *values,
                       int64_t offset, const int64_t *strides);

/* Reads a non-empty region of any tensor into the target, converting it to the target's dtype. */
ingot_status ingot_read_region(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                               const ingot_target *target, ingot_error *err);

/* Reads the region in two halves, for a kind that finds it too large. They are cut across `axis`, on which its extent
 * must be above 1, and no block is cut. */
ingot_status ingot_read_halves(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                               const ingot_target *target, size_t axis, ingot_error *err);

/* Reads a region as dense `dtype` into aligned scratch memory, which the caller may change. */
ingot_status ingot_read_to_scratch(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   ingot_dtype dtype, void **values, ingot_error *err);

/* Gives a region as dense `dtype`, without a copy if it is stored so. The values are read-only, at any alignment. */
ingot_status ingot_read_in_place(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                 ingot_dtype dtype, const uint8_t **values, ingot_error *err);

/* Reads `count` values from row-major position `first`, to element `offset` of `dst` and on. For a quantized dtype, the
 * rows, `first`, `count` and `offset` are all whole blocks of it. */
ingot_status ingot_read_run(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                            ingot_dtype dtype, uint8_t *dst, uint64_t offset, ingot_error *err);

#endif
