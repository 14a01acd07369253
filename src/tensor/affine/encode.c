/* Encoding with affine_block: one pass finds each block's range, and a second picks the codes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "codec/transcode.h"
#include "layout/bits.h"
#include "storage/storage.h"
#include "tensor/affine/blocking.h"
#include "tensor/tensor.h"

enum { MOST_LEVELS = 64, CHUNK = 1 << 15 };

/* The values that codes stand for, ascending and distinct. */
typedef struct {
    size_t count;
    float values[MOST_LEVELS];
    uint8_t codes[MOST_LEVELS];
    float limits[MOST_LEVELS]; /* The greatest number that rounds to each level. Infinity from the last one on. */
} level_set;

static void add_level(level_set *levels, float value, uint8_t code) {
    size_t place = 0;
    while (place < levels->count && levels->values[place] < value) place++;
    if (place < levels->count && levels->values[place] == value) return;
    for (size_t i = levels->count++; i > place; i--) {
        levels->values[i] = levels->values[i - 1];
        levels->codes[i] = levels->codes[i - 1];
    }
    levels->values[place] = value;
    levels->codes[place] = code;
}

static ingot_status find_levels(const ingot_layer *layer, level_set *out, ingot_error *err) {
    enum { T2_UNWRITTEN_CODE = 2 };
    for (unsigned code = 0; code < 1U << ingot_dtype_bit_width(layer->dtype); code++) {
        const uint8_t stored[4] = {(uint8_t)code};
        float value;
        INGOT_TRY(ingot_decode(layer->dtype, stored, &value, 1, err));
        if (layer->dtype == INGOT_DTYPE_T2 && code == T2_UNWRITTEN_CODE) continue;
        add_level(out, layer->nf4 ? ingot_nf4_levels[code] : value, stored[0]);
    }
    for (size_t i = 0; i < MOST_LEVELS; i++) {
        const float middle = i + 1 < out->count ? (out->values[i] + out->values[i + 1]) / 2 : INFINITY;
        const bool tie_goes_up = i + 1 < out->count && out->codes[i] % 2 != 0; /* To the even code. */
        out->limits[i] = tie_goes_up ? nextafterf(middle, -INFINITY) : middle;
    }
    return INGOT_OK;
}

static unsigned nearest_code(const level_set *levels, unsigned bits, float value) {
    size_t level = 0;
    for (size_t step = (size_t)1 << (bits - 1); step > 0; step /= 2)
        level += value > levels->limits[level + step - 1] ? step : 0;
    return levels->codes[level];
}

typedef struct {
    ingot_blocking blocking;
    level_set levels;
    ingot_reader reader;
    /* Per block: at first its least and greatest value, and then its scale and zero point. */
    union {
        float *lowest, *scales;
    };
    union {
        float *highest, *zero_points;
    };
    uint8_t *codes;
    ingot_error *err;
} encoder;

/* Takes `count` values from row-major position `first`, all of them in one block. */
typedef ingot_status (*stretch_fn)(encoder *job, uint64_t block, const float *values, uint64_t first, uint64_t count);

/* The block that holds a position, and how many positions from there on are in it. */
static uint64_t block_at(const ingot_blocking *blocking, uint64_t position, uint64_t *room) {
    const uint64_t *block_shape = blocking->encoding_layer.block_shape;
    const size_t last = blocking->rank - 1;
    const uint64_t column = position % blocking->shape[last];
    *room = ingot_min(block_shape[last] - column % block_shape[last], blocking->shape[last] - column);
    uint64_t block = 0, stride = 1;
    for (size_t k = blocking->rank; k-- > 0; position /= blocking->shape[k], stride *= blocking->grid[k]) {
        block += position % blocking->shape[k] / block_shape[k] * stride;
    }
    return block;
}

static ingot_status for_each_stretch(encoder *job, const ingot_tensor *tensor, stretch_fn take) {
    const uint64_t chunk = tensor->panel_rows > 0 ? INGOT_PANEL_ELEMENTS : CHUNK;
    job->reader.used = 0;
    float *values = ingot_reader_take(&job->reader, ingot_min(chunk, tensor->elements) * sizeof *values);
    if (!values) return ingot_fail_memory(job->err);
    for (uint64_t first = 0; first < tensor->elements; first += chunk) {
        const uint64_t count = ingot_min(chunk, tensor->elements - first);
        INGOT_TRY(ingot_read_run(&job->reader, tensor, first, count, INGOT_DTYPE_F32, (uint8_t *)values, 0, job->err));
        for (uint64_t i = 0, room; i < count; i += ingot_min(room, count - i)) {
            const uint64_t block = block_at(&job->blocking, first + i, &room);
            INGOT_TRY(take(job, block, values + i, first + i, ingot_min(room, count - i)));
        }
    }
    return INGOT_OK;
}

static ingot_status widen_range(encoder *job, uint64_t block, const float *values, uint64_t first, uint64_t count) {
    float lowest = job->lowest[block], highest = job->highest[block];
    for (uint64_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) {
            return ingot_fail(job->err, INGOT_ERR_NOT_FINITE,
                              "value %" PRIu64 " is not a finite F32, so it has no code", first + i);
        }
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
    }
    job->lowest[block] = lowest;
    job->highest[block] = highest;
    return INGOT_OK;
}

static float scale_for(const encoder *job, double lowest, double highest) {
    const double bottom = job->levels.values[0], top = job->levels.values[job->levels.count - 1];
    if (job->blocking.encoding_layer.has_zero_point) return (float)((highest - lowest) / (top - bottom));
    if (bottom < 0 && top > 0) return (float)fmax(lowest / bottom, highest / top);
    return (float)((highest >= -lowest ? highest : lowest) / (top > 0 ? top : bottom));
}

/* Stores per-block numbers in their slot, and replaces them with what the decoder will read there. */
static ingot_status store_rounded(encoder *job, const ingot_storage *bundle, size_t slot_index, float *numbers) {
    const ingot_slot *slot = ingot_storage_slot(bundle, slot_index);
    uint8_t *stored = bundle->buffer->data + slot->byte_offset;
    const ingot_encode_options options = {.struct_size = sizeof options, .overflow = INGOT_OVERFLOW_ERROR};
    const ingot_status status = ingot_encode(slot->dtype, numbers, stored, 1, job->blocking.blocks, &options, job->err);
    INGOT_TRY(ingot_in(NULL, slot->name, status, job->err));
    return ingot_decode(slot->dtype, stored, numbers, job->blocking.blocks, job->err);
}

static ingot_status choose_factors(encoder *job, const ingot_storage *bundle) {
    for (uint64_t block = 0; block < job->blocking.blocks; block++) {
        const float lowest = job->lowest[block], scale = scale_for(job, lowest, job->highest[block]);
        if (isinf(scale))
            return ingot_fail(job->err, INGOT_ERR_OUT_OF_RANGE, "the scale of block %" PRIu64 " overflows", block);
        job->scales[block] = scale;
        job->zero_points[block] = lowest;
    }
    INGOT_TRY(store_rounded(job, bundle, INGOT_SLOT_SCALES, job->scales));
    const bool has_zero_point = job->blocking.encoding_layer.has_zero_point;
    const float bottom = job->levels.values[0], top = job->levels.values[job->levels.count - 1];
    for (uint64_t block = 0; block < job->blocking.blocks; block++) {
        const float lowest = job->zero_points[block], scale = job->scales[block];
        job->zero_points[block] = has_zero_point && scale != 0 ? fminf(bottom - lowest / scale, top) : 0;
    }
    return has_zero_point ? store_rounded(job, bundle, INGOT_SLOT_ZERO_POINTS, job->zero_points) : INGOT_OK;
}

static ingot_status write_codes(encoder *job, uint64_t block, const float *values, uint64_t first, uint64_t count) {
    const unsigned bits = ingot_dtype_bit_width(job->blocking.encoding_layer.dtype);
    const float scale = job->scales[block], zero_point = job->zero_points[block];
    for (uint64_t i = 0; i < count; i++) {
        const float level = (scale != 0 ? values[i] / scale : 0) + zero_point;
        ingot_bits_set(job->codes, (first + i) * bits, bits, nearest_code(&job->levels, bits, level));
    }
    return INGOT_OK;
}

/* Not inlined, so that no arithmetic can be moved across the change of floating-point mode. */
static __attribute__((noinline)) ingot_status encode(encoder *job, const ingot_tensor *tensor,
                                                     const ingot_storage *bundle) {
    INGOT_TRY(find_levels(&job->blocking.encoding_layer, &job->levels, job->err));
    INGOT_TRY(for_each_stretch(job, tensor, widen_range));
    INGOT_TRY(choose_factors(job, bundle));
    return for_each_stretch(job, tensor, write_codes);
}

static ingot_status fill_bundle(const ingot_tensor *tensor, const ingot_blocking *blocking, const ingot_storage *bundle,
                                ingot_error *err) {
    float *numbers = calloc(blocking->blocks + 1, 2 * sizeof *numbers);
    if (!numbers) return ingot_fail_memory(err);
    encoder job = {.blocking = *blocking,
                   .lowest = numbers,
                   .highest = numbers + blocking->blocks,
                   .codes = bundle->buffer->data,
                   .err = err};
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = encode(&job, tensor, bundle);
    ingot_float_mode_leave(mode);
    ingot_reader_free(&job.reader);
    free(numbers);
    return status;
}

ingot_status ingot_tensor_encode_affine(const ingot_tensor *tensor, const ingot_encoding *encoding, ingot_storage **out,
                                        ingot_error *err) {
    INGOT_REQUIRE(tensor && encoding && out, err);
    *out = NULL;
    ingot_blocking blocking;
    INGOT_TRY(ingot_blocking_of(encoding, tensor->shape, tensor->rank, &blocking, err));
    const ingot_layer *layer = &blocking.encoding_layer;
    const ingot_slot slots[] = {
        [INGOT_SLOT_CODES] = {layer->dtype, tensor->rank, tensor->shape, .name = "codes"},
        [INGOT_SLOT_SCALES] = {layer->scale.dtype, blocking.rank, blocking.grid, .name = "scales"},
        [INGOT_SLOT_ZERO_POINTS] = {layer->zero_point.dtype, blocking.rank, blocking.grid, .name = "zero_points"},
    };
    ingot_storage *bundle;
    INGOT_TRY(ingot_storage_allocate_bundle((ingot_device){0}, slots, layer->has_zero_point ? 3 : 2, &bundle, err));
    ingot_status status = ingot_storage_set_encoding(bundle, encoding, err);
    if (status == INGOT_OK) status = fill_bundle(tensor, &blocking, bundle, err);
    if (status == INGOT_OK) *out = ingot_storage_retain(bundle);
    ingot_storage_release(bundle);
    return status;
}
