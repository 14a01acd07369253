#include "format/byte_order.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "dtype/dtype.h"
#include "storage/buffer.h"

/* `count` numbers of `width` bytes, the first at `offset` and each `step` bytes after the last. */
typedef struct {
    uint16_t offset;
    uint8_t width, count, step;
} field;

enum { MOST_FIELDS = 2, LARGEST_BLOCK_BYTES = 292 };

/* clang-format off */
#define HALVES(offset, count) {offset, 2, count, 2}
#define WORDS(offset, count) {offset, 4, count, 4}
#define ONLY_BYTES {0, 1, 1, 1}
static const field block_fields[INGOT_DTYPE_COUNT][MOST_FIELDS] = {
    [INGOT_DTYPE_Q4_0]    = {HALVES(0, 1)},
    [INGOT_DTYPE_Q4_1]    = {HALVES(0, 2)},
    [INGOT_DTYPE_Q5_0]    = {HALVES(0, 1), WORDS(2, 1)},
    [INGOT_DTYPE_Q5_1]    = {HALVES(0, 2), WORDS(4, 1)},
    [INGOT_DTYPE_Q8_0]    = {HALVES(0, 1)},
    [INGOT_DTYPE_Q8_1]    = {HALVES(0, 2)},
    [INGOT_DTYPE_Q2_K]    = {HALVES(80, 2)},
    [INGOT_DTYPE_Q3_K]    = {HALVES(108, 1)},
    [INGOT_DTYPE_Q4_K]    = {HALVES(0, 2)},
    [INGOT_DTYPE_Q5_K]    = {HALVES(0, 2)},
    [INGOT_DTYPE_Q6_K]    = {HALVES(208, 1)},
    [INGOT_DTYPE_Q8_K]    = {WORDS(0, 1), HALVES(260, 16)},
    [INGOT_DTYPE_IQ1_S]   = {HALVES(0, 1), HALVES(34, 8)},
    [INGOT_DTYPE_IQ1_M]   = {HALVES(48, 4)},
    [INGOT_DTYPE_IQ2_XXS] = {HALVES(0, 1), {6, 4, 8, 8}},
    [INGOT_DTYPE_IQ2_XS]  = {HALVES(0, 33)},
    [INGOT_DTYPE_IQ2_S]   = {HALVES(0, 1)},
    [INGOT_DTYPE_IQ3_XXS] = {HALVES(0, 1), WORDS(66, 8)},
    [INGOT_DTYPE_IQ3_S]   = {HALVES(0, 1)},
    [INGOT_DTYPE_IQ4_NL]  = {HALVES(0, 1)},
    [INGOT_DTYPE_IQ4_XS]  = {HALVES(0, 2)},
    [INGOT_DTYPE_TQ1_0]   = {HALVES(52, 1)},
    [INGOT_DTYPE_TQ2_0]   = {HALVES(64, 1)},
    [INGOT_DTYPE_MXFP4]   = {ONLY_BYTES},
    [INGOT_DTYPE_NVFP4]   = {ONLY_BYTES},
    [INGOT_DTYPE_Q1_0]    = {HALVES(0, 1)},
    [INGOT_DTYPE_Q2_0]    = {HALVES(0, 1)},
};
/* clang-format on */

void ingot_swap_numbers(uint8_t *bytes, size_t width, size_t count) {
    if (width == 2) {
        for (size_t i = 0; i < count; i++)
            ingot_store_u16(bytes + 2 * i, __builtin_bswap16(ingot_load_u16(bytes + 2 * i)));
    } else if (width == 4) {
        for (size_t i = 0; i < count; i++)
            ingot_store_u32(bytes + 4 * i, __builtin_bswap32(ingot_load_u32(bytes + 4 * i)));
    } else if (width == 8) {
        for (size_t i = 0; i < count; i++)
            ingot_store_u64(bytes + 8 * i, __builtin_bswap64(ingot_load_u64(bytes + 8 * i)));
    }
}

static void swap_blocks(ingot_dtype dtype, uint8_t *bytes, size_t size) {
    const size_t block_bytes = ingot_dtype_block_bytes(dtype);
    if (!ingot_dtype_is_quantized(dtype)) {
        const size_t width = ingot_dtype_is_complex(dtype) ? block_bytes / 2 : block_bytes;
        ingot_swap_numbers(bytes, width, size / width);
        return;
    }
    for (uint8_t *block = bytes; block < bytes + size; block += block_bytes) {
        for (const field *f = block_fields[dtype]; f < block_fields[dtype] + MOST_FIELDS; f++) {
            for (size_t i = 0; i < f->count; i++) ingot_swap_numbers(block + f->offset + i * f->step, f->width, 1);
        }
    }
}

typedef struct {
    ingot_buffer *source;
    uint64_t offset;
    ingot_dtype dtype;
} swapped_source;

static ingot_status read_blocks(const swapped_source *swapped, uint64_t offset, uint8_t *dst, size_t length,
                                ingot_error *err) {
    INGOT_TRY(ingot_buffer_read(swapped->source, swapped->offset + offset, dst, length, err));
    swap_blocks(swapped->dtype, dst, length);
    return INGOT_OK;
}

static ingot_status read_swapped(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    const swapped_source *swapped = context;
    const size_t block_bytes = ingot_dtype_block_bytes(swapped->dtype);
    for (size_t done = 0, step; done < length; done += step) {
        const size_t into_block = (offset + done) % block_bytes;
        step = into_block == 0 ? (length - done) / block_bytes * block_bytes : 0;
        if (step > 0) {
            INGOT_TRY(read_blocks(swapped, offset + done, (uint8_t *)dst + done, step, err));
            continue;
        }
        uint8_t block[LARGEST_BLOCK_BYTES];
        INGOT_TRY(read_blocks(swapped, offset + done - into_block, block, block_bytes, err));
        step = ingot_min(block_bytes - into_block, length - done);
        memcpy((uint8_t *)dst + done, block + into_block, step);
    }
    return INGOT_OK;
}

static void release_swapped(void *context) {
    swapped_source *swapped = context;
    ingot_buffer_release(swapped->source);
    free(swapped);
}

ingot_status ingot_buffer_swapped(ingot_buffer *source, uint64_t offset, uint64_t length, ingot_dtype dtype,
                                  ingot_buffer **out, ingot_error *err) {
    if (ingot_dtype_is_quantized(dtype) && block_fields[dtype][0].count == 0)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "big-endian %s is unsupported", ingot_dtype_name(dtype));
    swapped_source *swapped = malloc(sizeof *swapped);
    if (!swapped) return ingot_fail_memory(err);
    *swapped = (swapped_source){ingot_buffer_retain(source), offset, dtype};
    const ingot_status status = ingot_buffer_from_reader(length, read_swapped, release_swapped, swapped, out, err);
    if (status != INGOT_OK) release_swapped(swapped);
    if (status == INGOT_OK) ingot_buffer_pass_advice(*out, source, offset);
    return status;
}
