/* Tensors in a physical layout. Most layouts are only strides; this kind is for the others. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "layout/repack.h"
#include "tensor/kinds.h"
#include "tensor/strided.h"

typedef struct {
    ingot_reader *reader;
    ingot_gather_source source;
    uint8_t *dst;
    ingot_error *err;
} gathering;

static ingot_status gather_nest(void *context, ingot_nest *nest) {
    const gathering *job = context;
    return ingot_gather(job->reader, &job->source, nest, job->dst, job->err);
}

static ingot_status read_laid_out(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                  const ingot_target *target, ingot_error *err) {
    const size_t last = tensor->rank - 1;
    const uint64_t unit = ingot_unit_elements(tensor->dtype);
    ingot_region units = *region;
    units.start[last] /= unit;
    units.extent[last] /= unit;
    int64_t strides[INGOT_MAX_RANK];
    for (size_t k = 0; k <= last; k++) strides[k] = k < last ? target->strides[k] / (int64_t)unit : target->strides[k];
    ingot_side to;
    ingot_side_of_strides(&units, strides, tensor->rank, target->offset / (int64_t)unit, &to);
    gathering job = {reader, ingot_source_of(tensor->inputs[0]), target->data, err};
    return ingot_visit_nests(tensor->state, &to, &units, gather_nest, &job);
}

static const ingot_tensor_kind laid_out_kind = {.read = read_laid_out};

/* A row uses only part of each tile that it crosses, so rows are read by whole tiles. */
static uint64_t panel_rows_of(const ingot_tensor *tensor, const ingot_geometry *geometry) {
    const size_t last = tensor->rank - 1;
    const ingot_axis *columns = &geometry->axes[last];
    const uint64_t column_step = columns->tile ? columns->tile_stride : columns->stride;
    for (size_t k = 0; k < last; k++) {
        if (geometry->axes[k].extent > 1 && geometry->axes[k].stride < column_step)
            return ingot_panel_rows_along(tensor, k);
    }
    return 0;
}

ingot_status ingot_laid_out_new(ingot_storage *storage, ingot_dtype dtype, const ingot_geometry *geometry,
                                ingot_tensor **out, ingot_error *err) {
    INGOT_ASSERT(geometry->rank > 0);
    const size_t last = geometry->rank - 1;
    const uint64_t unit = ingot_unit_elements(dtype), stored = geometry->span * unit;
    uint64_t elements;
    INGOT_TRY(ingot_shape_check(&stored, 1, &elements, err));
    ingot_frame frame = {.storage = storage, .dtype = dtype, .rank = geometry->rank};
    for (size_t k = 0; k <= last; k++) {
        frame.shape[k] = geometry->axes[k].extent * (k < last ? 1 : unit);
        frame.strides[k] = (int64_t)(geometry->axes[k].stride * (k < last ? unit : 1));
    }
    if (!ingot_geometry_has_tiles(geometry) && (unit == 1 || frame.strides[last] == 1))
        return ingot_strided_new(&frame, out, err);

    ingot_tensor *flat;
    INGOT_TRY(ingot_strided_dense(storage, dtype, &stored, 1, &flat, err));
    const ingot_tensor_recipe recipe = {&laid_out_kind, dtype, frame.shape, frame.rank, &flat, 1, sizeof(ingot_side)};
    const ingot_status status = ingot_tensor_new(&recipe, out, err);
    ingot_tensor_release(flat);
    if (status != INGOT_OK) return status;
    ((ingot_side *)(*out)->state)->geometry = *geometry;
    (*out)->panel_rows = panel_rows_of(*out, geometry);
    return INGOT_OK;
}

ingot_status ingot_tensor_tiles_for(const ingot_tensor *tensor, const uint64_t *tile_shape, const size_t *axis_order,
                                    ingot_layout **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && tile_shape && out, err);
    *out = NULL;
    INGOT_TRY(ingot_stored_shape_check(tensor->shape, tensor->rank, err));
    const size_t last = tensor->rank - 1;
    const uint64_t unit = ingot_unit_elements(tensor->dtype);
    if (tile_shape[last] % unit != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_TILE,
                          "tiles of %s values cut through %s blocks; make the last extent a multiple of %" PRIu64,
                          ingot_format_shape(tile_shape, tensor->rank).text, ingot_dtype_name(tensor->dtype), unit);
    }
    uint64_t units[INGOT_MAX_RANK], tile_units[INGOT_MAX_RANK];
    memcpy(units, tensor->shape, tensor->rank * sizeof *units);
    memcpy(tile_units, tile_shape, tensor->rank * sizeof *units);
    units[last] /= unit;
    tile_units[last] /= unit;
    return ingot_layout_tiles_for(units, tile_units, axis_order, tensor->rank, out, err);
}
