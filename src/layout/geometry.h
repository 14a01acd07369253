/* A layout applied to a shape. Whatever its kind, an index's offset is then a sum of one term per axis. */
#ifndef INGOT_LAYOUT_GEOMETRY_H
#define INGOT_LAYOUT_GEOMETRY_H

#include "layout/layout.h"
#include "layout/nest.h"

typedef struct {
    uint64_t extent, padded;
    uint64_t tile;        /* 0 if the whole axis is evenly spaced. */
    uint64_t stride;      /* Between neighbours within a tile. */
    uint64_t tile_stride; /* Between tiles. */
} ingot_axis;

typedef struct {
    size_t rank;
    uint64_t span;
    ingot_axis axes[INGOT_MAX_RANK];
} ingot_geometry;

static inline uint64_t ingot_axis_offset(const ingot_axis *axis, uint64_t i) {
    return axis->tile ? i / axis->tile * axis->tile_stride + i % axis->tile * axis->stride : i * axis->stride;
}

/* Validates the layout for a shape in units, and for a component unless `dimensions` is NULL. */
ingot_status ingot_geometry_resolve(const ingot_layout *layout, const uint64_t *shape, size_t rank,
                                    const ingot_numbers *dimensions, ingot_geometry *out, ingot_error *err);

/* The same for a shape in values of `dtype`, with the bytes that the span takes. `layout` may be NULL. */
ingot_status ingot_geometry_of_values(const ingot_layout *layout, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                      ingot_geometry *out, uint64_t *bytes, ingot_error *err);

bool ingot_geometry_has_tiles(const ingot_geometry *geometry);

/* Steps of validation that others share. A stored shape is neither a scalar nor empty. */
ingot_status ingot_stored_shape_check(const uint64_t *shape, size_t rank, ingot_error *err);
ingot_status ingot_dimensions_check(ingot_numbers dimensions, uint64_t *units, ingot_error *err);
ingot_status ingot_tiles_check(const ingot_layout *layout, size_t rank, ingot_error *err);
ingot_status ingot_round_to_tiles(const uint64_t *shape, const uint64_t *tile, size_t rank, uint64_t *out,
                                  ingot_error *err);

#endif
