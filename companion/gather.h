/* What each weight is multiplied by, taken from llama.cpp's graph as it runs. */
#ifndef INGOT_COMPANION_GATHER_H
#define INGOT_COMPANION_GATHER_H

#include "low_rank.h"
#include "text.h"

enum { MOST_COPIES = 4 };

typedef struct weight {
    const ingot_tensor_info *info;
    size_t columns, matrices;
    /* Where llama.cpp has its values. A tied embedding is in two places if its uses are on different devices. None,
     * if the graph does not use it as a matrix. */
    struct ggml_tensor *copies[MOST_COPIES];
    size_t products;         /* How many of the graph's nodes multiply by it. */
    const void *operands[2]; /* The inputs and the choice of experts of the last. */
    /* NULL, or the first weight with the same inputs, which may be itself. That one has `statistics`, for each matrix.
     */
    struct weight *owner;
    input_statistics *statistics;
    bool is_probed;
    double sensitivity;
} weight;

typedef struct {
    const model_file *file;
    weight *weights; /* One for each of the file's tensors. */
    size_t count;
    enum { GATHERER_IDLE, GATHERER_SURVEYING, GATHERER_GATHERING } state;
    low_rank_work *work;
    ingot_status status;
    job *job;
} gatherer;

/* Starts the runner with `out` as its watcher, finds the weights that it uses, and shares `memory` bytes among them for
 * factors of up to `rank` rows. `out` starts zeroed, and needs freeing whatever the result. */
ingot_status gatherer_start(runner *r, const text *t, size_t rank, uint64_t memory, gatherer *out);
/* Runs the whole text. */
ingot_status gatherer_run(gatherer *g, runner *r, const text *t);
void gatherer_free(gatherer *g);

#endif
