/* Physical layouts: where each index of a shape lies in raw storage.
 *
 * Shapes, strides, offsets and spans count storage units. A layout does not know its shape or its unit, and making one
 * validates nothing. Layouts never change, so threads may share them. A call that makes one gives it to the caller to
 * free, or on failure sets `*out` to NULL. */
#ifndef INGOT_LAYOUT_H
#define INGOT_LAYOUT_H

#include <ingot/dtype.h>
#include <ingot/shape.h>

INGOT_BEGIN_DECLS

typedef struct ingot_layout ingot_layout;

typedef enum ingot_layout_kind {
    INGOT_LAYOUT_CONTIGUOUS = 0,
    INGOT_LAYOUT_STRIDED = 1,
    INGOT_LAYOUT_TILED = 2
} ingot_layout_kind;

/* ---- Making layouts */

/* Makes a row-major layout. `padded` is the shape with its zero-filled padding, of `rank` extents, or NULL for none. */
INGOT_API ingot_status ingot_layout_contiguous(const uint64_t *padded, size_t rank, ingot_layout **out,
                                               ingot_error *err);

/* Makes a layout in which index i lies at the sum of i[k] * strides[k]. `padded` is the shape with its zero-filled
 * padding, or NULL for none. Both have `rank` entries. */
INGOT_API ingot_status ingot_layout_strided(const uint64_t *strides, const uint64_t *padded, size_t rank,
                                            ingot_layout **out, ingot_error *err);

/* Makes a layout of tiles, each dense and row-major. Axis j of the grid of tiles runs along axis `axis_order[j]` of the
 * shape, and neighbouring tiles on it start `tile_strides[j]` apart. `padded` is the shape with its zero-filled
 * padding, or NULL for none. Every array has `rank` entries. */
INGOT_API ingot_status ingot_layout_tiled(const uint64_t *tile_shape, const size_t *axis_order,
                                          const uint64_t *tile_strides, const uint64_t *padded, size_t rank,
                                          ingot_layout **out, ingot_error *err);

/* Makes the tiled layout of `shape` that has no gaps and the least padding. A NULL `axis_order` makes the grid
 * row-major. Both shapes count units, which are blocks for a quantized dtype: ingot_tensor_tiles_for() counts
 * values. */
INGOT_API ingot_status ingot_layout_tiles_for(const uint64_t *shape, const uint64_t *tile_shape,
                                              const size_t *axis_order, size_t rank, ingot_layout **out,
                                              ingot_error *err);

/* Parses a layout's JSON, which docs/layouts.md describes. Fails with INGOT_ERR_BAD_JSON. */
INGOT_API ingot_status ingot_layout_from_json(const char *text, size_t length, ingot_layout **out, ingot_error *err);

/* The layout's canonical JSON. Free it with ingot_free(). */
INGOT_API ingot_status ingot_layout_to_json(const ingot_layout *layout, char **out, ingot_error *err);

/* Makes a copy of the layout. */
INGOT_API ingot_status ingot_layout_clone(const ingot_layout *layout, ingot_layout **out, ingot_error *err);

/* Frees a layout. Takes NULL. */
INGOT_API void ingot_layout_free(ingot_layout *layout);

/* ---- Facts */

/* Whether two layouts have the same kind and fields. Layouts that merely give the same offsets are not equal. */
INGOT_API bool ingot_layout_equal(const ingot_layout *a, const ingot_layout *b);

/* Whether the layout is contiguous, strided or tiled. */
INGOT_API ingot_layout_kind ingot_layout_kind_of(const ingot_layout *layout);

/* The shape with its padding, which the layout owns, with its length in `*count`. NULL if there is no padding. */
INGOT_API const uint64_t *ingot_layout_padded_shape(const ingot_layout *layout, size_t *count);

/* The strides of a strided layout's units or a tiled layout's tiles, which the layout owns, with their number in
 * `*count`. NULL for a contiguous layout. */
INGOT_API const uint64_t *ingot_layout_strides(const ingot_layout *layout, size_t *count);

/* The shape of a tile, which the layout owns, with its length in `*count`. NULL unless the layout is tiled. */
INGOT_API const uint64_t *ingot_layout_tile_shape(const ingot_layout *layout, size_t *count);

/* The axis of the shape that each axis of the grid runs along. The layout owns the list, whose length goes to `*count`.
 * NULL unless the layout is tiled. */
INGOT_API const size_t *ingot_layout_axis_order(const ingot_layout *layout, size_t *count);

/* ---- Using layouts */

/* Checks that the layout maps `shape` onto a component of these dimensions. The first failure is reported, in the order
 * INGOT_ERR_BAD_SHAPE, _BAD_COMPONENT, _BAD_TILE, _BAD_PADDING, _SHAPE_MISMATCH, _PADDING_REQUIRED or
 * _PADDING_NOT_MINIMAL, _BAD_STRIDES, _OVERLAP or _OVERFLOW, _SPAN_MISMATCH. */
INGOT_API ingot_status ingot_layout_validate(const ingot_layout *layout, const uint64_t *shape, size_t rank,
                                             const uint64_t *dimensions, size_t dimension_count, ingot_error *err);

/* How many units of storage `shape` needs in this layout, with padding and gaps. Fails as ingot_layout_validate()
 * does. */
INGOT_API ingot_status ingot_layout_span(const ingot_layout *layout, const uint64_t *shape, size_t rank, uint64_t *out,
                                         ingot_error *err);

/* The unit at which `index` of `shape` lies. It may be in the padding; past that is INGOT_ERR_INDEX_OUT_OF_BOUNDS. Also
 * fails as ingot_layout_validate() does. */
INGOT_API ingot_status ingot_layout_offset(const ingot_layout *layout, const uint64_t *shape, size_t rank,
                                           const uint64_t *index, uint64_t *out, ingot_error *err);

/* The bytes that a `shape` of values takes in the layout, or row-major if that is NULL. The layout's unit is a block
 * along the last axis if the dtype is quantized, and otherwise an element, even one narrower than a byte. Fails as
 * ingot_layout_validate() does. */
INGOT_API ingot_status ingot_layout_bytes(const ingot_layout *layout, ingot_dtype dtype, const uint64_t *shape,
                                          size_t rank, uint64_t *out, ingot_error *err);

/* Moves a `shape` of stored values from one layout to another, on the calling thread, and zeroes the padding and the
 * gaps. A NULL layout is row-major. The sizes must be those that ingot_layout_bytes() gives
 * (INGOT_ERR_STORAGE_TOO_SMALL). Pointers may have any alignment, and the two sides must not overlap. */
INGOT_API ingot_status ingot_layout_repack(ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                           const ingot_layout *from, const void *src, size_t src_size,
                                           const ingot_layout *to, void *dst, size_t dst_size, ingot_error *err);

INGOT_END_DECLS

#endif
