/* How far one panel's values are from another's. The sums of panels add up to those of a tensor. */
#ifndef INGOT_TENSOR_DISTANCE_H
#define INGOT_TENSOR_DISTANCE_H

#include <ingot/diff.h>

#include "tensor/numbers.h"

/* Start from zero. */
typedef struct {
    uint64_t count, differing;
    ingot_wide squared_errors, largest_squared_error;
    ingot_wide squared_values; /* The finite ones of A. */
} ingot_error_sums;

ingot_status ingot_error_sums_add(ingot_error_sums *sums, ingot_panel a, ingot_panel b, uint64_t count,
                                  ingot_error *err);
void ingot_error_sums_merge(ingot_error_sums *sums, const ingot_error_sums *other);
ingot_distance ingot_error_sums_result(const ingot_error_sums *sums);

#endif
