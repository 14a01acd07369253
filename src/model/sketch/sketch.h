/* The sketch: a few random tokens, pushed through a model that has llama.cpp's names, estimate what text would measure.
 * It advances in stages, a layer each and a last one for the output matrix. Its memory does not grow with depth, and no
 * result depends on the instruction set or the thread count. */
#ifndef INGOT_MODEL_SKETCH_H
#define INGOT_MODEL_SKETCH_H

#include "base/parallel.h"
#include "format/model.h"

typedef struct ingot_sketch ingot_sketch;

enum { INGOT_SKETCH_ROWS = 64, INGOT_SKETCH_RUN = 32 }; /* Its tokens, and how many of them make one text. */

#define INGOT_SKETCH_DATASET "random tokens" /* In place of the name of a text. */

/* Reads no weights. The model must outlive it. One that it cannot follow gives INGOT_ERR_UNSUPPORTED, and the reason.
 */
ingot_status ingot_sketch_create(const ingot_model *model, ingot_sketch **out, ingot_error *err);
void ingot_sketch_free(ingot_sketch *sketch); /* Takes NULL. */

size_t ingot_sketch_stage_count(const ingot_sketch *sketch);
/* The stage that reads one of the model's tensors, or after which nothing does. */
size_t ingot_sketch_stage_of(const ingot_sketch *sketch, const ingot_entry *entry);
/* How many layers mix their tokens in a way that it only approximates, or leaves out. */
size_t ingot_sketch_rough_layers(const ingot_sketch *sketch);
bool ingot_sketch_can_probe(const ingot_sketch *sketch);
const uint64_t *ingot_sketch_tokens(const ingot_sketch *sketch);

/* A weight's importance, as a flat F32 tensor with a value for each column of each of its matrices. It can be read only
 * from the weight's stage until the next. `*out` is NULL if the weight gets none. */
ingot_status ingot_sketch_importance(const ingot_sketch *sketch, const ingot_entry *weight, ingot_tensor **out,
                                     ingot_error *err);

typedef struct {
    size_t threads;
    ingot_watch watch; /* Runs on the calling thread, and may stop the work. */
    void *context;
    /* Probing also carries a copy of the rows for each group of weights, which meets those weights quantized. */
    bool probes;
} ingot_sketch_pass;

/* A pass is a start, a call for each stage and, whatever those gave, an end. A remote source keeps a stage's bytes
 * until the next, so reading them again in between fetches nothing. */
void ingot_sketch_start(ingot_sketch *sketch, ingot_sketch_pass pass);
ingot_status ingot_sketch_advance(ingot_sketch *sketch, ingot_error *err);
void ingot_sketch_end(ingot_sketch *sketch);

/* After all the stages of a pass that probes. `sensitivities` has a guess (recipe/sensitivity.h) for each of the
 * model's tensors. Those of each group are moved towards what it measured. False, with nothing changed, if the
 * rows did not stay finite. */
bool ingot_sketch_correct(const ingot_sketch *sketch, double *sensitivities);

#endif
