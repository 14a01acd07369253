/* Sensitivities: each group of weights in turn is given the error of a 4-bit type, and the predictions are compared. */
#ifndef INGOT_COMPANION_PROBE_H
#define INGOT_COMPANION_PROBE_H

#include "gather.h"

/* How many tokens probing will run. */
uint64_t probe_tokens(const gatherer *g, const runner *r, const text *t);

/* Sets the weights' sensitivities. It needs their importance, and a runner that is writable. */
ingot_status probe_weights(gatherer *g, runner *r, const text *t);

#endif
