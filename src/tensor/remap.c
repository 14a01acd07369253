/* Tensors whose coordinates along one axis stand for other coordinates of their input: by a list, or by a formula. */
#include <inttypes.h>
#include <string.h>

#include "tensor/kinds.h"

enum {
    MOST_COORDINATES = 1 << 16, /* At once. */
    READ_COST_BYTES = 2048,     /* One more read costs about as much as copying this many bytes. */
};

/* The inputs are the values and, for a list, the indices. The rest is for permuted digits. */
typedef struct {
    size_t axis;
    uint64_t first, extent;
    size_t digit_count;
    struct {
        uint64_t radix, stored_weight;
    } digits[];
} remap_state;

static uint64_t stored_coordinate(const remap_state *state, uint64_t coordinate) {
    uint64_t rest = coordinate - state->first, stored = state->first;
    if (rest >= state->extent) return coordinate;
    for (size_t i = state->digit_count; i-- > 0; rest /= state->digits[i].radix) {
        stored += rest % state->digits[i].radix * state->digits[i].stored_weight;
    }
    return stored;
}

static ingot_status read_indices(ingot_reader *reader, const ingot_tensor *indices, uint64_t first, uint64_t count,
                                 uint64_t limit, uint64_t *out, ingot_error *err) {
    INGOT_TRY(ingot_read_run(reader, indices, first, count, INGOT_DTYPE_I64, (uint8_t *)out, 0, err));
    for (uint64_t i = 0; i < count; i++) {
        if (out[i] < limit) continue;
        return ingot_fail(err, INGOT_ERR_INDEX_OUT_OF_BOUNDS,
                          "index %" PRId64 ", at position %" PRIu64 ", is outside an axis of %" PRIu64, (int64_t)out[i],
                          first + i, limit);
    }
    return INGOT_OK;
}

/* The input's coordinates for a region. They fall into `runs` consecutive stretches, all within `cover`. */
typedef struct {
    size_t axis;
    uint64_t *items, count, runs;
    ingot_region cover;
} coordinates;

static ingot_status find_coordinates(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                     coordinates *out, ingot_error *err) {
    const remap_state *state = tensor->state;
    const size_t axis = state->axis;
    const uint64_t first = region->start[axis], count = region->extent[axis];
    uint64_t *items = ingot_reader_take(reader, count * sizeof *items);
    if (!items) return ingot_fail_memory(err);
    if (tensor->input_count > 1) {
        INGOT_TRY(read_indices(reader, tensor->inputs[1], first, count, tensor->inputs[0]->shape[axis], items, err));
    } else {
        for (uint64_t i = 0; i < count; i++) items[i] = stored_coordinate(state, first + i);
    }
    *out = (coordinates){axis, items, count, 0, *region};
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (uint64_t i = 0; i < count; i++) {
        lowest = ingot_min(lowest, items[i]);
        highest = ingot_max(highest, items[i]);
        out->runs += i == 0 || items[i] != items[i - 1] + 1;
    }
    out->cover.start[axis] = lowest;
    out->cover.extent[axis] = highest - lowest + 1;
    return INGOT_OK;
}

/* Moves each run from `covered`, the values of the whole cover, or if that is NULL reads it from the input. */
static ingot_status move_runs(ingot_reader *reader, const ingot_tensor *input, const coordinates *map,
                              const uint8_t *covered, const ingot_target *target, ingot_error *err) {
    const size_t axis = map->axis;
    int64_t strides[INGOT_MAX_RANK];
    ingot_row_major_strides(map->cover.extent, input->rank, strides);
    ingot_region run = map->cover;
    ingot_target run_target = *target;
    for (uint64_t i = 0; i < map->count; i += run.extent[axis]) {
        uint64_t length = 1;
        while (i + length < map->count && map->items[i + length] == map->items[i] + length) length++;
        run.start[axis] = map->items[i];
        run.extent[axis] = length;
        run_target.offset = target->offset + (int64_t)i * target->strides[axis];
        if (covered) {
            const int64_t offset = (int64_t)(map->items[i] - map->cover.start[axis]) * strides[axis];
            ingot_target_fill(&run_target, run.extent, input->rank, covered, offset, strides);
        } else {
            INGOT_TRY(ingot_read_region(reader, input, &run, &run_target, err));
        }
    }
    return INGOT_OK;
}

static bool cover_is_cheaper(const ingot_tensor *input, const coordinates *map) {
    if (map->runs == 1) return false;
    /* An input that wants many rows at once pays for all of them at each read. */
    const double reads =
        (double)map->runs * (double)ingot_max(ingot_shape_product(map->cover.extent, map->axis), input->panel_rows);
    return (double)ingot_dtype_bytes_of(input->dtype, ingot_shape_product(map->cover.extent, input->rank)) <
           reads * READ_COST_BYTES;
}

static ingot_status read_remapped(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                  const ingot_target *target, ingot_error *err) {
    const ingot_tensor *input = tensor->inputs[0];
    const size_t axis = ((const remap_state *)tensor->state)->axis;
    if (region->extent[axis] > MOST_COORDINATES) return ingot_read_halves(reader, tensor, region, target, axis, err);
    coordinates map;
    INGOT_TRY(find_coordinates(reader, tensor, region, &map, err));
    if (!cover_is_cheaper(input, &map)) return move_runs(reader, input, &map, NULL, target, err);
    if (ingot_shape_product(map.cover.extent, input->rank) > INGOT_PANEL_ELEMENTS) {
        size_t outermost = 0;
        while (region->extent[outermost] == 1) outermost++;
        return ingot_read_halves(reader, tensor, region, target, outermost, err);
    }
    const uint8_t *covered;
    INGOT_TRY(ingot_read_in_place(reader, input, &map.cover, target->dtype, &covered, err));
    return move_runs(reader, input, &map, covered, target, err);
}

static size_t row_sources(const ingot_tensor *tensor) {
    return ((const remap_state *)tensor->state)->axis + 1 < tensor->rank;
}

static const ingot_tensor_kind remap_kind = {.read = read_remapped, .row_sources = row_sources};

static ingot_status remap_new(ingot_tensor *values, size_t axis, ingot_tensor *indices, size_t digit_count,
                              ingot_tensor **out, ingot_error *err) {
    INGOT_ASSERT(axis < values->rank && digit_count <= INGOT_MAX_RANK);
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, values->shape, values->rank * sizeof *shape);
    if (indices) shape[axis] = indices->elements;
    const bool cuts_blocks = ingot_dtype_is_quantized(values->dtype) && axis == values->rank - 1;
    const ingot_tensor_recipe recipe = {.kind = &remap_kind,
                                        .dtype = cuts_blocks ? INGOT_DTYPE_F32 : values->dtype,
                                        .shape = shape,
                                        .rank = values->rank,
                                        .inputs = (ingot_tensor *const[]){values, indices},
                                        .input_count = indices ? 2 : 1,
                                        .state_size = sizeof(remap_state) + digit_count * 2 * sizeof(uint64_t)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    ((remap_state *)(*out)->state)->axis = axis;
    return INGOT_OK;
}

ingot_status ingot_indexed_new(ingot_tensor *values, size_t axis, ingot_tensor *indices, ingot_tensor **out,
                               ingot_error *err) {
    return remap_new(values, axis, indices, 0, out, err);
}

ingot_status ingot_digit_permutation_new(ingot_tensor *stored, const ingot_digit_permutation *permutation,
                                         ingot_tensor **out, ingot_error *err) {
    INGOT_TRY(remap_new(stored, permutation->axis, NULL, permutation->digit_count, out, err));
    remap_state *state = (*out)->state;
    state->first = permutation->first;
    state->digit_count = permutation->digit_count;
    state->extent = 1;
    for (size_t j = state->digit_count; j-- > 0;) {
        const uint64_t digit = permutation->order[j];
        INGOT_ASSERT(digit < state->digit_count);
        state->digits[digit].radix = permutation->radixes[digit];
        state->digits[digit].stored_weight = state->extent;
        state->extent *= permutation->radixes[digit];
    }
    INGOT_ASSERT(state->first + state->extent <= stored->shape[permutation->axis]);
    return INGOT_OK;
}
