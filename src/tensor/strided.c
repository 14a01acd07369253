#include "tensor/strided.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"
#include "storage/storage.h"

typedef struct {
    ingot_storage *storage; /* Retained. NULL if the tensor has an input instead. */
    uint64_t needed_bytes;  /* Checked at each read, since the storage may have been overwritten by a shorter one. */
    int64_t start;
    int64_t strides[];
} strided_state;

static int64_t offset_of(const ingot_tensor *tensor, const uint64_t *index) {
    const strided_state *state = tensor->state;
    int64_t offset = state->start;
    for (size_t k = 0; k < tensor->rank; k++) offset += (int64_t)index[k] * state->strides[k];
    return offset;
}

static ingot_status check_size(const ingot_storage *storage, uint64_t needed, ingot_error *err) {
    if (needed <= storage->buffer->size) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_STORAGE_TOO_SMALL,
                      "the tensor needs %" PRIu64 " bytes, but its storage has %" PRIu64, needed,
                      storage->buffer->size);
}

ingot_status ingot_strided_check(const ingot_tensor *tensor, ingot_error *err) {
    const strided_state *state = tensor->state;
    return check_size(state->storage, state->needed_bytes, err);
}

/* A slice or a permutation of the base is a region of it. Reading it as one lets the base choose how. */
static bool find_region_of_base(const ingot_tensor *tensor, const ingot_region *region, const ingot_target *target,
                                ingot_region *base_region, ingot_target *base_target) {
    const strided_state *state = tensor->state;
    const ingot_tensor *base = tensor->inputs[0];
    int64_t base_strides[INGOT_MAX_RANK];
    ingot_row_major_strides(base->shape, base->rank, base_strides);
    ingot_region_of_range(base->shape, base->rank, (uint64_t)offset_of(tensor, region->start), 1, base_region);
    ingot_target_dense(base_target, target->dtype, target->data, base_region->extent, base->rank);
    base_target->offset = target->offset;
    for (size_t k = 0; k < tensor->rank; k++) {
        if (region->extent[k] == 1) continue;
        size_t axis = 0;
        while (axis < base->rank && (base_strides[axis] != state->strides[k] || base->shape[axis] == 1)) axis++;
        if (axis == base->rank || base_region->extent[axis] != 1) return false;
        if (!ingot_range_fits(base_region->start[axis], region->extent[k], base->shape[axis])) return false;
        base_region->extent[axis] = region->extent[k];
        base_target->strides[axis] = target->strides[k];
    }
    return true;
}

static ingot_status read_strided(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                 const ingot_target *target, ingot_error *err) {
    const strided_state *state = tensor->state;
    ingot_gather_source source = {.dtype = tensor->dtype};
    if (state->storage) {
        INGOT_TRY(ingot_strided_check(tensor, err));
        source.buffer = state->storage->buffer;
    } else {
        source.tensor = tensor->inputs[0];
        ingot_region base_region;
        ingot_target base_target;
        if (find_region_of_base(tensor, region, target, &base_region, &base_target)) {
            return ingot_read_region(reader, source.tensor, &base_region, &base_target, err);
        }
    }
    ingot_nest nest;
    ingot_nest_start(&nest, offset_of(tensor, region->start), target->offset);
    for (size_t k = 0; k < tensor->rank; k++) {
        ingot_nest_add(&nest, region->extent[k], state->strides[k], target->strides[k]);
    }
    ingot_nest_in_blocks(&nest, ingot_unit_elements(tensor->dtype));
    return ingot_gather(reader, &source, &nest, target->data, err);
}

/* The buffer that holds `count` consecutive values from stored element `first`, if they are whole bytes. */
static const ingot_buffer *whole_bytes(const ingot_tensor *tensor, uint64_t first, uint64_t count, uint64_t *offset) {
    const strided_state *state = tensor->state;
    const uint64_t block = ingot_dtype_block_elements(tensor->dtype);
    if (first % block != 0 || count % block != 0 || state->needed_bytes > state->storage->buffer->size) return NULL;
    *offset = ingot_dtype_bytes_of(tensor->dtype, first);
    return state->storage->buffer;
}

static const uint8_t *address_of(const ingot_tensor *tensor, const ingot_region *region) {
    const int64_t *strides = ingot_tensor_strides(tensor);
    if (!strides || !ingot_is_row_major(region->extent, strides, tensor->rank)) return NULL;
    /* Rows of a quantized tensor are whole blocks, so a consecutive region of whole blocks cuts none. */
    uint64_t offset;
    const ingot_buffer *buffer = whole_bytes(tensor, (uint64_t)offset_of(tensor, region->start),
                                             ingot_shape_product(region->extent, tensor->rank), &offset);
    return buffer && buffer->data ? buffer->data + offset : NULL;
}

static void destroy_strided(ingot_tensor *tensor) { ingot_storage_release(((strided_state *)tensor->state)->storage); }

/* Whether each row is consecutive whole pieces of the source, when that is cut into pieces of `length`. */
static bool rows_are_runs_of(uint64_t length, const uint64_t *shape, const int64_t *strides, size_t rank,
                             int64_t start) {
    if (rank == 0) return false;
    const size_t last = rank - 1;
    bool whole = start % (int64_t)length == 0 && strides[last] == 1 && shape[last] % length == 0;
    for (size_t k = 0; k < last; k++) whole &= shape[k] == 1 || strides[k] % (int64_t)length == 0;
    return whole;
}

static size_t row_sources(const ingot_tensor *tensor) {
    const strided_state *state = tensor->state;
    if (state->storage || tensor->elements == 0) return 0;
    return rows_are_runs_of(ingot_tensor_box(tensor->inputs[0]).columns, tensor->shape, state->strides, tensor->rank,
                            state->start);
}

static const ingot_tensor_kind strided_kind = {
    .read = read_strided, .address = address_of, .row_sources = row_sources, .destroy = destroy_strided};

ingot_status ingot_frame_dense(ingot_frame *frame, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                               ingot_error *err) {
    uint64_t elements;
    INGOT_TRY(ingot_dtype_check(dtype, err));
    INGOT_TRY(ingot_shape_check(shape, rank, &elements, err));
    *frame = (ingot_frame){.dtype = dtype, .rank = rank};
    for (size_t k = 0; k < rank; k++) frame->shape[k] = shape[k];
    ingot_row_major_strides(shape, rank, frame->strides);
    return INGOT_OK;
}

void ingot_frame_of(ingot_tensor *tensor, ingot_frame *out) {
    *out = (ingot_frame){.base = tensor, .dtype = tensor->dtype, .rank = tensor->rank};
    memcpy(out->shape, tensor->shape, tensor->rank * sizeof *out->shape);
    if (tensor->kind != &strided_kind) {
        ingot_row_major_strides(tensor->shape, tensor->rank, out->strides);
        return;
    }
    const strided_state *state = tensor->state;
    out->storage = state->storage;
    out->base = state->storage ? NULL : tensor->inputs[0];
    if (out->base) out->dtype = out->base->dtype;
    out->start = state->start;
    memcpy(out->strides, state->strides, tensor->rank * sizeof *out->strides);
}

static bool keeps_blocks(const ingot_frame *frame) {
    const uint64_t block = ingot_unit_elements(frame->dtype);
    return block == 1 || rows_are_runs_of(block, frame->shape, frame->strides, frame->rank, frame->start);
}

/* How many elements of the source the frame needs, counted from its first and rounded up to whole units. */
static ingot_status find_reach(const ingot_frame *frame, uint64_t *out, ingot_error *err) {
    uint64_t elements;
    INGOT_TRY(ingot_shape_check(frame->shape, frame->rank, &elements, err));
    int64_t lowest = 0, highest = -1;
    if (elements > 0 &&
        !ingot_strides_reach(frame->shape, frame->strides, frame->rank, frame->start, &lowest, &highest)) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the strides of shape %s reach past 64 bits",
                          ingot_format_shape(frame->shape, frame->rank).text);
    }
    if (lowest < 0) {
        return ingot_fail(err, INGOT_ERR_BAD_STRIDES,
                          "the strides reach element %" PRId64 ", before the storage's first", lowest);
    }
    *out = ingot_round_up((uint64_t)highest + 1, ingot_unit_elements(frame->dtype));
    return INGOT_OK;
}

uint64_t ingot_panel_rows_along(const ingot_tensor *tensor, size_t axis) {
    enum { WORTHWHILE_READ_BITS = 8 * 1024 };
    const uint64_t wanted = ingot_max(WORTHWHILE_READ_BITS / ingot_unit_bits(tensor->dtype), 16);
    const uint64_t rows_per_step = ingot_shape_product(tensor->shape + axis + 1, tensor->rank - axis - 2);
    return ingot_min(ingot_min(wanted, tensor->shape[axis]) * rows_per_step, INGOT_TALLEST_PANEL);
}

static uint64_t panel_rows_of(const ingot_tensor *tensor, const int64_t *strides) {
    if (tensor->rank < 2 || tensor->elements == 0) return 0;
    const size_t last = tensor->rank - 1;
    size_t closest = last;
    for (size_t k = 0; k < last; k++) {
        if (tensor->shape[k] > 1 && strides[k] != 0 && llabs(strides[k]) < llabs(strides[closest])) closest = k;
    }
    return closest == last || tensor->shape[last] == 1 ? 0 : ingot_panel_rows_along(tensor, closest);
}

/* Only a tensor can decode, so a frame that cuts through a storage's blocks goes over a flat tensor of them. */
static ingot_status new_over_flat_blocks(const ingot_frame *frame, uint64_t reach, ingot_tensor **out,
                                         ingot_error *err) {
    ingot_frame over_flat = *frame;
    over_flat.storage = NULL;
    INGOT_TRY(ingot_strided_dense(frame->storage, frame->dtype, &reach, 1, &over_flat.base, err));
    const ingot_status status = ingot_strided_new(&over_flat, out, err);
    ingot_tensor_release(over_flat.base);
    return status;
}

ingot_status ingot_strided_new(const ingot_frame *frame, ingot_tensor **out, ingot_error *err) {
    *out = NULL;
    uint64_t reach, needed_bytes = 0;
    INGOT_TRY(find_reach(frame, &reach, err));
    const bool keeps = keeps_blocks(frame);
    if (frame->storage) {
        INGOT_TRY(ingot_dtype_storage_bytes(frame->dtype, reach, &needed_bytes, err));
        INGOT_TRY(check_size(frame->storage, needed_bytes, err));
        if (!keeps) return new_over_flat_blocks(frame, reach, out, err);
    }
    const ingot_tensor_recipe recipe = {.kind = &strided_kind,
                                        .dtype = keeps ? frame->dtype : INGOT_DTYPE_F32,
                                        .shape = frame->shape,
                                        .rank = frame->rank,
                                        .inputs = &frame->base,
                                        .input_count = frame->storage ? 0 : 1,
                                        .state_size = sizeof(strided_state) + frame->rank * sizeof(int64_t)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    strided_state *state = (*out)->state;
    *state = (strided_state){ingot_storage_retain(frame->storage), needed_bytes, frame->start};
    memcpy(state->strides, frame->strides, frame->rank * sizeof *state->strides);
    /* No stride of an empty tensor is ever followed, or was checked, so later views must not compute with them. */
    if (reach == 0) {
        state->start = 0;
        ingot_row_major_strides(frame->shape, frame->rank, state->strides);
    }
    (*out)->panel_rows = ingot_max((*out)->panel_rows, panel_rows_of(*out, state->strides));
    return INGOT_OK;
}

ingot_status ingot_strided_dense(ingot_storage *storage, ingot_dtype dtype, const uint64_t *shape, size_t rank,
                                 ingot_tensor **out, ingot_error *err) {
    ingot_frame frame;
    INGOT_TRY(ingot_frame_dense(&frame, dtype, shape, rank, err));
    frame.storage = storage;
    return ingot_strided_new(&frame, out, err);
}

ingot_storage *ingot_strided_storage(const ingot_tensor *tensor) {
    return tensor->kind == &strided_kind ? ((const strided_state *)tensor->state)->storage : NULL;
}

const int64_t *ingot_tensor_strides(const ingot_tensor *tensor) {
    return ingot_strided_storage(tensor) ? ((const strided_state *)tensor->state)->strides : NULL;
}

int64_t ingot_tensor_start(const ingot_tensor *tensor) {
    return ingot_strided_storage(tensor) ? ((const strided_state *)tensor->state)->start : 0;
}

ingot_storage *ingot_tensor_storage(const ingot_tensor *tensor) {
    while (tensor->input_count == 1) tensor = tensor->inputs[0];
    return ingot_strided_storage(tensor);
}

ingot_storage *ingot_first_storage(const ingot_tensor *tensor) {
    while (tensor->input_count > 0) tensor = tensor->inputs[0];
    return ingot_strided_storage(tensor);
}

ingot_device ingot_tensor_device(const ingot_tensor *tensor) {
    const ingot_storage *storage = ingot_first_storage(tensor);
    return storage ? ingot_buffer_device(storage->buffer) : (ingot_device){0};
}

const ingot_buffer *ingot_strided_run(const ingot_tensor *tensor, uint64_t first, uint64_t count, uint64_t *offset) {
    const int64_t *strides = ingot_tensor_strides(tensor);
    if (!strides || !ingot_is_row_major(tensor->shape, strides, tensor->rank)) return NULL;
    return whole_bytes(tensor, (uint64_t)ingot_tensor_start(tensor) + first, count, offset);
}

ingot_gather_source ingot_source_of(const ingot_tensor *tensor) {
    uint64_t offset;
    const ingot_buffer *buffer = ingot_strided_run(tensor, 0, 0, &offset);
    if (buffer && offset == 0) return (ingot_gather_source){.dtype = tensor->dtype, .buffer = buffer};
    return (ingot_gather_source){.dtype = tensor->dtype, .tensor = tensor};
}
