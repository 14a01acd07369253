/* Validating a layout, and the spans and offsets that follow from it. */
#include "layout/geometry.h"

#include <inttypes.h>

#include "dtype/dtype.h"

#define TEXT_OF(list) ingot_format_shape((list).items, (list).count).text

static const char *flaw_of(const uint64_t *extents, size_t count, uint64_t *product) {
    if (count == 0) return "has no axes";
    for (size_t k = 0; k < count; k++) {
        if (extents[k] == 0) return "has an extent of 0";
    }
    return ingot_checked_product(extents, count, product) ? NULL : "has more units than 64 bits can count";
}

ingot_status ingot_stored_shape_check(const uint64_t *shape, size_t rank, ingot_error *err) {
    INGOT_REQUIRE(shape || rank == 0, err);
    INGOT_TRY(ingot_rank_check(rank, err));
    uint64_t units;
    const char *flaw = flaw_of(shape, rank, &units);
    return flaw ? ingot_fail(err, INGOT_ERR_BAD_SHAPE, "shape %s %s", ingot_format_shape(shape, rank).text, flaw)
                : INGOT_OK;
}

ingot_status ingot_dimensions_check(ingot_numbers dimensions, uint64_t *units, ingot_error *err) {
    const char *flaw = flaw_of(dimensions.items, dimensions.count, units);
    return flaw ? ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "a component of dimensions %s %s", TEXT_OF(dimensions), flaw)
                : INGOT_OK;
}

static bool has_zero(ingot_numbers list) {
    for (size_t k = 0; k < list.count; k++) {
        if (list.items[k] == 0) return true;
    }
    return false;
}

ingot_status ingot_tiles_check(const ingot_layout *layout, size_t rank, ingot_error *err) {
    if (layout->tile_shape.count != rank || has_zero(layout->tile_shape)) {
        return ingot_fail(err, INGOT_ERR_BAD_TILE, "tile shape %s must have %zu entries above 0",
                          TEXT_OF(layout->tile_shape), rank);
    }
    if (layout->tile_strides_in_elements.count != rank) {
        return ingot_fail(err, INGOT_ERR_BAD_TILE, "there are %zu tile strides for %zu axes",
                          layout->tile_strides_in_elements.count, rank);
    }
    if (layout->axis_order.count != rank || !ingot_is_permutation(layout->axis_order.items, rank)) {
        return ingot_fail(err, INGOT_ERR_BAD_TILE, "axis order %s is not a permutation of %zu axes",
                          TEXT_OF(layout->axis_order), rank);
    }
    return INGOT_OK;
}

static const char *padding_flaw(ingot_numbers padded, const uint64_t *shape, size_t rank) {
    if (padded.count != rank) return "differs in rank from";
    for (size_t k = 0; k < rank; k++) {
        if (padded.items[k] < shape[k]) return "is shorter on one axis than";
    }
    if (ingot_same_shape(padded.items, rank, shape, rank)) return "adds nothing to";
    uint64_t units;
    return ingot_checked_product(padded.items, rank, &units) ? NULL : "overflows 64 bits, unlike";
}

static ingot_status find_padded(const ingot_padding *padding, const uint64_t *shape, size_t rank, const uint64_t **out,
                                ingot_error *err) {
    *out = shape;
    if (padding->kind == INGOT_PADDING_EXACT) return INGOT_OK;
    *out = padding->padded_dimensions.items;
    const char *flaw = padding_flaw(padding->padded_dimensions, shape, rank);
    if (!flaw) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_PADDING, "padded shape %s %s shape %s", TEXT_OF(padding->padded_dimensions),
                      flaw, ingot_format_shape(shape, rank).text);
}

ingot_status ingot_round_to_tiles(const uint64_t *shape, const uint64_t *tile, size_t rank, uint64_t *out,
                                  ingot_error *err) {
    for (size_t k = 0; k < rank; k++) {
        if (!ingot_checked_add(shape[k], tile[k] - 1, &out[k])) {
            return ingot_fail(err, INGOT_ERR_OVERFLOW, "rounding %" PRIu64 " up to a multiple of %" PRIu64 " overflows",
                              shape[k], tile[k]);
        }
        out[k] -= out[k] % tile[k];
    }
    return INGOT_OK;
}

static ingot_status check_tile_padding(const ingot_layout *layout, const uint64_t *shape, const uint64_t *padded,
                                       size_t rank, ingot_error *err) {
    uint64_t least[INGOT_MAX_RANK];
    INGOT_TRY(ingot_round_to_tiles(shape, layout->tile_shape.items, rank, least, err));
    if (ingot_same_shape(padded, rank, least, rank)) return INGOT_OK;
    const ingot_status status =
        layout->padding.kind == INGOT_PADDING_EXACT ? INGOT_ERR_PADDING_REQUIRED : INGOT_ERR_PADDING_NOT_MINIMAL;
    return ingot_fail(err, status, "tiles of %s need shape %s padded to %s, not %s", TEXT_OF(layout->tile_shape),
                      ingot_format_shape(shape, rank).text, ingot_format_shape(least, rank).text,
                      ingot_format_shape(padded, rank).text);
}

static ingot_status check_strides(ingot_numbers strides, size_t rank, ingot_error *err) {
    if (strides.count == rank && !has_zero(strides)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_STRIDES, "strides %s must have %zu entries above 0", TEXT_OF(strides), rank);
}

/* Grows `*span` by each axis in order of rising stride. Each must step over all that lies within it. */
static ingot_status nest_axes(const uint64_t *extents, const uint64_t *strides, size_t rank, uint64_t *span,
                              ingot_error *err) {
    size_t order[INGOT_MAX_RANK], count = 0;
    for (size_t k = 0; k < rank; k++) {
        if (extents[k] == 1) continue;
        size_t place = count++;
        for (; place > 0 && strides[order[place - 1]] > strides[k]; place--) order[place] = order[place - 1];
        order[place] = k;
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t extent = extents[order[i]], stride = strides[order[i]];
        if (stride < *span) {
            return ingot_fail(err, INGOT_ERR_OVERLAP,
                              "stride %" PRIu64 " falls inside the %" PRIu64 " units that it must step over", stride,
                              *span);
        }
        uint64_t reach;
        if (!ingot_checked_mul(extent - 1, stride, &reach) || !ingot_checked_add(*span, reach, span)) {
            return ingot_fail(err, INGOT_ERR_OVERFLOW, "the span of %" PRIu64 " steps of %" PRIu64 " overflows 64 bits",
                              extent, stride);
        }
    }
    return INGOT_OK;
}

static void resolve_contiguous(ingot_geometry *out) {
    out->span = 1;
    for (size_t k = out->rank; k-- > 0; out->span *= out->axes[k].padded) out->axes[k].stride = out->span;
}

static ingot_status resolve_strided(const ingot_layout *layout, const uint64_t *padded, ingot_geometry *out,
                                    ingot_error *err) {
    INGOT_TRY(check_strides(layout->strides_in_elements, out->rank, err));
    const uint64_t *strides = layout->strides_in_elements.items;
    /* An axis of extent 1 may have any stride, even one too large for signed arithmetic. */
    for (size_t k = 0; k < out->rank; k++) out->axes[k].stride = padded[k] > 1 ? strides[k] : 1;
    out->span = 1;
    return nest_axes(padded, strides, out->rank, &out->span, err);
}

static void set_tiles(ingot_axis *axis, uint64_t tile, uint64_t tile_stride) {
    if (tile == axis->padded || tile_stride == tile * axis->stride) return;
    if (tile == 1) {
        axis->stride = tile_stride;
    } else {
        axis->tile = tile;
        axis->tile_stride = tile_stride;
    }
}

static ingot_status resolve_tiled(const ingot_layout *layout, const uint64_t *shape, const uint64_t *padded,
                                  ingot_geometry *out, ingot_error *err) {
    INGOT_TRY(check_tile_padding(layout, shape, padded, out->rank, err));
    INGOT_TRY(check_strides(layout->tile_strides_in_elements, out->rank, err));
    const uint64_t *tile = layout->tile_shape.items, *strides = layout->tile_strides_in_elements.items;
    out->span = 1;
    for (size_t k = out->rank; k-- > 0; out->span *= tile[k]) out->axes[k].stride = out->span;
    uint64_t grid[INGOT_MAX_RANK];
    for (size_t j = 0; j < out->rank; j++) {
        const uint64_t k = layout->axis_order.items[j];
        grid[j] = padded[k] / tile[k];
        set_tiles(&out->axes[k], tile[k], strides[j]);
    }
    return nest_axes(grid, strides, out->rank, &out->span, err);
}

ingot_status ingot_geometry_resolve(const ingot_layout *layout, const uint64_t *shape, size_t rank,
                                    const ingot_numbers *dimensions, ingot_geometry *out, ingot_error *err) {
    INGOT_TRY(ingot_stored_shape_check(shape, rank, err));
    uint64_t units = 0;
    if (dimensions) INGOT_TRY(ingot_dimensions_check(*dimensions, &units, err));
    if (layout->kind == INGOT_LAYOUT_TILED) INGOT_TRY(ingot_tiles_check(layout, rank, err));
    const uint64_t *padded;
    INGOT_TRY(find_padded(&layout->padding, shape, rank, &padded, err));
    out->rank = rank;
    for (size_t k = 0; k < rank; k++) out->axes[k] = (ingot_axis){.extent = shape[k], .padded = padded[k]};

    if (layout->kind == INGOT_LAYOUT_CONTIGUOUS) {
        resolve_contiguous(out);
        if (!dimensions || ingot_same_shape(dimensions->items, dimensions->count, padded, rank)) return INGOT_OK;
        return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "a contiguous layout needs dimensions %s, not %s",
                          ingot_format_shape(padded, rank).text, TEXT_OF(*dimensions));
    }
    INGOT_TRY(layout->kind == INGOT_LAYOUT_TILED ? resolve_tiled(layout, shape, padded, out, err)
                                                 : resolve_strided(layout, padded, out, err));
    if (!dimensions || out->span == units) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SPAN_MISMATCH,
                      "the layout spans %" PRIu64 " units, but dimensions %s hold %" PRIu64, out->span,
                      TEXT_OF(*dimensions), units);
}

ingot_status ingot_geometry_of_values(const ingot_layout *layout, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                      ingot_geometry *out, uint64_t *bytes, ingot_error *err) {
    static const ingot_layout exactly_contiguous = {0};
    INGOT_TRY(ingot_dtype_check(dtype, err));
    INGOT_TRY(ingot_stored_shape_check(shape, rank, err));
    INGOT_TRY(ingot_check_rows_of_blocks(dtype, shape, rank, err));
    const uint64_t unit = ingot_unit_elements(dtype);
    uint64_t in_units[INGOT_MAX_RANK], elements;
    for (size_t k = 0; k < rank; k++) in_units[k] = k + 1 < rank ? shape[k] : shape[k] / unit;
    INGOT_TRY(ingot_geometry_resolve(layout ? layout : &exactly_contiguous, in_units, rank, NULL, out, err));
    if (!ingot_checked_mul(out->span, unit, &elements)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the values in %" PRIu64 " %s blocks overflow 64 bits", out->span,
                          ingot_dtype_name(dtype));
    }
    return ingot_dtype_storage_bytes(dtype, elements, bytes, err);
}

bool ingot_geometry_has_tiles(const ingot_geometry *geometry) {
    for (size_t k = 0; k < geometry->rank; k++) {
        if (geometry->axes[k].tile) return true;
    }
    return false;
}

ingot_status ingot_layout_validate(const ingot_layout *layout, const uint64_t *shape, size_t rank,
                                   const uint64_t *dimensions, size_t dimension_count, ingot_error *err) {
    INGOT_REQUIRE(layout && (dimensions || dimension_count == 0), err);
    ingot_geometry geometry;
    return ingot_geometry_resolve(layout, shape, rank, &(ingot_numbers){(uint64_t *)dimensions, dimension_count},
                                  &geometry, err);
}

ingot_status ingot_layout_span(const ingot_layout *layout, const uint64_t *shape, size_t rank, uint64_t *out,
                               ingot_error *err) {
    INGOT_REQUIRE(layout && out, err);
    ingot_geometry geometry;
    INGOT_TRY(ingot_geometry_resolve(layout, shape, rank, NULL, &geometry, err));
    *out = geometry.span;
    return INGOT_OK;
}

ingot_status ingot_layout_offset(const ingot_layout *layout, const uint64_t *shape, size_t rank, const uint64_t *index,
                                 uint64_t *out, ingot_error *err) {
    INGOT_REQUIRE(layout && index && out, err);
    ingot_geometry geometry;
    INGOT_TRY(ingot_geometry_resolve(layout, shape, rank, NULL, &geometry, err));
    uint64_t offset = 0;
    for (size_t k = 0; k < rank; k++) {
        if (index[k] >= geometry.axes[k].padded) {
            return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                              "index %s is past the %" PRIu64 " coordinates of axis %zu",
                              ingot_format_shape(index, rank).text, geometry.axes[k].padded, k);
        }
        offset += ingot_axis_offset(&geometry.axes[k], index[k]);
    }
    *out = offset;
    return INGOT_OK;
}

ingot_status ingot_layout_bytes(const ingot_layout *layout, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                uint64_t *out, ingot_error *err) {
    INGOT_REQUIRE(out, err);
    ingot_geometry geometry;
    return ingot_geometry_of_values(layout, dtype, shape, rank, &geometry, out, err);
}
