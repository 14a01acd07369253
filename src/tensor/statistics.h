/* Statistics of panels, which add up to those of a tensor. */
#ifndef INGOT_TENSOR_STATISTICS_H
#define INGOT_TENSOR_STATISTICS_H

#include <ingot/statistics.h>

#include "tensor/numbers.h"

/* Start from zero. */
typedef struct {
    uint64_t finite, zeros, nans, infinities;
    /* The rest is about the finite values. */
    ingot_number minimum, maximum, origin; /* The origin is one of them. */
    ingot_wide sum, lost;                  /* What rounding left out of the sum, in which integers may cancel. */
    ingot_wide distances; /* The sum of those from the origin, which stays precise where all are large and close. */
    ingot_wide spread;    /* The sum of their squared distances from their mean. */
} ingot_tally;

ingot_status ingot_tally_panel(ingot_tally *tally, ingot_panel panel, uint64_t count, ingot_error *err);
/* Counts only the NaNs and infinities, which is several times faster. */
ingot_status ingot_tally_non_finite(ingot_tally *tally, ingot_panel panel, uint64_t count, ingot_error *err);

void ingot_tally_merge(ingot_tally *tally, const ingot_tally *other);
ingot_statistics ingot_tally_result(const ingot_tally *tally, ingot_dtype dtype);

#endif
