#include "tensor/channel_scales.h"

#include <float.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/assert.h"
#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "tensor/tensor.h"

typedef struct {
    size_t axis;
    float top;
    /* Each scale once it is found, and 0 before. Threads that look for one at once store the same. */
    _Atomic float *known;
} scales_state;

/* A dense region as [runs, channels, length]. */
typedef struct {
    uint64_t runs, channels, length;
} channel_shape;

static channel_shape channel_shape_of(const ingot_region *region, size_t rank, size_t axis) {
    return (channel_shape){ingot_shape_product(region->extent, axis), region->extent[axis],
                           ingot_shape_product(region->extent + axis + 1, rank - axis - 1)};
}

/* As integers, magnitudes keep their order and NaN is above them all. */
static int32_t raise_peak(int32_t peak, const uint8_t *value) {
    const int32_t magnitude = (int32_t)(ingot_load_u32(value) & INT32_MAX);
    return magnitude > peak ? magnitude : peak;
}

static void raise_peaks(channel_shape shape, const uint8_t *restrict values, int32_t *restrict peaks) {
    for (uint64_t run = 0; run < shape.runs; run++, values += 4 * shape.channels * shape.length) {
        for (uint64_t c = 0; shape.length == 1 && c < shape.channels; c++)
            peaks[c] = raise_peak(peaks[c], values + 4 * c);
        for (uint64_t c = 0; shape.length > 1 && c < shape.channels; c++) {
            for (uint64_t i = 0; i < shape.length; i++)
                peaks[c] = raise_peak(peaks[c], values + 4 * (c * shape.length + i));
        }
    }
}

/* Raises `peaks`, which has one for each of the region's channels, reading a panel at a time. */
static ingot_status find_peaks(ingot_reader *reader, const ingot_tensor *values, const ingot_region *region,
                               size_t axis, int32_t *peaks, ingot_error *err) {
    const uint64_t count = ingot_shape_product(region->extent, values->rank);
    for (uint64_t done = 0; done < count;) {
        ingot_region part;
        done += ingot_region_of_range(region->extent, values->rank, done, ingot_min(count - done, INGOT_PANEL_ELEMENTS),
                                      &part);
        int32_t *first_peak = peaks + part.start[axis];
        part.start[axis] += region->start[axis];
        const size_t scratch_used = reader->used;
        const uint8_t *read;
        INGOT_TRY(ingot_read_in_place(reader, values, &part, INGOT_DTYPE_F32, &read, err));
        raise_peaks(channel_shape_of(&part, values->rank, axis), read, first_peak);
        reader->used = scratch_used;
    }
    return INGOT_OK;
}

static ingot_status find_scales(ingot_reader *reader, const ingot_tensor *scales, uint64_t first, uint64_t count,
                                ingot_error *err) {
    const scales_state *state = scales->state;
    const ingot_tensor *values = scales->inputs[0];
    int32_t *peaks = ingot_reader_take(reader, count * sizeof *peaks);
    if (!peaks) return ingot_fail_memory(err);
    memset(peaks, 0, count * sizeof *peaks);
    ingot_region channels;
    ingot_region_of_range(values->shape, values->rank, 0, values->elements, &channels);
    channels.start[state->axis] = first;
    channels.extent[state->axis] = count;
    INGOT_TRY(find_peaks(reader, values, &channels, state->axis, peaks, err));
    for (uint64_t c = 0; c < count; c++) {
        const float scale = ingot_load_f32((const uint8_t *)&peaks[c]) / state->top;
        atomic_store_explicit(&state->known[first + c], scale < FLT_MIN ? FLT_MIN : scale, memory_order_relaxed);
    }
    return INGOT_OK;
}

static ingot_status compute_scales(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   uint8_t *out, ingot_error *err) {
    _Atomic float *known = ((const scales_state *)tensor->state)->known + region->start[0];
    for (uint64_t c = 0; c < region->extent[0]; c++) {
        if (atomic_load_explicit(&known[c], memory_order_relaxed) == 0)
            INGOT_TRY(find_scales(reader, tensor, region->start[0] + c, region->extent[0] - c, err));
        ingot_store_f32(out + 4 * c, atomic_load_explicit(&known[c], memory_order_relaxed));
    }
    return INGOT_OK;
}

static void destroy_scales(ingot_tensor *tensor) { free(((scales_state *)tensor->state)->known); }

static void divide(channel_shape shape, const uint8_t *restrict values, const float *restrict scales,
                   uint8_t *restrict out) {
    for (uint64_t run = 0, at = 0; run < shape.runs; run++, at += 4 * shape.channels * shape.length) {
        for (uint64_t c = 0; shape.length == 1 && c < shape.channels; c++)
            ingot_store_f32(out + at + 4 * c, ingot_load_f32(values + at + 4 * c) / scales[c]);
        for (uint64_t c = 0; shape.length > 1 && c < shape.channels; c++) {
            for (uint64_t i = c * shape.length; i < (c + 1) * shape.length; i++)
                ingot_store_f32(out + at + 4 * i, ingot_load_f32(values + at + 4 * i) / scales[c]);
        }
    }
}

static ingot_status compute_quotients(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                      uint8_t *out, ingot_error *err) {
    const size_t axis = ((const scales_state *)tensor->inputs[1]->state)->axis;
    const ingot_region channels = {.start = {region->start[axis]}, .extent = {region->extent[axis]}};
    void *scales;
    INGOT_TRY(ingot_read_to_scratch(reader, tensor->inputs[1], &channels, INGOT_DTYPE_F32, &scales, err));
    const uint8_t *values;
    INGOT_TRY(ingot_read_in_place(reader, tensor->inputs[0], region, INGOT_DTYPE_F32, &values, err));
    divide(channel_shape_of(region, tensor->rank, axis), values, scales, out);
    return INGOT_OK;
}

ingot_status ingot_channel_scales_new(ingot_tensor *values, size_t axis, float top, ingot_tensor **scales,
                                      ingot_tensor **quotients, ingot_error *err) {
    static const ingot_tensor_kind scales_kind = {.compute = compute_scales, .destroy = destroy_scales};
    static const ingot_tensor_kind quotients_kind = {.compute = compute_quotients};
    INGOT_ASSERT(axis < values->rank && values->elements > 0);
    *quotients = NULL;
    const ingot_tensor_recipe of_scales = {&scales_kind,        INGOT_DTYPE_F32, values->shape + axis, 1, &values, 1,
                                           sizeof(scales_state)};
    INGOT_TRY(ingot_tensor_new(&of_scales, scales, err));
    scales_state *state = (*scales)->state;
    *state = (scales_state){axis, top, calloc(values->shape[axis], sizeof *state->known)};
    if (!state->known) return ingot_fail_memory(err);
    const ingot_tensor_recipe of_quotients = {
        &quotients_kind, INGOT_DTYPE_F32, values->shape, values->rank, (ingot_tensor *const[]){values, *scales}, 2, 0};
    return ingot_tensor_new(&of_quotients, quotients, err);
}
