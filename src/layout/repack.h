/* Moving a region from one geometry to another, as a few strided copies. */
#ifndef INGOT_LAYOUT_REPACK_H
#define INGOT_LAYOUT_REPACK_H

#include "layout/geometry.h"

/* One side of a move: index i lies at `origin` plus its offset in the geometry, modulo 2^64. */
typedef struct {
    uint64_t origin;
    ingot_geometry geometry;
} ingot_side;

/* The side on which the region's first index lies at `offset`, and the others follow by `strides`. */
void ingot_side_of_strides(const ingot_region *region, const int64_t *strides, size_t rank, int64_t offset,
                           ingot_side *out);

/* May use the nest up. */
typedef ingot_status (*ingot_nest_visitor)(void *context, ingot_nest *nest);

/* Cuts a non-empty region into nests, each evenly strided on both sides. Stops at a visit that fails. */
ingot_status ingot_visit_nests(const ingot_side *from, const ingot_side *to, const ingot_region *region,
                               ingot_nest_visitor visit, void *context);

/* Copies those nests. */
void ingot_repack_region(const ingot_side *from, const uint8_t *src, const ingot_side *to, uint8_t *dst,
                         const ingot_region *region, size_t unit_bits);

#endif
