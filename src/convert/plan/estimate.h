/* What a plan learns of its model from a sketch. All its outputs share one, and the first owns it. */
#ifndef INGOT_CONVERT_PLAN_ESTIMATE_H
#define INGOT_CONVERT_PLAN_ESTIMATE_H

#include "convert/plan/passes.h"
#include "model/sketch/sketch.h"

struct ingot_estimate {
    const ingot_model *origin;   /* The text model's outputs are made from this. */
    const ingot_model *sketched; /* The same with llama.cpp's names. */
    ingot_model *view;           /* That, if it had to be made. */
    ingot_sketch *sketch;        /* NULL if the model has none. */
    /* NULL, unless the plan's importance is the sketch's. Then for each of the origin's tensors, the stage in which the
     * run writes it. */
    size_t *stages;
    bool is_used;          /* Some output takes the plan's importance. */
    double *sensitivities; /* NULL until a budget needs them. */
    const char *basis;     /* Where they come from, in words. */
};

/* Fills `sensitivities`, one for each of the origin's tensors, unless that is done. It may read the whole model. */
ingot_status ingot_estimate_sensitivities(const ingot_plan *plan, ingot_error *err);

/* Whether the run has to advance the sketch: some output then takes its importance. */
static inline bool ingot_plan_needs_sketch(const ingot_plan *plan) {
    return plan->estimate && plan->estimate->stages && plan->estimate->is_used;
}

void ingot_estimate_free(ingot_estimate *estimate); /* Takes NULL. */

#endif
