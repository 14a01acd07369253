/* What error feedback needs to know of one matrix's inputs.
 *
 * With H the mean of x x' over inputs x, a row whose values are off by e adds e' H e to its output's squared error.
 * Columns are rounded in turn, and each is first shifted to where it best cancels the errors of those before it. Here H
 * is a diagonal plus U U', where U has `rank` columns. So all that earlier errors matter for is the state U' e, which
 * has `rank` numbers, and a column's shift is its gains times that state. Time is then linear in a row's length. */
#ifndef INGOT_CODEC_FEEDBACK_GAINS_H
#define INGOT_CODEC_FEEDBACK_GAINS_H

#include "codec/rounder.h"

enum { INGOT_MOST_FEEDBACK_RANK = 256 };

typedef struct {
    size_t columns, rank;
    const float *importance; /* H's diagonal: finite, and not negative. */
    /* `rank` rows, whose products are the correlations between columns. Any finite values will do. */
    const float *factors;
} ingot_input_statistics;

typedef struct {
    size_t columns;
    size_t rank;       /* With padding. */
    float *importance; /* To fit scales by, as ingot_encode_params holds it. */
    uint32_t *order;   /* The columns, in the turn in which they are rounded. What follows is in this order too. */
    float *gains;      /* `rank` for each column. */
    float *couplings;  /* INGOT_COLUMN_BATCH for each column. See ingot_column_batch. */
    float *factors;    /* For each batch of columns, its part of U': `rank` rows of INGOT_COLUMN_BATCH. */
} ingot_gains;

/* `step` is how many columns are rounded at once: 1, or a multiple of INGOT_COLUMN_BATCH that divides their number.
 * The caller frees the gains whatever the result. */
ingot_status ingot_gains_make(const ingot_codec_set *kernels, const ingot_input_statistics *inputs, size_t step,
                              ingot_gains *gains, ingot_error *err);
void ingot_gains_free(ingot_gains *gains);

/* Scales importance to at most 1, and adds a share of its mean to all, since other text will differ from what was
 * measured. Returns what it was scaled by. `damped` may be `importance`. */
double ingot_damp_importance(const float *importance, size_t columns, float *damped);

#endif
