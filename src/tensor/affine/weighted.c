#include "tensor/affine/weighted.h"

#include "codec/feedback/open_blocks.h"

enum { ROWS = INGOT_TILE_ROWS, TRIALS = 12 };

/* What a peak is multiplied by. The first keeps the plain rule. E2M1's top levels are far apart, so it often gains from
 * giving the peak a lower one. */
static const float clipping[TRIALS] = {1, 1.07F, 1.035F, 0.965F, 0.93F, 0.89F, 0.85F, 0.81F, 0.77F, 0.72F, 0.67F, 0.6F};
static const float e2m1_clipping[TRIALS] = {1,    0.94F, 0.88F, 0.82F, 1.06F, 1.13F,
                                            1.2F, 1.28F, 1.36F, 1.44F, 1.52F, 1.61F};

static ingot_level_set levels_of(const ingot_code_set *codes) {
    if (codes->dtype == INGOT_DTYPE_F4_E2M1) return ingot_e2m1_levels;
    ingot_level_set set = {.has_table = codes->has_limits, .lowest = -8, .highest = 7};
    for (size_t k = 0; set.has_table && k < 16; k++) {
        set.levels[k] = ingot_nf4_levels[k];
        set.codes[k] = (float)k;
    }
    return set;
}

void ingot_weigh_peaks(const ingot_code_set *codes, const ingot_tile *tile, size_t group_length,
                       const float *importance, ingot_dtype scale_dtype, float global_scale, float *peaks) {
    const float *shares = codes->dtype == INGOT_DTYPE_F4_E2M1 ? e2m1_clipping : clipping;
    const ingot_level_set levels = levels_of(codes);
    const size_t groups = tile->columns / group_length;
    for (size_t g = 0; g < groups; g++) {
        float own[ROWS] = {0}, scales[TRIALS * ROWS];
        uint8_t stored[sizeof scales];
        int32_t chosen[ROWS];
        for (size_t row = 0; row < tile->rows; row++) own[row] = peaks[row * groups + g];
        for (size_t t = 0; t < TRIALS; t++) {
            for (size_t row = 0; row < ROWS; row++) scales[t * ROWS + row] = own[row] * shares[t];
        }
        ingot_fit_to_peaks(codes, TRIALS * ROWS, (ingot_block_numbers){scale_dtype, stored, scales}, global_scale);
        const ingot_scale_trials trials = {.values = tile->values + g * group_length,
                                           .stride = tile->columns,
                                           .length = group_length,
                                           .importance = importance + g * group_length,
                                           .scales = scales,
                                           .trials = TRIALS,
                                           .levels = &levels};
        tile->kernels->rounder->choose_scales(&trials, chosen);
        for (size_t row = 0; row < tile->rows; row++) peaks[row * groups + g] *= shares[chosen[row]];
    }
}

void ingot_round_with_feedback(const ingot_code_set *codes, const ingot_tile *tile, size_t group_length,
                               const float *scales, const ingot_gains *gains) {
    const ingot_level_set levels = levels_of(codes);
    const size_t groups = tile->columns / group_length;
    for (size_t row = 0; row < tile->rows; row++) {
        for (size_t g = 0; g < groups; g++) tile->scales[g * ROWS + row] = scales[row * groups + g];
    }
    ingot_tile_round(tile, gains, &levels, group_length);
}
