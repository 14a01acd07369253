/* Rounding with error feedback, and choosing scales by importance, with a row in each lane. */
#include "codec/rounder.h"

#include "codec/simd/lookup.h"
#include "codec/stages/lanes.h"

enum { STRAND_VECTORS = VECTOR_BYTES == 64 ? 4 : 8 }; /* Independent sums, which hide each other's latency. */

static void transpose(const float *from, size_t rows, size_t columns, float *to) {
    enum { SIDE = 16 }; /* A square of this side is whole cache lines on both sides. */
    for (size_t top = 0; top < rows; top += SIDE) {
        for (size_t column = 0; column < columns; column += 4) {
            UNROLLED
            for (size_t row = top; row < top + SIDE; row += LANES) {
                vf32 four[4];
                load_four_columns(from + row * columns + column, columns, four);
                UNROLLED
                for (size_t k = 0; k < 4; k++) store_f32(to + (column + k) * rows + row, four[k]);
            }
        }
    }
}

/* A level set, and for each level of its table the point halfway down to the one before. */
typedef struct {
    ingot_level_set set;
    float starts[16];
} ladder;

INLINE ladder ladder_of(const ingot_level_set *set) {
    ladder l = {*set, {0}};
    for (size_t k = 1; k < 16; k++) l.starts[k] = (set->levels[k - 1] + set->levels[k]) / 2;
    return l;
}

typedef struct {
    vf32 level, code;
} rung;

/* A NaN gives the lowest. */
INLINE rung nearest(const ladder *l, bool has_table, vf32 x) {
    if (!has_table) {
        const vf32 level = f32_clamp(x, l->set.lowest, l->set.highest) + ROUNDING_BIAS - ROUNDING_BIAS;
        return (rung){level, level};
    }
    vi32 index = (x > l->starts[8]) & 8;
    UNROLLED
    for (int step = 4; step > 0; step /= 2) index |= (x > f32_lookup(l->starts, index | step)) & step;
    return (rung){f32_lookup(l->set.levels, index), f32_lookup(l->set.codes, index)};
}

/* Rounds the rows from `first` of the batch's jth column. */
INLINE void round_strand(const ingot_column_batch *batch, const ladder *l, size_t j, size_t first, float *columns,
                         float *errors) {
    vf32 shifts[STRAND_VECTORS];
    UNROLLED
    for (size_t v = 0; v < STRAND_VECTORS; v++) shifts[v] = load_f32(errors + j * INGOT_TILE_ROWS + first + v * LANES);
    for (size_t i = 0; i < j; i++) {
        const vf32 coupling = f32_all(batch->couplings[j * INGOT_COLUMN_BATCH + i]);
        UNROLLED
        for (size_t v = 0; v < STRAND_VECTORS; v++)
            shifts[v] = f32_fma(coupling, load_f32(errors + i * INGOT_TILE_ROWS + first + v * LANES), shifts[v]);
    }
    const size_t column = batch->order[j], group = (uint32_t)column / (uint32_t)batch->group_length;
    UNROLLED
    for (size_t v = 0; v < STRAND_VECTORS; v++) {
        const size_t row = first + v * LANES;
        float *at = columns + column * INGOT_TILE_ROWS + row;
        const vf32 scale = load_f32(batch->scales + group * INGOT_TILE_ROWS + row);
        const vf32 value = load_f32(at) - load_f32(batch->offsets + group * INGOT_TILE_ROWS + row);
        const rung chosen = nearest(l, l->set.has_table, (value + shifts[v]) * f32_inverse(scale));
        store_f32(at, chosen.code);
        store_f32(errors + j * INGOT_TILE_ROWS + row,
                  f32_clamp(value - chosen.level * scale, -INGOT_LARGEST_ERROR, INGOT_LARGEST_ERROR));
    }
}

static void round_columns(const ingot_column_batch *given, float *columns, float *errors) {
    const ingot_column_batch batch = *given; /* Stores cannot change a copy. */
    const ladder l = ladder_of(batch.levels);
    for (size_t j = 0; j < batch.count; j++)
        prefetch_values(columns, batch.order[j] * INGOT_TILE_ROWS, INGOT_TILE_ROWS);
    for (size_t j = 0; j < batch.count; j++) {
        for (size_t first = 0; first < INGOT_TILE_ROWS; first += STRAND_VECTORS * LANES)
            round_strand(&batch, &l, j, first, columns, errors);
    }
}

/* In units of the scale. */
INLINE vf32 weighted_error(const ingot_scale_trials *t, const ladder *l, bool has_table, const vf32 *values,
                           vf32 scale) {
    const vf32 inverse = f32_inverse(scale);
    vf32 sums[4] = {{0}};
    for (size_t i = 0; i < t->length; i += 4) {
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            const vf32 x = values[i + k] * inverse, error = x - nearest(l, has_table, x).level;
            sums[k] = f32_fma(error * t->importance[i + k], error, sums[k]);
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void choose_scales(const ingot_scale_trials *t, int32_t chosen[INGOT_TILE_ROWS]) {
    const ladder l = ladder_of(t->levels);
    for (size_t row = 0; row < INGOT_TILE_ROWS; row += LANES) {
        vf32 values[INGOT_LONGEST_GROUP], least = f32_all(__builtin_inff());
        vi32 best = {0};
        for (size_t i = 0; i < t->length; i += 4)
            load_four_columns(t->values + row * t->stride + i, t->stride, values + i);
        for (size_t trial = 0; trial < t->trials; trial++) {
            const vf32 scale = load_f32(t->scales + trial * INGOT_TILE_ROWS + row);
            const vf32 ratio = scale / load_f32(t->scales + row);
            const vf32 error = ratio * ratio *
                               (l.set.has_table ? weighted_error(t, &l, true, values, scale)
                                                : weighted_error(t, &l, false, values, scale));
            best = i32_select(error < least, i32_all((int32_t)trial), best);
            least = f32_min(error, least);
        }
        store_i32(chosen + row, best);
    }
}

const ingot_rounder INGOT_CODEC(rounder) = {transpose, round_columns, choose_scales};
