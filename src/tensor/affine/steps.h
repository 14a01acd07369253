/* The steps of every affine encoder: fit each block's scale, round its values to codes, and pack those.
 * They assume the default floating-point mode. */
#ifndef INGOT_TENSOR_AFFINE_STEPS_H
#define INGOT_TENSOR_AFFINE_STEPS_H

#include "codec/packings.h"

extern const float ingot_nf4_levels[16];

/* The codes that an encoder writes, and how a number finds its own. */
typedef struct {
    const ingot_codec_set *kernels;
    ingot_dtype dtype; /* A number's code is its cast to this. */
    /* If set, a number first becomes the count of limits below it. They rise, and end in infinities. */
    bool has_limits;
    float limits[15];
    float dead_zone;   /* A magnitude up to this loses its sign. Negative to keep even that of zero. */
    float bottom, top; /* The levels that a fit aims at. */
    enum {
        INGOT_PACK_AS_DTYPE,
        INGOT_PACK_RAISED_BY_8,   /* I4, as unsigned nibbles. */
        INGOT_PACK_NF4_HIGH_FIRST /* The code of 0 completes the last byte. */
    } packing;
} ingot_code_set;

/* ---- Fit. Codes are worked out from scales as a reader will see them, so a fit also stores those. */

typedef struct {
    ingot_dtype dtype;
    uint8_t *stored;
    float *values; /* One for each block: a measure of it before the fit, and what `stored` holds after it. */
} ingot_block_numbers;

/* Maps each block's largest magnitude onto the top level. No scale is zero. They are stored times `global_scale`. */
void ingot_fit_to_peaks(const ingot_code_set *codes, size_t blocks, ingot_block_numbers scales, float global_scale);

/* Maps each block's range, which includes 0, onto that of the levels. `scales` comes with the lowest values, and
 * `zero_points` with the highest. If it has nowhere to be stored, it ends as zeros. Fails with INGOT_ERR_OUT_OF_RANGE
 * if a number does not fit its dtype. */
ingot_status ingot_fit_to_ranges(const ingot_code_set *codes, size_t blocks, ingot_block_numbers scales,
                                 ingot_block_numbers zero_points, ingot_error *err);

/* ---- Round */

/* Replaces each finite value of a run with a number whose code is the nearest to it. The run starts a group, and no
 * scale is zero. */
void ingot_round_to_nearest(const ingot_code_set *codes, const ingot_row_groups *groups, float *values, size_t count);

/* ---- Pack */

/* Writes the codes of rounded numbers, as whole bytes. `rounded` has room for one more. */
void ingot_pack_codes(const ingot_code_set *codes, float *rounded, size_t count, uint8_t *dst);

#endif
