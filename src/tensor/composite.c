/* A tensor made of boxes, each another tensor. */
#include <string.h>

#include "tensor/kinds.h"

/* The part's share of the region, in the part's own coordinates, and where that goes. False if it has none. */
static bool find_share(const ingot_tensor *part, const uint64_t *offsets, const ingot_region *region,
                       ingot_region *share, ingot_target *target) {
    for (size_t k = 0; k < part->rank; k++) {
        const uint64_t first = ingot_max(region->start[k], offsets[k]);
        const uint64_t end = ingot_min(region->start[k] + region->extent[k], offsets[k] + part->shape[k]);
        if (first >= end) return false;
        share->start[k] = first - offsets[k];
        share->extent[k] = end - first;
        target->offset += (int64_t)(first - region->start[k]) * target->strides[k];
    }
    return true;
}

static ingot_status read_composite(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   const ingot_target *target, ingot_error *err) {
    const uint64_t *offsets = tensor->state;
    ingot_target share_target = *target;
    for (size_t i = 0; i < tensor->input_count; i++) {
        ingot_region share;
        share_target.offset = target->offset;
        if (!find_share(tensor->inputs[i], offsets + i * tensor->rank, region, &share, &share_target)) continue;
        INGOT_TRY(ingot_read_region(reader, tensor->inputs[i], &share, &share_target, err));
    }
    return INGOT_OK;
}

static size_t row_sources(const ingot_tensor *tensor) {
    const size_t last = tensor->rank - 1;
    for (size_t i = 0; i < tensor->input_count; i++) {
        if (tensor->inputs[i]->shape[last] != tensor->shape[last]) return 0;
    }
    return tensor->input_count;
}

static const ingot_tensor_kind composite_kind = {.read = read_composite, .row_sources = row_sources};

/* Parts differ in dtype only where they are floats or blocks. */
static ingot_dtype common_dtype(ingot_tensor *const *parts, size_t count) {
    ingot_dtype common = parts[0]->dtype;
    for (size_t i = 1; i < count; i++) {
        if (parts[i]->dtype == INGOT_DTYPE_F64) return INGOT_DTYPE_F64;
        if (parts[i]->dtype != common && common != INGOT_DTYPE_F64) common = INGOT_DTYPE_F32;
    }
    return common;
}

ingot_status ingot_composite_new(const uint64_t *shape, size_t rank, ingot_tensor *const *parts,
                                 const uint64_t *offsets, size_t count, ingot_tensor **out, ingot_error *err) {
    for (size_t i = 0; i < count; i++) {
        INGOT_ASSERT(parts[i]->rank == rank);
        for (size_t k = 0; k < rank; k++) INGOT_ASSERT(offsets[i * rank + k] + parts[i]->shape[k] <= shape[k]);
    }
    const ingot_tensor_recipe recipe = {&composite_kind, common_dtype(parts, count),    shape, rank, parts,
                                        count,           count * rank * sizeof *offsets};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    memcpy((*out)->state, offsets, recipe.state_size);
    return INGOT_OK;
}
