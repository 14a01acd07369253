/* Tensors that are others laid end to end along an axis, which for a stack is a new one. */
#include <ingot/join.h>

#include "base/checked.h"
#include "base/error.h"
#include "layout/shape.h"
#include "tensor/tensor.h"

typedef struct {
    size_t axis;
    uint64_t ends[]; /* For each input, the coordinate of the axis that follows it. */
} joined_state;

static size_t part_at(const ingot_tensor *tensor, uint64_t coordinate) {
    const joined_state *state = tensor->state;
    size_t low = 0, high = tensor->input_count - 1;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (state->ends[middle] > coordinate) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static ingot_status read_joined(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                const ingot_target *target, ingot_error *err) {
    const joined_state *state = tensor->state;
    const size_t axis = state->axis;
    const bool is_stack = tensor->inputs[0]->rank < tensor->rank;
    ingot_region share = *region;
    ingot_target share_target = *target;
    for (size_t k = axis; is_stack && k + 1 < tensor->rank; k++) {
        share.start[k] = region->start[k + 1];
        share.extent[k] = region->extent[k + 1];
        share_target.strides[k] = target->strides[k + 1];
    }
    const uint64_t first = region->start[axis], end = first + region->extent[axis];
    for (uint64_t at = first; at < end;) {
        const size_t part = part_at(tensor, at);
        const uint64_t next = ingot_min(state->ends[part], end);
        if (!is_stack) {
            share.start[axis] = at - (part > 0 ? state->ends[part - 1] : 0);
            share.extent[axis] = next - at;
        }
        share_target.offset = target->offset + (int64_t)(at - first) * target->strides[axis];
        INGOT_TRY(ingot_read_region(reader, tensor->inputs[part], &share, &share_target, err));
        at = next;
    }
    return INGOT_OK;
}

static size_t row_sources(const ingot_tensor *tensor) {
    return ((const joined_state *)tensor->state)->axis + 1 < tensor->rank ? tensor->input_count : 0;
}

static const ingot_tensor_kind joined_kind = {.read = read_joined, .row_sources = row_sources};

static ingot_status widen_to_hold(ingot_dtype *common, ingot_dtype dtype, ingot_error *err) {
    if (dtype == *common) return INGOT_OK;
    if (!ingot_dtype_is_real(dtype) || !ingot_dtype_is_real(*common)) {
        return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "cannot join %s to %s", ingot_dtype_name(dtype),
                          ingot_dtype_name(*common));
    }
    *common = dtype == INGOT_DTYPE_F64 || *common == INGOT_DTYPE_F64 ? INGOT_DTYPE_F64 : INGOT_DTYPE_F32;
    return INGOT_OK;
}

/* `free_axis` may differ. It is past the rank if none may. */
static ingot_status check_alike(const ingot_tensor *first, const ingot_tensor *other, size_t free_axis,
                                ingot_error *err) {
    bool is_alike = first->rank == other->rank;
    for (size_t k = 0; is_alike && k < first->rank; k++)
        is_alike = k == free_axis || first->shape[k] == other->shape[k];
    if (is_alike) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "cannot join %s to %s",
                      ingot_format_shape(other->shape, other->rank).text,
                      ingot_format_shape(first->shape, first->rank).text);
}

static ingot_status join(ingot_tensor *const *parts, size_t count, size_t axis, bool is_stack, ingot_tensor **out,
                         ingot_error *err) {
    *out = NULL;
    if (count == 0 || !parts || !parts[0])
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "there is no tensor to join");
    const size_t rank = parts[0]->rank + is_stack;
    INGOT_TRY(ingot_rank_check(rank, err));
    if (axis >= rank)
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS, "a tensor of rank %zu has no axis %zu", rank, axis);

    uint64_t shape[INGOT_MAX_RANK] = {0};
    for (size_t k = 0; k < rank; k++) shape[k] = k == axis ? 0 : parts[0]->shape[k - (is_stack && k > axis)];
    ingot_dtype dtype = parts[0]->dtype;
    for (size_t i = 0; i < count; i++) {
        INGOT_REQUIRE(parts[i], err);
        INGOT_TRY(check_alike(parts[0], parts[i], is_stack ? rank : axis, err));
        INGOT_TRY(widen_to_hold(&dtype, parts[i]->dtype, err));
        if (!ingot_checked_add(shape[axis], is_stack ? 1 : parts[i]->shape[axis], &shape[axis]))
            return ingot_fail(err, INGOT_ERR_OVERFLOW, "the joined axis overflows 64 bits");
    }
    if (is_stack && axis + 1 == rank && ingot_dtype_is_quantized(dtype)) dtype = INGOT_DTYPE_F32;

    const size_t state_size = sizeof(joined_state) + count * sizeof(uint64_t);
    INGOT_TRY(
        ingot_tensor_new(&(ingot_tensor_recipe){&joined_kind, dtype, shape, rank, parts, count, state_size}, out, err));
    joined_state *state = (*out)->state;
    state->axis = axis;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) state->ends[i] = end += is_stack ? 1 : parts[i]->shape[axis];
    return INGOT_OK;
}

ingot_status ingot_tensor_stack(ingot_tensor *const *parts, size_t count, size_t axis, ingot_tensor **out,
                                ingot_error *err) {
    INGOT_REQUIRE(out, err);
    return join(parts, count, axis, true, out, err);
}

ingot_status ingot_tensor_concatenate(ingot_tensor *const *parts, size_t count, size_t axis, ingot_tensor **out,
                                      ingot_error *err) {
    INGOT_REQUIRE(out, err);
    return join(parts, count, axis, false, out, err);
}
