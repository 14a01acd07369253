/* Tallies of whole tensors. */
#ifndef INGOT_CONVERT_TOOLS_SURVEY_H
#define INGOT_CONVERT_TOOLS_SURVEY_H

#include "convert/run/driver.h"
#include "tensor/statistics.h"

/* A consumer whose state is an ingot_tally, in which it counts only the NaNs and infinities. */
extern const ingot_consumer_kind ingot_counting_non_finite;

#endif
