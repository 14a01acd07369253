/* A model in llama.cpp, and running tokens through it. */
#ifndef INGOT_COMPANION_RUNNER_H
#define INGOT_COMPANION_RUNNER_H

#include <llama.h>

#include "model_file.h"

typedef struct {
    job *job;
    const model_file *file;
    struct llama_model *model;
    struct llama_context *context;
    struct llama_batch batch;
    size_t vocabulary; /* How many tokens there are, and so logits. */
} runner;

/* With `is_writable`, weights are in memory as the file has them, and may be changed. `out` needs closing whatever the
 * result. */
ingot_status runner_load(job *j, const model_file *file, bool is_writable, runner *out);
/* Gets ready for runs of up to `length` tokens. `watch` may be NULL. */
ingot_status runner_start(runner *r, size_t length, ggml_backend_sched_eval_callback watch, void *watcher);
/* Runs a text of its own, whose first token gives way to the model's start token if it uses one. Logits are made for
 * positions from `first_scored`. Advances the bar. */
ingot_status runner_run(runner *r, const llama_token *tokens, size_t count, size_t first_scored);
const float *runner_logits(const runner *r, size_t position);
void runner_close(runner *r);

#endif
