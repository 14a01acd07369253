/* Following the strongest correlations of a stream of inputs, in memory that is linear in their length.
 *
 * The factors F stand for all the inputs so far. Stacked on the next inputs they make M, and the new factors are Q M,
 * where Q is an orthonormal basis of the rows of F Mᵀ. That is one step of subspace iteration. As Q only projects, FᵀF
 * never exceeds the true correlation matrix. It costs about 4 x rank flops for each value. */
#ifndef INGOT_COMPANION_LOW_RANK_H
#define INGOT_COMPANION_LOW_RANK_H

#include <stddef.h>
#include <stdint.h>

/* What is known of one matrix's inputs. It starts zeroed. */
typedef struct {
    size_t columns, rank;
    double *sums;   /* Of each column's squares. */
    float *factors; /* `rank` rows, as docs/calibration-file.md has them. */
    uint64_t count;
} input_statistics;

typedef struct low_rank_work low_rank_work;

low_rank_work *low_rank_work_new(int threads);
void low_rank_work_free(low_rank_work *work); /* Takes NULL. */

/* Adds `count` inputs, of `columns` values each. */
void low_rank_add(low_rank_work *work, input_statistics *statistics, const float *const *inputs, size_t count);

#endif
