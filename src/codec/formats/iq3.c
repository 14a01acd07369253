/* IQ3_XXS and IQ3_S, whose layouts are in scalar/iq3.h. */
#include "codec/scalar/iq3.h"
#include "codec/stages/grid_codec.h"
#include "codec/stages/grid_nearest.h"

#define IQ3_XXS_LARGEST (F16_LARGEST * 31 * IQ3_XXS_UNIT * 62)
#define IQ3_S_LARGEST (F16_LARGEST * 31 * IQ3_S_UNIT * 15)

INLINE uint64_t iq3_xxs_levels(const uint8_t *block, size_t run) {
    const uint64_t first = ingot_grid_tables.iq3_xxs[iq3_xxs_entry(block, 2 * run)];
    const uint64_t second = ingot_grid_tables.iq3_xxs[iq3_xxs_entry(block, 2 * run + 1)];
    return with_signs(first | second << 32, ingot_grid_tables.even_signs[iq3_xxs_signs(block, run)]);
}

INLINE bool iq3_xxs_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, ingot_load_u16(block), IQ3_XXS_UNIT, 32, iq3_xxs_levels, iq3_xxs_scale);
}

static void iq3_xxs_write(const grid_fields *fields, uint8_t *out) {
    vi32 words[8];
    for (size_t g = 0; g < 8; g++) words[g] = signs_and_scale(fields, g);
    write_d(out, IQ3_XXS_BYTES, fields);
    write_bit_fields(out + IQ3_ENTRIES_AT, IQ3_XXS_BYTES, fields->entries, 64, 0, 8);
    write_bit_fields(out + IQ3_XXS_WORDS_AT, IQ3_XXS_BYTES, words, 8, 0, 32);
}

static void iq3_xxs_nearest(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    find_nearest_entries((grid_shape)IQ3_XXS_SHAPE, GRID_SCHEDULE(iq3_xxs), batch, steps, shifts, picks);
}

static const grid_tuning iq3_xxs_plain = {
    .weight = {.mean_floor = 0.55F, .peak_floor = 0.014F, .squared = true},
    .guess = {0.18F, 0.026F},
    .trials = {4, 1.17F},
    .boost = {0.01F, 0.016F},
};

static const grid_tuning iq3_xxs_with_importance = {
    .weight = {.mean_floor = 2},
    .guess = {0.195F, 0.038F},
    .trials = {4, 1.17F},
    .boost = {0.01F, 0.01F},
};

static const grid_format iq3_xxs_format = {
    .shape = IQ3_XXS_SHAPE,
    .signing = GRID_EVEN_SIGNS,
    .group_values = 32,
    .block_bytes = IQ3_XXS_BYTES,
    .top_scale = 15,
    .unit = IQ3_XXS_UNIT,
    .largest = IQ3_XXS_LARGEST,
    .plain = &iq3_xxs_plain,
    .with_importance = &iq3_xxs_with_importance,
    .entry_at = ingot_grid_tables.entry_at.iq3_xxs,
    .find_nearest = iq3_xxs_nearest,
    .write_blocks = iq3_xxs_write,
};

DEFINE_GRID_CODEC(iq3_xxs, IQ3_XXS_LARGEST)

INLINE uint64_t iq3_s_levels(const uint8_t *block, size_t run) {
    const uint64_t first = ingot_grid_tables.iq3_s[iq3_s_entry(block, 2 * run)];
    const uint64_t second = ingot_grid_tables.iq3_s[iq3_s_entry(block, 2 * run + 1)];
    return with_signs(first | second << 32, ingot_grid_tables.signs[iq3_s_signs(block, run)]);
}

INLINE bool iq3_s_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, ingot_load_u16(block), IQ3_S_UNIT, 32, iq3_s_levels, iq3_s_scale);
}

static void iq3_s_write(const grid_fields *fields, uint8_t *out) {
    write_d(out, IQ3_S_BYTES, fields);
    write_bit_fields(out + IQ3_ENTRIES_AT, IQ3_S_BYTES, fields->entries, 64, 0, 8);
    write_bit_fields(out + IQ3_S_TOP_BITS_AT, IQ3_S_BYTES, fields->entries, 64, 8, 1);
    write_bit_fields(out + IQ3_S_SIGNS_AT, IQ3_S_BYTES, fields->signs, GRID_RUNS, 0, 8);
    write_bit_fields(out + IQ3_S_SCALES_AT, IQ3_S_BYTES, fields->scales, 8, 0, 4);
}

static void iq3_s_nearest(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    find_nearest_entries((grid_shape)IQ3_S_SHAPE, GRID_SCHEDULE(iq3_s), batch, steps, shifts, picks);
}

static const grid_tuning iq3_s_plain = {
    .weight = {.mean_floor = 0.6F, .peak_floor = 0.024F, .squared = true},
    .guess = {0.155F, 0.044F},
    .trials = {3, 1.15F},
    .boost = {0.012F, 0.009F},
};

static const grid_tuning iq3_s_with_importance = {
    .weight = {.mean_floor = 2},
    .guess = {0.195F, 0.042F},
    .trials = {3, 1.19F},
    .boost = {0.012F, 0.009F},
};

static const grid_format iq3_s_format = {
    .shape = IQ3_S_SHAPE,
    .signing = GRID_ANY_SIGNS,
    .group_values = 32,
    .block_bytes = IQ3_S_BYTES,
    .top_scale = 15,
    .unit = IQ3_S_UNIT,
    .largest = IQ3_S_LARGEST,
    .plain = &iq3_s_plain,
    .with_importance = &iq3_s_with_importance,
    .entry_at = ingot_grid_tables.entry_at.iq3_s,
    .find_nearest = iq3_s_nearest,
    .write_blocks = iq3_s_write,
};

DEFINE_GRID_CODEC(iq3_s, IQ3_S_LARGEST)
