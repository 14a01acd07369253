#include "gather.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NULL unless the node reads a whole weight of the file. A copy for another device is named "device#weight#number". */
static weight *weight_of(const gatherer *g, const struct ggml_tensor *node) {
    if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID && node->op != GGML_OP_GET_ROWS) return NULL;
    const struct ggml_tensor *tensor = node->src[0];
    const char *mark = strchr(tensor->name, '#'), *start = mark ? mark + 1 : tensor->name;
    char name[sizeof tensor->name];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "#"), start);
    size_t index;
    if (!ingot_model_find(g->file->gguf, name, &index)) return NULL;
    weight *w = &g->weights[index];
    return w->columns == (size_t)tensor->ne[0] && w->matrices == (size_t)tensor->ne[2] ? w : NULL;
}

/* ---- The survey */

static void note_use(weight *w, const struct ggml_tensor *node) {
    size_t copy = 0;
    while (copy < MOST_COPIES - 1 && w->copies[copy] && w->copies[copy] != node->src[0]) copy++;
    if (!strchr(node->src[0]->name, '#')) w->copies[copy] = node->src[0];
    if (node->op == GGML_OP_GET_ROWS || node->src[1]->type != GGML_TYPE_F32) return;
    w->products++;
    w->operands[0] = node->src[1];
    w->operands[1] = node->src[2];
}

static bool have_one_input(const weight *a, const weight *b) {
    return a->products == 1 && b->products == 1 && a->operands[0] == b->operands[0] &&
           a->operands[1] == b->operands[1] && a->matrices == b->matrices;
}

static void allocate_statistics(weight *w, size_t rank) {
    rank = smaller(rank, w->columns);
    double *sums = cli_allocate(w->matrices * w->columns, sizeof *sums);
    float *factors = cli_allocate(w->matrices * rank * w->columns, sizeof *factors);
    w->statistics = cli_allocate(w->matrices, sizeof *w->statistics);
    for (size_t i = 0; i < w->matrices; i++)
        w->statistics[i] = (input_statistics){w->columns, rank, sums + i * w->columns, factors + i * rank * w->columns};
}

/* Single matrices see every token and have few columns in all, so beside experts they may take half the memory. */
static ingot_status share_memory(gatherer *g, size_t rank, uint64_t memory) {
    uint64_t single = 0, stacked = 0; /* Columns. */
    for (weight *w = g->weights; w != g->weights + g->count; w++) {
        if (w->products == 0) continue;
        for (w->owner = g->weights; w->owner != w && !have_one_input(w->owner, w);) w->owner++;
        if (w->owner == w) *(w->matrices == 1 ? &single : &stacked) += w->matrices * w->columns;
    }
    const uint64_t sums = (single + stacked) * sizeof(double);
    if (sums > memory) {
        return job_fail(g->job, INGOT_ERR_LIMIT_EXCEEDED, "%s: its importance alone needs a --memory of %s",
                        g->file->name, cli_bytes_text(sums).text);
    }
    const uint64_t floats = (memory - sums) / sizeof(float);
    const size_t single_rank = single ? smaller(rank, floats / (stacked ? 2 : 1) / single) : 0;
    const size_t stacked_rank = stacked ? smaller(rank, (floats - single_rank * single) / stacked) : 0;
    if (single && single_rank < rank) job_warn(g->job, "--memory holds the rank to %zu of %zu", single_rank, rank);
    for (weight *w = g->weights; w != g->weights + g->count; w++) {
        if (w->owner == w) allocate_statistics(w, w->matrices == 1 ? single_rank : stacked_rank);
    }
    return INGOT_OK;
}

/* ---- Gathering */

/* The tensor's bytes, with its strides. The caller frees `*copy`. */
static const char *bytes_of(const struct ggml_tensor *tensor, void **copy) {
    *copy = NULL;
    if (ggml_backend_buffer_is_host(tensor->buffer)) return tensor->data;
    *copy = cli_allocate(ggml_nbytes(tensor), 1);
    ggml_backend_tensor_get(tensor, *copy, 0, ggml_nbytes(tensor));
    return *copy;
}

/* The inputs are [1 or slots, tokens], and `choices` has the expert in each slot of each token. */
static size_t find_expert_inputs(const struct ggml_tensor *node, const char *values, const char *choices, size_t expert,
                                 const float **out) {
    const struct ggml_tensor *inputs = node->src[1], *chosen = node->src[2];
    size_t count = 0;
    for (size_t token = 0; token < (size_t)chosen->ne[1]; token++) {
        const int32_t *slots = (const int32_t *)(choices + token * chosen->nb[1]);
        for (size_t slot = 0; slot < (size_t)chosen->ne[0]; slot++) {
            if ((size_t)slots[slot] != expert) continue;
            out[count++] =
                (const float *)(values + token * inputs->nb[2] + slot % (size_t)inputs->ne[1] * inputs->nb[1]);
        }
    }
    return count;
}

/* The inputs' third axis is shared evenly among the matrices. */
static size_t find_matrix_inputs(const struct ggml_tensor *node, const char *values, size_t matrix, const float **out) {
    const struct ggml_tensor *inputs = node->src[1];
    const size_t share = (size_t)(inputs->ne[2] / node->src[0]->ne[2]);
    size_t count = 0;
    for (size_t i3 = 0; i3 < (size_t)inputs->ne[3]; i3++) {
        for (size_t i2 = matrix * share; i2 < (matrix + 1) * share; i2++) {
            for (size_t i1 = 0; i1 < (size_t)inputs->ne[1]; i1++)
                out[count++] = (const float *)(values + i3 * inputs->nb[3] + i2 * inputs->nb[2] + i1 * inputs->nb[1]);
        }
    }
    return count;
}

static bool are_finite(const input_statistics *s) {
    double total = 0;
    for (size_t j = 0; j < s->columns; j++) total += s->sums[j];
    return isfinite((float)total);
}

static void gather(gatherer *g, weight *w, const struct ggml_tensor *node) {
    void *values_copy, *choices_copy = NULL;
    const char *values = bytes_of(node->src[1], &values_copy);
    const char *choices = node->op == GGML_OP_MUL_MAT_ID ? bytes_of(node->src[2], &choices_copy) : NULL;
    const float **inputs = cli_allocate((size_t)ggml_nrows(node), sizeof *inputs);
    for (size_t i = 0; i < w->matrices && g->status == INGOT_OK; i++) {
        const size_t count = choices ? find_expert_inputs(node, values, choices, i, inputs)
                                     : find_matrix_inputs(node, values, i, inputs);
        if (count > 0) low_rank_add(g->work, &w->statistics[i], inputs, count);
        if (are_finite(&w->statistics[i])) continue;
        g->status = job_fail(g->job, INGOT_ERR_NOT_FINITE,
                             "%s: tensor '%s': its inputs are not finite; `ingot check` finds damaged weights",
                             g->file->name, w->info->name);
    }
    free(inputs);
    free(choices_copy);
    free(values_copy);
}

/* Is asked first whether it wants a node, and if so is called again once that is computed. */
static bool watch(struct ggml_tensor *node, bool is_asking, void *watcher) {
    gatherer *g = watcher;
    weight *w = g->state == GATHERER_IDLE || g->status != INGOT_OK ? NULL : weight_of(g, node);
    if (!w) return false;
    if (g->state == GATHERER_SURVEYING) note_use(w, node);
    if (!is_asking) gather(g, w, node);
    return w->statistics && node->op != GGML_OP_GET_ROWS && node->src[1]->type == GGML_TYPE_F32;
}

ingot_status gatherer_start(runner *r, const text *t, size_t rank, uint64_t memory, gatherer *out) {
    out->job = r->job;
    out->file = r->file;
    out->count = ingot_model_tensor_count(r->file->gguf);
    out->weights = cli_allocate(out->count, sizeof *out->weights);
    for (size_t i = 0; i < out->count; i++) {
        const ingot_tensor_info *info = out->weights[i].info = ingot_model_tensor_info(r->file->gguf, i);
        if (info->unknown_type || (info->rank != 2 && info->rank != 3)) continue;
        out->weights[i].columns = info->shape[info->rank - 1];
        out->weights[i].matrices = info->rank == 3 ? info->shape[0] : 1;
    }
    out->work = low_rank_work_new(job_threads(r->job));
    TRY(runner_start(r, t->chunk_length, watch, out));
    /* For so few tokens llama.cpp copies no weight to another device, so the graph shows where each one lives. */
    out->state = GATHERER_SURVEYING;
    TRY(runner_run(r, t->tokens, CLI_LEAST_CONTEXT, 0));
    out->state = GATHERER_IDLE;
    return share_memory(out, rank, memory);
}

/* A step that visits every chunk once and mixes the text's parts, so that the factors favour none. */
static size_t mixing_step(size_t chunks) {
    for (size_t step = chunks * 5 / 8 + 1;; step++) {
        size_t a = chunks, b = step;
        for (size_t rest; b > 0; a = b, b = rest) rest = a % b;
        if (a == 1) return step;
    }
}

ingot_status gatherer_run(gatherer *g, runner *r, const text *t) {
    const size_t step = mixing_step(t->chunks);
    g->state = GATHERER_GATHERING;
    for (size_t i = 0; i < t->chunks && g->status == INGOT_OK; i++)
        TRY(runner_run(r, text_chunk(t, i * step % t->chunks), t->chunk_length, 0));
    g->state = GATHERER_IDLE;
    return g->status;
}

void gatherer_free(gatherer *g) {
    for (size_t i = 0; i < g->count; i++) {
        input_statistics *statistics = g->weights[i].statistics;
        if (!statistics) continue;
        free(statistics->sums);
        free(statistics->factors);
        free(statistics);
    }
    free(g->weights);
    low_rank_work_free(g->work);
}
