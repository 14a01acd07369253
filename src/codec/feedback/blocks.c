#include "codec/feedback/blocks.h"

#include <string.h>

#include "base/endian.h"
#include "base/error.h"
#include "codec/feedback/open_blocks.h"
#include "codec/packings.h"
#include "codec/transcode.h"

enum { ROWS = INGOT_TILE_ROWS, BLOCK = INGOT_LARGEST_BLOCK };

size_t ingot_feedback_step(ingot_dtype dtype) {
    switch (dtype) {
    case INGOT_DTYPE_IQ1_S:
    case INGOT_DTYPE_IQ1_M:
    case INGOT_DTYPE_IQ2_XXS:
    case INGOT_DTYPE_IQ2_XS:
    case INGOT_DTYPE_IQ2_S:
    case INGOT_DTYPE_IQ3_XXS:
    case INGOT_DTYPE_IQ3_S: return BLOCK;
    default: return ingot_blocks_can_open(dtype) ? 1 : 0;
    }
}

/* ---- Between blocks. A grid's values have no codes of their own, so its encoder is given shifted values. */

/* NaN gives `low`. */
static float clamp(float value, float low, float high) { return value > high ? high : value > low ? value : low; }

/* The block of every row that comes at `first` in the gains' order. */
static void encode_shifted(const ingot_tile *tile, const ingot_gains *gains, size_t first, ingot_dtype dtype,
                           ingot_effort effort, uint8_t *dst) {
    const ingot_codec *codec = tile->kernels->of[dtype];
    const size_t column = gains->order[first], block_bytes = ingot_dtype_block_bytes(dtype);
    const float *wanted = tile->turned + column * ROWS, lowest = codec->lowest, highest = codec->highest;
    float *errors = tile->errors, importance[BLOCK + INGOT_LARGEST_BATCH];
    uint8_t blocks[ROWS * BLOCK / 2]; /* No grid comes near four bits a value. */
    for (size_t i = 0; i < BLOCK + INGOT_LARGEST_BATCH; i += BLOCK)
        memcpy(importance + i, gains->importance + column, BLOCK * sizeof *importance);

    ingot_tile_find_shifts(tile, gains, first, BLOCK);
    for (size_t i = 0; i < BLOCK * ROWS; i++) errors[i] = clamp(wanted[i] + errors[i], lowest, highest);
    tile->kernels->rounder->transpose(errors, BLOCK, ROWS, tile->values);
    (void)codec->encode(tile->values, blocks, tile->rows * BLOCK,
                        &(ingot_encode_params){importance, BLOCK, .effort = effort});
    for (size_t row = 0; row < tile->rows; row++)
        memcpy(dst + (row * tile->columns + column) / BLOCK * block_bytes, blocks + row * block_bytes, block_bytes);

    codec->decode(blocks, tile->values, tile->rows * BLOCK);
    tile->kernels->rounder->transpose(tile->values, ROWS, BLOCK, errors);
    for (size_t i = 0; i < BLOCK * ROWS; i++) errors[i] = clamp(wanted[i], lowest, highest) - errors[i];
    ingot_tile_feed_back(tile, gains, first, BLOCK);
}

static bool is_in_range(const ingot_tile *tile, const ingot_codec *codec) {
    int32_t peak = 0;
    tile->kernels->packer->raise_peaks(tile->values, tile->rows * tile->columns, tile->rows * tile->columns, &peak);
    return (uint32_t)peak <= ingot_bits_of_f32(codec->highest);
}

ingot_status ingot_encode_tile(const ingot_tile *tile, const ingot_gains *gains, ingot_dtype dtype,
                               ingot_encode_params params, uint8_t *dst, size_t *refused_at, ingot_error *err) {
    const ingot_transcoder plain = {
        tile->kernels, INGOT_DTYPE_F32, dtype, {gains->importance, tile->columns, 0, params.overflow, params.effort}};
    const bool can_open = ingot_blocks_can_open(dtype);
    /* A grid needs the plain encoding only to learn whether a value is refused. */
    if (can_open || !is_in_range(tile, tile->kernels->of[dtype]))
        INGOT_TRY(ingot_transcode(&plain, tile->values, dst, tile->rows * tile->columns, refused_at, err));
    if (can_open) {
        ingot_choose_codes_again(tile, gains, dtype, dst);
        return INGOT_OK;
    }
    ingot_tile_start(tile, gains);
    for (size_t first = 0; first < tile->columns; first += BLOCK)
        encode_shifted(tile, gains, first, dtype, params.effort, dst);
    return INGOT_OK;
}
