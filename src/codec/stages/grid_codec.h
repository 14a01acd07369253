/* What the files of the grid formats share: the decoder, the writing of fields, and the entry points. */
#ifndef INGOT_CODEC_STAGES_GRID_CODEC_H
#define INGOT_CODEC_STAGES_GRID_CODEC_H

#include "codec/batch.h"
#include "codec/grids/tables.h"
#include "codec/stages/decode.h"
#include "codec/stages/grid_search.h"

/* Negates the bytes under the mask. No magnitude is zero, so no carry leaves its byte. */
INLINE uint64_t with_signs(uint64_t magnitudes, uint64_t mask) {
    return (magnitudes ^ mask) + (mask & 0x0101010101010101U);
}

/* Behaves as a block_decode_fn. `levels_of` gives the eight signed bytes of a run. */
INLINE bool decode_grid_block(const uint8_t *block, float *to, bool stream, uint16_t d_bits, float unit,
                              size_t group_values, uint64_t (*levels_of)(const uint8_t *block, size_t run),
                              int (*scale_of)(const uint8_t *block, size_t group)) {
    if (!f16_is_finite(d_bits)) return false;
    const float d = load_f16(&d_bits) * unit;
    uint64_t levels[GRID_RUNS];
    UNROLLED
    for (size_t run = 0; run < GRID_RUNS; run++) levels[run] = levels_of(block, run);
    UNROLLED
    for (size_t group = 0; group < GRID_BLOCK_VALUES / group_values; group++) {
        const size_t first = group * group_values;
        const float step = d * (float)(2 * scale_of(block, group) + 1);
        put_scaled(to + first, levels + first / GRID_RUN_VALUES, group_values, step, stream);
    }
    return true;
}

/* Writes `count` parts of `bits` bits each, lowest first, to every block. They must fill whole 32-bit words. Part k is
 * the bits of parts[k] from `first_bit` on. */
INLINE void write_bit_fields(uint8_t *out, size_t block_bytes, const vi32 *parts, size_t count, size_t first_bit,
                             size_t bits) {
    for (size_t k = 0; k < count; k += 32 / bits, out += 4) {
        vu32 word = {0};
        UNROLLED
        for (size_t i = 0; i < 32 / bits; i++)
            word |= ((vu32)parts[k + i] >> first_bit & ~0U >> (32 - bits)) << (bits * i);
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++) ingot_store_u32(out + lane * block_bytes, word[lane]);
    }
}

INLINE void write_d(uint8_t *out, size_t block_bytes, const grid_fields *fields) {
    for (size_t lane = 0; lane < LANES; lane++) ingot_store_u16(out + lane * block_bytes, (uint16_t)fields->d[lane]);
}

/* The word of IQ2_XXS and IQ3_XXS: seven signs for each of a group's four runs, then its scale. */
INLINE vi32 signs_and_scale(const grid_fields *fields, size_t group) {
    vu32 word = (vu32)fields->scales[group] << 28;
    for (size_t k = 0; k < 4; k++) word |= (vu32)(fields->signs[4 * group + k] & 127) << (7 * k);
    return (vi32)word;
}

/* Defines a codec from NAME_format, NAME_decode_block and NAME_value_at. */
#define DEFINE_GRID_CODEC(name, largest)                                                                           \
    static void name##_decode(const uint8_t *src, float *dst, size_t count) {                                      \
        ingot_grid_tables_prepare();                                                                               \
        decode_blocks(src, dst, count, GRID_BLOCK_VALUES, name##_format.block_bytes, name##_decode_block,          \
                      name##_value_at);                                                                            \
    }                                                                                                              \
    static uint32_t name##_default(const float *values, const float *importance, uint8_t *out) {                   \
        return ingot_grid_encode_batch(&name##_format, INGOT_EFFORT_DEFAULT, values, importance, out);             \
    }                                                                                                              \
    static uint32_t name##_best(const float *values, const float *importance, uint8_t *out) {                      \
        return ingot_grid_encode_batch(&name##_format, INGOT_EFFORT_BEST, values, importance, out);                \
    }                                                                                                              \
    static size_t name##_encode(const float *src, uint8_t *dst, size_t count, const ingot_encode_params *params) { \
        const ingot_batch_encoder encoder = {GRID_BLOCK_VALUES, name##_format.block_bytes, LANES,                  \
                                             params->effort == INGOT_EFFORT_BEST ? name##_best : name##_default};  \
        ingot_grid_tables_prepare();                                                                               \
        return ingot_encode_batches(&encoder, src, dst, count, params);                                            \
    }                                                                                                              \
    const ingot_codec INGOT_CODEC(name) = {name##_decode, name##_encode, name##_value_at, -(largest), (largest), NULL};

#endif
