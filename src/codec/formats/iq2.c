/* IQ2_XXS, IQ2_XS and IQ2_S, whose layouts are in scalar/iq2.h. */
#include "codec/scalar/iq2.h"
#include "codec/stages/grid_codec.h"
#include "codec/stages/grid_nearest.h"

#define LARGEST (F16_LARGEST * 31 * IQ2_UNIT * 43)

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

static void iq2_xxs_nearest(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    find_nearest_entries((grid_shape)IQ2_SHAPE, GRID_SCHEDULE(iq2_xxs), batch, steps, shifts, picks);
}

static const grid_tuning iq2_xxs_tuning = {
    .weight = {.mean_floor = 1, .peak_floor = 0.018F},
    .guess = {0.58F, 0.033F},
    .trials = {3, 1.27F},
    .boost = {0.028F, 0.06F},
};

static const grid_format iq2_xxs_format = {
    .shape = IQ2_SHAPE,
    .signing = GRID_EVEN_SIGNS,
    .group_values = 32,
    .block_bytes = IQ2_XXS_BYTES,
    .top_scale = 15,
    .unit = IQ2_UNIT,
    .largest = LARGEST,
    .plain = &iq2_xxs_tuning,
    .with_importance = &iq2_xxs_tuning,
    .entry_at = ingot_grid_tables.entry_at.iq2_xxs,
    .find_nearest = iq2_xxs_nearest,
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

static void iq2_xs_nearest(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    find_nearest_entries((grid_shape)IQ2_SHAPE, GRID_SCHEDULE(iq2_xs), batch, steps, shifts, picks);
}

static const grid_tuning iq2_xs_tuning = {
    .weight = {.mean_floor = 1},
    .guess = {0.62F, 0.023F},
    .trials = {3, 1.35F},
    .boost = {0.025F, 0.04F},
};

static const grid_format iq2_xs_format = {
    .shape = IQ2_SHAPE,
    .signing = GRID_EVEN_SIGNS,
    .group_values = 16,
    .block_bytes = IQ2_XS_BYTES,
    .top_scale = 15,
    .unit = IQ2_UNIT,
    .largest = LARGEST,
    .plain = &iq2_xs_tuning,
    .with_importance = &iq2_xs_tuning,
    .entry_at = ingot_grid_tables.entry_at.iq2_xs,
    .find_nearest = iq2_xs_nearest,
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

static void iq2_s_nearest(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    find_nearest_entries((grid_shape)IQ2_SHAPE, GRID_SCHEDULE(iq2_s), batch, steps, shifts, picks);
}

static const grid_tuning iq2_s_plain = {
    .weight = {.mean_floor = 1, .peak_floor = 0.06F, .squared = true},
    .guess = {0.54F, 0.03F},
    .trials = {3, 1.27F},
    .boost = {0.022F, 0.038F},
};

static const grid_tuning iq2_s_with_importance = {
    .weight = {.mean_floor = 2},
    .guess = {0.59F, 0.038F},
    .trials = {3, 1.31F},
    .boost = {0.02F, 0.035F},
};

static const grid_format iq2_s_format = {
    .shape = IQ2_SHAPE,
    .signing = GRID_ANY_SIGNS,
    .group_values = 16,
    .block_bytes = IQ2_S_BYTES,
    .top_scale = 15,
    .unit = IQ2_UNIT,
    .largest = LARGEST,
    .plain = &iq2_s_plain,
    .with_importance = &iq2_s_with_importance,
    .entry_at = ingot_grid_tables.entry_at.iq2_s,
    .find_nearest = iq2_s_nearest,
    .write_blocks = iq2_s_write,
};

DEFINE_GRID_CODEC(iq2_s, LARGEST)
