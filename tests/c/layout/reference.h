/* Random layouts and buffers, and an index-by-index reference that shares no code with the library's copies. */
#ifndef INGOT_TESTS_LAYOUT_REFERENCE_H
#define INGOT_TESTS_LAYOUT_REFERENCE_H

#include <ingot/ingot.h>

#include "support/test.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SHAPE(...) ((const uint64_t[]){__VA_ARGS__})
#define CPU ((ingot_device){0})

enum { MOST_AXES = 6 };

static inline uint64_t below(uint64_t *seed, uint64_t limit) { return test_random(seed) % limit; }

static inline uint64_t product_of(const uint64_t *shape, size_t rank) {
    uint64_t product = 1;
    for (size_t k = 0; k < rank; k++) product *= shape[k];
    return product;
}

static inline void index_at(uint64_t position, const uint64_t *shape, size_t rank, uint64_t *index) {
    for (size_t k = rank; k-- > 0; position /= shape[k]) index[k] = position % shape[k];
}

static inline uint64_t position_of(const uint64_t *index, const uint64_t *shape, size_t rank) {
    uint64_t position = 0;
    for (size_t k = 0; k < rank; k++) position = position * shape[k] + index[k];
    return position;
}

static inline void shuffle_axes(uint64_t *seed, size_t *order, size_t rank) {
    for (uint32_t k = 0; k < rank; k++) {
        const uint64_t place = below(seed, k + 1);
        order[k] = k;
        order[k] = order[place];
        order[place] = k;
    }
}

static inline uint8_t *random_bytes(uint64_t *seed, size_t size) {
    uint8_t *bytes = malloc(size + (size == 0));
    for (size_t i = 0; i < size; i += 8) memcpy(bytes + i, &(uint64_t){test_random(seed)}, size - i < 8 ? size - i : 8);
    return bytes;
}

static inline void copy_unit(const uint8_t *src, uint64_t from, uint8_t *dst, uint64_t to, size_t bits) {
    if (bits % 8 == 0) {
        memcpy(dst + to * (bits / 8), src + from * (bits / 8), bits / 8);
        return;
    }
    for (uint64_t in = from * bits, out = to * bits; in < (from + 1) * bits; in++, out++) {
        dst[out / 8] = (uint8_t)((dst[out / 8] & ~(1U << out % 8)) | ((unsigned)src[in / 8] >> in % 8 & 1U) << out % 8);
    }
}

/* Every layout is described here as a tiled one: a strided layout has tiles of 1. */
typedef struct {
    ingot_layout *layout;
    size_t rank;
    uint64_t padded[MOST_AXES], tile[MOST_AXES], grid_strides[MOST_AXES], span;
} model_layout;

static inline uint64_t model_offset(const model_layout *model, const uint64_t *index) {
    uint64_t between = 0, within = 0;
    for (size_t k = 0; k < model->rank; k++) {
        between += index[k] / model->tile[k] * model->grid_strides[k];
        within = within * model->tile[k] + index[k] % model->tile[k];
    }
    return between + within;
}

static inline model_layout random_layout(uint64_t *seed, const uint64_t *shape, size_t rank) {
    static const uint64_t sides[] = {1, 2, 2, 3, 4, 4, 5, 8, 16};
    const uint64_t kind = below(seed, 4);
    const bool contiguous = kind == 0, tiled = kind >= 2, gaps = !contiguous && below(seed, 3) == 0;
    model_layout model = {.rank = rank};
    for (size_t k = 0; k < rank; k++) {
        model.tile[k] = tiled ? sides[below(seed, rank > 2 ? 5 : COUNT_OF(sides))] : 1;
        model.padded[k] =
            tiled ? (shape[k] + model.tile[k] - 1) / model.tile[k] * model.tile[k] : shape[k] + (below(seed, 5) == 0);
    }
    size_t nesting[MOST_AXES], order[MOST_AXES];
    shuffle_axes(seed, nesting, rank);
    shuffle_axes(seed, order, rank);
    model.span = product_of(model.tile, rank);
    for (size_t j = rank; j-- > 0;) {
        const size_t k = contiguous ? j : nesting[j];
        model.grid_strides[k] = model.span + (gaps ? below(seed, 3) : 0);
        model.span += (model.padded[k] / model.tile[k] - 1) * model.grid_strides[k];
    }
    uint64_t tile_strides[MOST_AXES];
    for (size_t j = 0; j < rank; j++) tile_strides[j] = model.grid_strides[order[j]];
    const uint64_t *padded = memcmp(model.padded, shape, rank * sizeof *shape) != 0 ? model.padded : NULL;
    assert_ok(contiguous ? ingot_layout_contiguous(padded, rank, &model.layout, &err)
              : tiled    ? ingot_layout_tiled(model.tile, order, tile_strides, padded, rank, &model.layout, &err)
                         : ingot_layout_strided(model.grid_strides, padded, rank, &model.layout, &err));
    return model;
}

static inline size_t model_bytes(const model_layout *model, size_t unit_bits) {
    return (model->span * unit_bits + 7) / 8;
}

/* Row-major units, put in the layout with zeros around them. The caller frees the result. */
static inline uint8_t *model_store(const model_layout *model, const uint64_t *shape, const uint8_t *dense,
                                   size_t unit_bits) {
    uint8_t *stored = calloc(model_bytes(model, unit_bits), 1);
    for (uint64_t i = 0, count = product_of(shape, model->rank); i < count; i++) {
        uint64_t index[MOST_AXES];
        index_at(i, shape, model->rank, index);
        copy_unit(dense, i, stored, model_offset(model, index), unit_bits);
    }
    return stored;
}

static inline ingot_status read_copy(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    return ingot_buffer_read(context, offset, dst, length, err);
}

static inline void release_copy(void *context) { ingot_buffer_release(context); }

/* A copy of the bytes, in memory or else behind a callback, which the library must treat like a file. */
static inline ingot_buffer *buffer_of(const void *bytes, size_t size, bool in_memory) {
    ingot_buffer *copy, *indirect;
    assert_ok(ingot_buffer_copy_of(bytes, size, &copy, &err));
    if (in_memory) return copy;
    assert_ok(ingot_buffer_from_reader(size, read_copy, release_copy, copy, &indirect, &err));
    return indirect;
}

static inline ingot_tensor *tensor_of(ingot_dtype dtype, const void *values, const uint64_t *shape, size_t rank) {
    uint64_t size;
    assert_ok(ingot_dtype_storage_bytes(dtype, product_of(shape, rank), &size, &err));
    ingot_buffer *buffer = buffer_of(values, size, true);
    ingot_tensor *tensor;
    assert_ok(ingot_tensor_from_buffer(buffer, 0, dtype, shape, rank, &tensor, &err));
    ingot_buffer_release(buffer);
    return tensor;
}

/* Reads the whole tensor, then some boxes and ranges, and compares each with its row-major `values`. */
static inline void assert_reads_as(uint64_t *seed, const ingot_tensor *tensor, const float *values) {
    const size_t rank = ingot_tensor_rank(tensor);
    const uint64_t *shape = ingot_tensor_shape(tensor), elements = ingot_tensor_elements(tensor);
    float *got = malloc(elements * sizeof *got + 1);
    for (int round = 0; round < 3; round++) {
        const uint64_t first = round ? below(seed, elements + 1) : 0,
                       count = round ? below(seed, elements - first + 1) : elements;
        assert_ok(ingot_tensor_read(tensor, first, count, INGOT_DTYPE_F32, got, &err));
        assert_true(memcmp(got, values + first, count * sizeof *got) == 0);
    }
    for (int round = 0; round < 2 && elements > 0; round++) {
        uint64_t start[MOST_AXES], extent[MOST_AXES], index[MOST_AXES];
        for (size_t k = 0; k < rank; k++) {
            start[k] = below(seed, shape[k]);
            extent[k] = 1 + below(seed, shape[k] - start[k]);
        }
        assert_ok(ingot_tensor_read_box(tensor, start, extent, INGOT_DTYPE_F32, got, &err));
        for (uint64_t i = 0, count = product_of(extent, rank); i < count; i++) {
            index_at(i, extent, rank, index);
            for (size_t k = 0; k < rank; k++) index[k] += start[k];
            const float wanted = values[position_of(index, shape, rank)];
            if (got[i] != wanted && (got[i] == got[i] || wanted == wanted))
                fail_msg("%g is not %g", (double)got[i], (double)wanted);
        }
    }
    free(got);
}

#endif
