/* Slicing, permuting, reshaping and broadcasting: each rewrites a tensor's frame. */
#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "tensor/strided.h"

static ingot_status check_axis(const ingot_tensor *tensor, size_t axis, ingot_error *err) {
    if (axis < tensor->rank) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS, "a tensor of rank %zu has no axis %zu", tensor->rank, axis);
}

static bool slice_fits(uint64_t start, uint64_t count, int64_t step, uint64_t extent) {
    if (count == 0) return start <= extent;
    uint64_t distance;
    if (start >= extent || !ingot_checked_mul(count - 1, step < 0 ? -(uint64_t)step : (uint64_t)step, &distance)) {
        return false;
    }
    return distance <= (step < 0 ? start : extent - 1 - start);
}

ingot_status ingot_tensor_slice(ingot_tensor *tensor, size_t axis, uint64_t start, uint64_t count, int64_t step,
                                ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    INGOT_TRY(check_axis(tensor, axis, err));
    if (step == 0) return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the step of a slice cannot be 0");
    if (!slice_fits(start, count, step, tensor->shape[axis])) {
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                          "%" PRIu64 " coordinates from %" PRIu64 " in steps of %" PRId64
                          " do not fit axis %zu, of extent %" PRIu64,
                          count, start, step, axis, tensor->shape[axis]);
    }
    ingot_frame frame;
    ingot_frame_of(tensor, &frame);
    frame.shape[axis] = count;
    if (count > 0) frame.start += (int64_t)start * frame.strides[axis];
    if (count > 1) frame.strides[axis] *= step;
    return ingot_strided_new(&frame, out, err);
}

ingot_status ingot_tensor_permute(ingot_tensor *tensor, const size_t *axes, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out && (axes || tensor->rank == 0), err);
    *out = NULL;
    const size_t rank = tensor->rank;
    uint64_t order[INGOT_MAX_RANK] = {0};
    for (size_t k = 0; k < rank; k++) order[k] = axes[k];
    if (!ingot_is_permutation(order, rank)) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%s is not a permutation of %zu axes",
                          ingot_format_shape(order, rank).text, rank);
    }
    ingot_frame old;
    ingot_frame_of(tensor, &old);
    ingot_frame frame = old;
    for (size_t k = 0; k < rank; k++) {
        frame.shape[k] = old.shape[order[k]];
        frame.strides[k] = old.strides[order[k]];
    }
    return ingot_strided_new(&frame, out, err);
}

ingot_status ingot_tensor_transpose(ingot_tensor *tensor, size_t first, size_t second, ingot_tensor **out,
                                    ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    INGOT_TRY(check_axis(tensor, ingot_max(first, second), err));
    size_t axes[INGOT_MAX_RANK];
    for (size_t k = 0; k < tensor->rank; k++) axes[k] = k == first ? second : k == second ? first : k;
    return ingot_tensor_permute(tensor, axes, out, err);
}

/* Finds strides that give `frame` the row-major order of the non-empty `old`. Each new axis, from the last, is cut
 * from a stretch of evenly spaced elements, which grows by old axes for as long as they continue it. */
static bool restride(const ingot_frame *old, ingot_frame *frame) {
    uint64_t stretch = 1, spacing = 1;
    size_t unused = old->rank;
    for (size_t k = frame->rank; k-- > 0;) {
        while (stretch % frame->shape[k] != 0) {
            const uint64_t extent = old->shape[--unused], stride = (uint64_t)old->strides[unused];
            if (extent == 1) continue;
            if (stretch == 1) spacing = stride;
            if (stride != spacing * stretch) return false;
            stretch *= extent;
        }
        frame->strides[k] = (int64_t)spacing;
        spacing *= frame->shape[k];
        stretch /= frame->shape[k];
    }
    return true;
}

/* The frame with a caller's shape and row-major strides, over what `old` is over. */
static ingot_status reframe(const ingot_frame *old, const uint64_t *shape, size_t rank, ingot_frame *out,
                            ingot_error *err) {
    INGOT_TRY(ingot_frame_dense(out, old->dtype, shape, rank, err));
    out->storage = old->storage;
    out->base = old->base;
    out->start = old->start;
    return INGOT_OK;
}

static ingot_status fail_mismatch(const char *action, const ingot_tensor *tensor, const ingot_frame *frame,
                                  ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "cannot %s %s to %s", action,
                      ingot_format_shape(tensor->shape, tensor->rank).text,
                      ingot_format_shape(frame->shape, frame->rank).text);
}

ingot_status ingot_tensor_reshape(ingot_tensor *tensor, const uint64_t *shape, size_t rank, ingot_tensor **out,
                                  ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    ingot_frame old, frame;
    ingot_frame_of(tensor, &old);
    INGOT_TRY(reframe(&old, shape, rank, &frame, err));
    if (ingot_shape_product(shape, rank) != tensor->elements) return fail_mismatch("reshape", tensor, &frame, err);
    if (tensor->elements > 0 && !restride(&old, &frame)) {
        INGOT_TRY(ingot_frame_dense(&frame, tensor->dtype, shape, rank, err));
        frame.base = tensor;
    }
    return ingot_strided_new(&frame, out, err);
}

ingot_status ingot_tensor_broadcast(ingot_tensor *tensor, const uint64_t *shape, size_t rank, ingot_tensor **out,
                                    ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    ingot_frame old, frame;
    ingot_frame_of(tensor, &old);
    INGOT_TRY(reframe(&old, shape, rank, &frame, err));
    if (rank < old.rank) return fail_mismatch("broadcast", tensor, &frame, err);
    const size_t added = rank - old.rank;
    for (size_t k = 0; k < rank; k++) {
        const bool repeats = k < added || old.shape[k - added] == 1;
        if (!repeats && old.shape[k - added] != shape[k]) return fail_mismatch("broadcast", tensor, &frame, err);
        frame.strides[k] = repeats ? 0 : old.strides[k - added];
    }
    return ingot_strided_new(&frame, out, err);
}
