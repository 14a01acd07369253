/* Decoding codes of any dtype, in blocks of any rank. */
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "tensor/affine/parts.h"

enum { CODES, SCALES, ZERO_POINTS, CODEBOOK, INPUT_COUNT };

typedef struct {
    float common_zero_point;
    uint64_t block_shape[];
} affine_state;

static ingot_status read_floats(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                float **out, ingot_error *err) {
    void *values;
    INGOT_TRY(ingot_read_to_scratch(reader, tensor, region, INGOT_DTYPE_F32, &values, err));
    *out = values;
    return INGOT_OK;
}

static ingot_status read_levels(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                float **out, ingot_error *err) {
    INGOT_TRY(read_floats(reader, tensor->inputs[CODES], region, out, err));
    const ingot_tensor *codebook = tensor->inputs[CODEBOOK];
    if (!codebook) return INGOT_OK;
    float *entries, *levels = *out;
    INGOT_TRY(read_floats(reader, codebook, &(ingot_region){.extent = {codebook->elements}}, &entries, err));
    const uint64_t count = ingot_shape_product(region->extent, tensor->rank);
    for (uint64_t i = 0; i < count; i++) levels[i] = entries[(int)levels[i]];
    return INGOT_OK;
}

static ingot_status read_zero_points(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *blocks,
                                     float **out, ingot_error *err) {
    if (tensor->inputs[ZERO_POINTS]) return read_floats(reader, tensor->inputs[ZERO_POINTS], blocks, out, err);
    const uint64_t count = ingot_shape_product(blocks->extent, tensor->rank);
    const float common = ((const affine_state *)tensor->state)->common_zero_point;
    float *zero_points = *out = ingot_reader_take(reader, count * sizeof(float));
    if (!zero_points) return ingot_fail_memory(err);
    for (uint64_t i = 0; i < count; i++) zero_points[i] = common;
    return INGOT_OK;
}

/* The row's first value is `lead` values into a block. */
static void scale_row(const float *restrict levels, const float *restrict scales, const float *restrict zero_points,
                      uint64_t block, uint64_t lead, uint64_t count, uint8_t *restrict values) {
    if (block == 1) {
        for (uint64_t i = 0; i < count; i++) ingot_store_f32(values + 4 * i, scales[i] * (levels[i] - zero_points[i]));
        return;
    }
    for (uint64_t i = 0, room = block - lead; i < count; room = block) {
        const float scale = *scales++, zero_point = *zero_points++;
        const uint64_t end = i + ingot_min(room, count - i);
        for (; i < end; i++) ingot_store_f32(values + 4 * i, scale * (levels[i] - zero_point));
    }
}

/* Among the region's `blocks`, the position of the first one that a row of the region meets. */
static uint64_t first_block_of_row(const ingot_region *region, const ingot_region *blocks, const uint64_t *block_shape,
                                   size_t last, uint64_t row) {
    uint64_t position = 0, stride = blocks->extent[last];
    for (size_t k = last; k-- > 0; row /= region->extent[k], stride *= blocks->extent[k]) {
        position += ((region->start[k] + row % region->extent[k]) / block_shape[k] - blocks->start[k]) * stride;
    }
    return position;
}

static ingot_status compute_affine(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                   uint8_t *values, ingot_error *err) {
    const uint64_t *block_shape = ((const affine_state *)tensor->state)->block_shape;
    const size_t last = tensor->rank - 1;
    ingot_region blocks;
    for (size_t k = 0; k <= last; k++) {
        blocks.start[k] = region->start[k] / block_shape[k];
        blocks.extent[k] = ingot_ceil_div(region->start[k] + region->extent[k], block_shape[k]) - blocks.start[k];
    }
    float *levels, *scales, *zero_points;
    INGOT_TRY(read_levels(reader, tensor, region, &levels, err));
    INGOT_TRY(read_floats(reader, tensor->inputs[SCALES], &blocks, &scales, err));
    INGOT_TRY(read_zero_points(reader, tensor, &blocks, &zero_points, err));

    const uint64_t rows = ingot_shape_product(region->extent, last), columns = region->extent[last];
    for (uint64_t row = 0; row < rows; row++) {
        const uint64_t first = first_block_of_row(region, &blocks, block_shape, last, row);
        scale_row(levels + row * columns, scales + first, zero_points + first, block_shape[last],
                  region->start[last] % block_shape[last], columns, values + row * columns * sizeof(float));
    }
    return INGOT_OK;
}

static const ingot_tensor_kind affine_kind = {.compute = compute_affine};

ingot_status ingot_general_affine_new(const ingot_affine_parts *parts, ingot_tensor **out, ingot_error *err) {
    const ingot_tensor *codes = parts->codes;
    ingot_tensor *const inputs[INPUT_COUNT] = {parts->codes, parts->scales, parts->zero_points, parts->codebook};
    const size_t shape_size = codes->rank * sizeof(uint64_t);
    const ingot_tensor_recipe recipe = {&affine_kind,
                                        INGOT_DTYPE_F32,
                                        codes->shape,
                                        codes->rank,
                                        inputs,
                                        INPUT_COUNT,
                                        sizeof(affine_state) + shape_size};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    affine_state *state = (*out)->state;
    state->common_zero_point = parts->common_zero_point;
    memcpy(state->block_shape, parts->block_shape, shape_size);
    return INGOT_OK;
}
