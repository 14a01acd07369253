/* Comparing two predictions of the next token. */
#ifndef INGOT_COMPANION_DIVERGENCE_H
#define INGOT_COMPANION_DIVERGENCE_H

#include "runner.h"

/* A prediction is kept as how far each logit is below the greatest, in steps of 1/2048. Both sides are rounded so,
 * which changes a divergence by about 1e-8. */
typedef uint16_t logit_gap;

typedef struct {
    double divergence; /* KL, from the kept prediction, in nats. */
    double surprise;   /* Less the logarithm of the probability given to the token that did follow. */
    bool agrees;       /* On the likeliest token. */
} comparison;

/* Both take the prediction at a position of the last run, and fail if that is not finite. */
ingot_status prediction_keep(const runner *r, size_t position, logit_gap *out);
ingot_status prediction_compare(const runner *r, size_t position, const logit_gap *kept, llama_token next,
                                comparison *out);

#endif
