/* Inside a tensor, and how to add a kind of tensor.
 *
 * A kind only has to produce a region of its own values in its own dtype. ingot_read_region() does the rest: other
 * dtypes, cuts through blocks, and keeping memory bounded. */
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
    /* How many of the first inputs the tensor is made of, if it does nothing but move their whole rows; otherwise 0.
     * May be NULL. A kind that has this keeps only plain values in its state when the answer is not 0. */
    size_t (*row_sources)(const ingot_tensor *tensor);
    void (*destroy)(ingot_tensor *tensor); /* Frees what the state holds. May be NULL. */
} ingot_tensor_kind;

enum {
    INGOT_PANEL_ELEMENTS = 1 << 20,
    INGOT_TALLEST_PANEL = 4096, /* Leaves a panel 256 columns. */
    INGOT_DEEPEST_TENSOR = 64,  /* Reading recurses through inputs, so this bounds its stack. */
};

struct ingot_tensor {
    ingot_refcount references;
    const ingot_tensor_kind *kind;
    ingot_dtype dtype; /* If it is quantized, each row is whole stored blocks. */
    unsigned depth;
    size_t rank;
    uint64_t *shape;
    uint64_t elements;
    /* How many rows must be read together for reading to be fast, up to INGOT_TALLEST_PANEL; 0 if any range is.
     * It starts as the largest among the inputs. */
    uint64_t panel_rows;
    size_t input_count;
    ingot_tensor **inputs; /* Retained. An entry may be NULL. */
    size_t state_size;
    void *state; /* The kind's own, zero-filled at first. */
};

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

/* The kind's `row_sources`, or 0. */
size_t ingot_tensor_row_sources(const ingot_tensor *view);

/* The same view over other row sources, which have the shapes of its own and all one dtype. The result has it too. */
ingot_status ingot_tensor_rebuild(const ingot_tensor *view, ingot_tensor *const *sources, ingot_tensor **out,
                                  ingot_error *err);

/* ---- For use inside `read` and `compute` */

/* Aligned scratch memory, or NULL. */
void *ingot_reader_take(ingot_reader *reader, size_t size);

void ingot_target_dense(ingot_target *target, ingot_dtype dtype, void *data, const uint64_t *extent, size_t rank);

/* Copies values of the target's dtype into it, from element `offset` of `values` with the given strides. */
void ingot_target_fill(const ingot_target *target, const uint64_t *extent, size_t rank, const uint8_t *values,
                       int64_t offset, const int64_t *strides);

/* Any non-empty region, as the target's dtype. */
ingot_status ingot_read_region(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                               const ingot_target *target, ingot_error *err);

/* Reads the region as two, cut across `axis`, where its extent is above 1. No block is cut. */
ingot_status ingot_read_halves(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                               const ingot_target *target, size_t axis, ingot_error *err);

/* A region into aligned scratch memory that the caller may change. */
ingot_status ingot_read_to_scratch(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   ingot_dtype dtype, void **values, ingot_error *err);

/* The same, but the values may be the stored bytes themselves, at any alignment. */
ingot_status ingot_read_in_place(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                 ingot_dtype dtype, const uint8_t **values, ingot_error *err);

/* Row-major positions from `first`, as consecutive elements from element `offset` of `dst`. For a quantized dtype, the
 * rows, `first`, `count` and `offset` are all whole blocks of it. */
ingot_status ingot_read_run(ingot_reader *reader, const ingot_tensor *tensor, uint64_t first, uint64_t count,
                            ingot_dtype dtype, uint8_t *dst, uint64_t offset, ingot_error *err);

#endif
