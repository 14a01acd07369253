#include "tensor/footprint.h"

#include <math.h>

#include "base/checked.h"
#include "storage/storage.h"
#include "tensor/strided.h"

/* A storage's elements from `first` to the one before `end`. */
static void visit_elements(const ingot_storage *storage, ingot_dtype dtype, uint64_t first, uint64_t end,
                           ingot_stretch_visitor visit, void *context) {
    const ingot_buffer *buffer = storage->buffer;
    const uint64_t block = ingot_dtype_block_elements(dtype);
    uint64_t offset = ingot_dtype_bytes_of(dtype, first - first % block);
    const uint64_t stop = ingot_min(ingot_dtype_bytes_of(dtype, ingot_round_up(end, block)), buffer->size);
    if (stop <= offset) return;
    const uint64_t length = stop - offset;
    for (; buffer->source.inner; buffer = buffer->source.inner) offset += buffer->offset + buffer->source.inner_offset;
    if (buffer->source.advice) visit(context, (ingot_stretch){&buffer->source, buffer->offset + offset, length});
}

/* Such as every thousandth row: what lies between is better left unread. */
static bool is_sparse(const ingot_frame *frame) {
    enum { LONG_GAP = 1 << 17, MOST_UNREAD_PER_READ = 16 }; /* In values. */
    int64_t lowest, highest;
    if (!ingot_strides_reach(frame->shape, frame->strides, frame->rank, frame->start, &lowest, &highest)) return true;
    const uint64_t per_row = (uint64_t)(highest - lowest) / ingot_shape_product(frame->shape, frame->rank - 1);
    return per_row > LONG_GAP && per_row / MOST_UNREAD_PER_READ > frame->shape[frame->rank - 1];
}

static void visit_strided(const ingot_frame *frame, ingot_box box, ingot_stretch_visitor visit, void *context) {
    const size_t last = frame->rank - 1;
    for (uint64_t done = 0; done < box.rows;) {
        ingot_region region;
        done += ingot_region_of_range(frame->shape, last, box.row + done, box.rows - done, &region);
        region.start[last] = box.column;
        region.extent[last] = box.columns;
        int64_t start = frame->start, lowest, highest;
        for (size_t k = 0; k <= last; k++) start += (int64_t)region.start[k] * frame->strides[k];
        if (!ingot_strides_reach(region.extent, frame->strides, frame->rank, start, &lowest, &highest)) return;
        if (frame->storage) {
            visit_elements(frame->storage, frame->dtype, (uint64_t)lowest, (uint64_t)highest + 1, visit, context);
        } else {
            ingot_footprint_of_range(frame->base, (uint64_t)lowest, (uint64_t)(highest - lowest) + 1, visit, context);
        }
    }
}

/* Whether its inputs lie end to end along its first axis. */
static bool is_stack(const ingot_tensor *tensor) {
    if (tensor->input_count < 2 || tensor->rank < 2 || ingot_tensor_row_sources(tensor) != tensor->input_count)
        return false;
    uint64_t length = 0;
    for (size_t i = 0; i < tensor->input_count; i++) {
        const ingot_tensor *input = tensor->inputs[i];
        length += input->rank == tensor->rank ? input->shape[0] : 1;
    }
    return length == tensor->shape[0];
}

static void visit_stack(const ingot_tensor *tensor, ingot_box box, ingot_stretch_visitor visit, void *context) {
    for (uint64_t i = 0, start = 0, rows; i < tensor->input_count && start < box.row + box.rows; i++, start += rows) {
        rows = ingot_tensor_box(tensor->inputs[i]).rows;
        const uint64_t first = ingot_max(box.row, start), end = ingot_min(box.row + box.rows, start + rows);
        if (first >= end) continue;
        const ingot_box share = {first - start, end - first, box.column, box.columns};
        ingot_footprint_of_box(tensor->inputs[i], share, visit, context);
    }
}

/* Makes a range of `from` places the same share of `to`. */
static void rescale(uint64_t *first, uint64_t *count, uint64_t from, uint64_t to) {
    const double ratio = (double)to / (double)from;
    const uint64_t end = ingot_min((uint64_t)ceil((double)(*first + *count) * ratio), to);
    *first = ingot_min((uint64_t)((double)*first * ratio), end);
    *count = end - *first;
}

void ingot_footprint_of_box(const ingot_tensor *tensor, ingot_box box, ingot_stretch_visitor visit, void *context) {
    if (box.rows == 0 || box.columns == 0) return;
    ingot_frame frame;
    ingot_frame_of((ingot_tensor *)tensor, &frame);
    if (frame.base != tensor) {
        if (frame.rank == 0) frame.rank = frame.shape[0] = 1;
        if (!is_sparse(&frame)) visit_strided(&frame, box, visit, context);
    } else if (is_stack(tensor)) {
        visit_stack(tensor, box, visit, context);
    } else if (tensor->elements > 1) { /* A global scale has been measured by the time that it is read. */
        for (size_t i = 0; i < tensor->input_count; i++) {
            if (!tensor->inputs[i]) continue;
            const ingot_box from = ingot_tensor_box(tensor), to = ingot_tensor_box(tensor->inputs[i]);
            ingot_box share = box;
            rescale(&share.row, &share.rows, from.rows, to.rows);
            rescale(&share.column, &share.columns, from.columns, to.columns);
            ingot_footprint_of_box(tensor->inputs[i], share, visit, context);
        }
    }
}

void ingot_footprint_of_range(const ingot_tensor *tensor, uint64_t first, uint64_t count, ingot_stretch_visitor visit,
                              void *context) {
    const int64_t *strides = ingot_tensor_strides(tensor);
    if (strides && ingot_is_row_major(tensor->shape, strides, tensor->rank)) {
        first += (uint64_t)ingot_tensor_start(tensor);
        visit_elements(ingot_strided_storage(tensor), tensor->dtype, first, first + count, visit, context);
        return;
    }
    const uint64_t columns = ingot_tensor_box(tensor).columns;
    for (uint64_t at = first, end = first + count; at < end;) {
        const bool has_whole_rows = at % columns == 0 && end - at >= columns;
        const ingot_box box = {at / columns, has_whole_rows ? (end - at) / columns : 1, at % columns,
                               ingot_min(columns - at % columns, end - at)};
        ingot_footprint_of_box(tensor, box, visit, context);
        at += box.rows * box.columns;
    }
}
