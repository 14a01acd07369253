/* IQ1_S and IQ1_M, whose layouts are in scalar/iq1.h. */
#include "codec/scalar/iq1.h"
#include "codec/stages/grid_codec.h"
#include "codec/stages/grid_nearest.h"

#define LARGEST (F16_LARGEST * 15 * IQ1_UNIT * 9)

INLINE uint64_t iq1_s_levels(const uint8_t *block, size_t run) {
    return ingot_grid_tables.iq1[iq1_s_shift(block, run)][iq1_s_entry(block, run)];
}

INLINE bool iq1_s_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, ingot_load_u16(block), IQ1_UNIT, 32, iq1_s_levels, iq1_s_scale);
}

static void iq1_s_write(const grid_fields *fields, uint8_t *out) {
    vi32 words[8];
    for (size_t g = 0; g < 8; g++) {
        words[g] = fields->signs[4 * g] << 15 | fields->scales[g] << 12;
        for (size_t k = 0; k < 4; k++) words[g] |= fields->entries[4 * g + k] >> 8 << (3 * k);
    }
    write_d(out, IQ1_S_BYTES, fields);
    write_bit_fields(out + IQ1_S_ENTRIES_AT, IQ1_S_BYTES, fields->entries, GRID_RUNS, 0, 8);
    write_bit_fields(out + IQ1_S_WORDS_AT, IQ1_S_BYTES, words, 8, 0, 16);
}

static void iq1_nearest(const grid_batch *batch, const vf32 *steps, const vf32 *shifts, grid_pick *picks) {
    find_nearest_entries((grid_shape)IQ1_SHAPE, GRID_SCHEDULE(iq1), batch, steps, shifts, picks);
}

static const grid_tuning iq1_s_tuning = {
    .weight = {.mean_floor = 2},
    .guess = {1.05F, 0.13F},
    .trials = {1, 1},
    .boost = {0.105F, 0.12F},
};

static const grid_format iq1_s_format = {
    .shape = IQ1_SHAPE,
    .signing = GRID_SHIFT_PER_GROUP,
    .group_values = 32,
    .block_bytes = IQ1_S_BYTES,
    .top_scale = 7,
    .unit = IQ1_UNIT,
    .largest = LARGEST,
    .plain = &iq1_s_tuning,
    .with_importance = &iq1_s_tuning,
    .entry_at = ingot_grid_tables.entry_at.iq1,
    .find_nearest = iq1_nearest,
    .write_blocks = iq1_s_write,
};

DEFINE_GRID_CODEC(iq1_s, LARGEST)

INLINE uint64_t iq1_m_levels(const uint8_t *block, size_t run) {
    return ingot_grid_tables.iq1[iq1_m_shift(block, run)][iq1_m_entry(block, run)];
}

INLINE bool iq1_m_decode_block(const uint8_t *block, float *to, bool stream) {
    return decode_grid_block(block, to, stream, iq1_m_d(block), IQ1_UNIT, 16, iq1_m_levels, iq1_m_scale);
}

static void iq1_m_write(const grid_fields *fields, uint8_t *out) {
    vi32 nibbles[GRID_RUNS], words[4];
    for (size_t run = 0; run < GRID_RUNS; run++) nibbles[run] = fields->entries[run] >> 8 | fields->signs[run] << 3;
    for (size_t w = 0; w < 4; w++) {
        words[w] = fields->d >> (4 * w) << 12;
        for (size_t k = 0; k < 4; k++) words[w] |= fields->scales[4 * w + k] << (3 * k);
    }
    write_bit_fields(out, IQ1_M_BYTES, fields->entries, GRID_RUNS, 0, 8);
    write_bit_fields(out + IQ1_M_NIBBLES_AT, IQ1_M_BYTES, nibbles, GRID_RUNS, 0, 4);
    write_bit_fields(out + IQ1_M_WORDS_AT, IQ1_M_BYTES, words, 4, 0, 16);
}

static const grid_tuning iq1_m_plain = {
    .weight = {.mean_floor = 0.6F, .peak_floor = 0.02F, .squared = true},
    .guess = {0.97F, 0.06F},
    .trials = {1, 1},
    .boost = {0.11F, 0.12F},
};

static const grid_tuning iq1_m_with_importance = {
    .weight = {.mean_floor = 2},
    .guess = {0.86F, 0.17F},
    .trials = {1, 1},
    .boost = {0.096F, 0.11F},
};

static const grid_format iq1_m_format = {
    .shape = IQ1_SHAPE,
    .signing = GRID_SHIFT_PER_RUN,
    .group_values = 16,
    .block_bytes = IQ1_M_BYTES,
    .top_scale = 7,
    .unit = IQ1_UNIT,
    .largest = LARGEST,
    .plain = &iq1_m_plain,
    .with_importance = &iq1_m_with_importance,
    .entry_at = ingot_grid_tables.entry_at.iq1,
    .find_nearest = iq1_nearest,
    .write_blocks = iq1_m_write,
};

DEFINE_GRID_CODEC(iq1_m, LARGEST)
