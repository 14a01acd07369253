/* IQ2_XXS, IQ2_XS and IQ2_S, whose layouts are in scalar/iq2.h. */
#include "codec/scalar/iq2.h"
#include "codec/stages/grid_codec.h"
#include "codec/stages/grid_nearest.h"

#define LARGEST (F16_LARGEST * 31 * IQ2_UNIT * 43)

static void find_nearest(const grid_batch *batch, const vf32 *steps, grid_pick *picks) {
    find_nearest_entries((grid_shape){.elements = 8, .radix = 3}, batch, steps, picks);
}

INLINE uint64_t iq2_xxs_levels(const uint8_t *block, size_t run) {
    return with_signs(ingot_grid_tables.iq2_xxs[iq2_xxs_entry(block, run)],
                      ingot_grid_tables.even_signs[iq2_xxs_signs(block, run)]);
}

INLINE bool iq2_xxs_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, ingot_load_u16(block), IQ2_UNIT, 32, iq2_xxs_levels, iq2_xxs_scale);
}

static void iq2_xxs_write(const grid_fields *fields, uint8_t *out) {
    write_d(out, IQ2_XXS_BYTES, fields);
    for (size_t g = 0; g < 8; g++, out += IQ2_XXS_RECORD_BYTES) {
        const vi32 word = signs_and_scale(fields, g);
        write_bit_fields(out + IQ2_XXS_ENTRIES_AT, IQ2_XXS_BYTES, fields->entries + 4 * g, 4, 0, 8);
        write_bit_fields(out + IQ2_XXS_WORDS_AT, IQ2_XXS_BYTES, &word, 1, 0, 32);
    }
}

static const grid_format iq2_xxs_format = {
    .grid = INGOT_GRID_IQ2_XXS,
    .levels = {8, 17, 1},
    .signing = GRID_EVEN_SIGNS,
    .entry_values = 8,
    .group_values = 32,
    .block_bytes = IQ2_XXS_BYTES,
    .top_scale = 15,
    .unit = IQ2_UNIT,
    .largest = LARGEST,
    .plain_squares = false,
    .tuning = {{0.8F, 0, 1, 1.0F, 100, 1, {1, 0.88F, 1.12F}, 0, 0, 0.94F, 0.02F, 8, 3, 1, 0},
               {0.8F, 0, 1, 1.0F, 100, 1, {1, 0.88F, 1.12F}, 0, 0, 0.94F, 0.02F, 8, 3, 1, 0}},
    .find_nearest = find_nearest,
    .write_blocks = iq2_xxs_write,
};

DEFINE_GRID_CODEC(iq2_xxs, LARGEST)

INLINE uint64_t iq2_xs_levels(const uint8_t *block, size_t run) {
    return with_signs(ingot_grid_tables.iq2_xs[iq2_xs_entry(block, run)],
                      ingot_grid_tables.even_signs[iq2_xs_signs(block, run)]);
}

INLINE bool iq2_xs_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, ingot_load_u16(block), IQ2_UNIT, 16, iq2_xs_levels, iq2_xs_scale);
}

static void iq2_xs_write(const grid_fields *fields, uint8_t *out) {
    vi32 words[GRID_RUNS];
    for (size_t run = 0; run < GRID_RUNS; run++) words[run] = fields->entries[run] | fields->signs[run] << 9;
    write_d(out, IQ2_XS_BYTES, fields);
    write_bit_fields(out + IQ2_XS_WORDS_AT, IQ2_XS_BYTES, words, GRID_RUNS, 0, 16);
    write_bit_fields(out + IQ2_XS_SCALES_AT, IQ2_XS_BYTES, fields->scales, 16, 0, 4);
}

static const grid_format iq2_xs_format = {
    .grid = INGOT_GRID_IQ2_XS,
    .levels = {8, 17, 1},
    .signing = GRID_EVEN_SIGNS,
    .entry_values = 8,
    .group_values = 16,
    .block_bytes = IQ2_XS_BYTES,
    .top_scale = 15,
    .unit = IQ2_UNIT,
    .largest = LARGEST,
    .plain_squares = false,
    .tuning = {{0.8F, 0, 1, 1.0F, 100, 1, {1, 0.88F, 1.12F}, 0, 0, 0.94F, 0.02F, 8, 3, 1, 0},
               {0.8F, 0, 1, 1.0F, 100, 1, {1, 0.88F, 1.12F}, 0, 0, 0.94F, 0.02F, 8, 3, 1, 0}},
    .find_nearest = find_nearest,
    .write_blocks = iq2_xs_write,
};

DEFINE_GRID_CODEC(iq2_xs, LARGEST)

INLINE uint64_t iq2_s_levels(const uint8_t *block, size_t run) {
    return with_signs(ingot_grid_tables.iq2_s[iq2_s_entry(block, run)],
                      ingot_grid_tables.signs[iq2_s_signs(block, run)]);
}

INLINE bool iq2_s_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, ingot_load_u16(block), IQ2_UNIT, 16, iq2_s_levels, iq2_s_scale);
}

static void iq2_s_write(const grid_fields *fields, uint8_t *out) {
    write_d(out, IQ2_S_BYTES, fields);
    write_bit_fields(out + IQ2_S_ENTRIES_AT, IQ2_S_BYTES, fields->entries, GRID_RUNS, 0, 8);
    write_bit_fields(out + IQ2_S_SIGNS_AT, IQ2_S_BYTES, fields->signs, GRID_RUNS, 0, 8);
    write_bit_fields(out + IQ2_S_TOP_BITS_AT, IQ2_S_BYTES, fields->entries, GRID_RUNS, 8, 2);
    write_bit_fields(out + IQ2_S_SCALES_AT, IQ2_S_BYTES, fields->scales, 16, 0, 4);
}

static const grid_format iq2_s_format = {
    .grid = INGOT_GRID_IQ2_S,
    .levels = {8, 17, 1},
    .signing = GRID_ANY_SIGNS,
    .entry_values = 8,
    .group_values = 16,
    .block_bytes = IQ2_S_BYTES,
    .top_scale = 15,
    .unit = IQ2_UNIT,
    .largest = LARGEST,
    .plain_squares = true,
    .tuning = {{0.7F, 0, 1, 0.75F, 100, 1, {1, 0.88F, 1.12F}, 0, 0, 0.94F, 0.02F, 8, 3, 1, 0},
               {0.7F, 0, 1, 2.0F, 100, 1, {1, 0.88F, 1.12F}, 0, 0, 0.94F, 0.02F, 8, 3, 1, 0}},
    .find_nearest = find_nearest,
    .write_blocks = iq2_s_write,
};

DEFINE_GRID_CODEC(iq2_s, LARGEST)
