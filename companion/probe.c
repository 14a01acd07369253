#include "probe.h"

#include <stdlib.h>
#include <string.h>

#include "divergence.h"

enum { RUNS = 4, RUN_TOKENS = 128, UNSCORED_SHARE = 8, SLAB_VALUES = 1 << 18 };

/* The error is doubled, so that it stands clear of the rounding in llama.cpp's own arithmetic. */
static const float error_gain = 2;

/* ---- Groups */

typedef struct {
    const char *role; /* NULL if the weight is not probed. */
    int depth;
    ingot_dtype dtype;
    double error; /* The type's relative RMSE on Gaussian weights. */
} group;

static uint64_t values_of(const weight *w) { return w->matrices * w->info->shape[w->info->rank - 2] * w->columns; }

static group group_of(const weight *w, const runner *r) {
    const double least_bits = 5.5; /* A coarser type cannot hold the error that is added. */
    const char *name = w->info->name;
    /* Routers are never quantized. */
    if (!w->copies[0] || w->columns % 32 != 0 || strstr(name, "ffn_gate_inp") ||
        (double)w->info->bytes * 8 < least_bits * (double)values_of(w))
        return (group){0};
    group found = w->columns % 256 == 0 ? (group){name, 0, INGOT_DTYPE_Q4_K, 0.0711}
                                        : (group){name, 0, INGOT_DTYPE_IQ4_NL, 0.0753};
    if (strncmp(name, "blk.", 4) != 0) return found;
    char *role;
    const long layer = strtol(name + 4, &role, 10), layers = llama_model_n_layer(r->model);
    found.role = role;
    found.depth = layer >= layers - 1 ? 3 : layer < 2 ? 0 : layer < layers / 2 ? 1 : 2;
    return found;
}

static bool is_in(const weight *w, const runner *r, group wanted) {
    const group own = group_of(w, r);
    return own.role && wanted.role && own.depth == wanted.depth && own.dtype == wanted.dtype &&
           strcmp(own.role, wanted.role) == 0;
}

static bool leads_group(const gatherer *g, const runner *r, const weight *w) {
    const group own = group_of(w, r);
    const weight *first = g->weights;
    while (own.role && !is_in(first, r, own)) first++;
    return own.role && first == w;
}

static size_t run_length(const text *t) { return smaller(RUN_TOKENS, t->chunk_length); }
static size_t run_count(const text *t) { return smaller(RUNS, t->chunks * t->chunk_length / run_length(t)); }

uint64_t probe_tokens(const gatherer *g, const runner *r, const text *t) {
    uint64_t passes = 1;
    for (size_t i = 0; i < g->count; i++) passes += leads_group(g, r, &g->weights[i]);
    return passes * run_count(t) * run_length(t);
}

/* ---- Changing a weight in place */

typedef struct {
    float *values, *rounded, *importance;
    void *bytes;
} slab;

static const float *importance_of(const weight *w, size_t matrix, float *out) {
    const input_statistics *s = w->owner ? &w->owner->statistics[matrix] : NULL;
    if (!s || s->count == 0) return NULL;
    for (size_t j = 0; j < w->columns; j++) out[j] = (float)(s->sums[j] / (double)s->count);
    return out;
}

/* Leaves the rows in `s->bytes`, in the weight's own type. */
static ingot_status add_error(const weight *w, const ingot_tensor *tensor, uint64_t first, size_t rows,
                              ingot_dtype dtype, const float *importance, const slab *s, ingot_error *err) {
    const size_t count = rows * w->columns;
    const ingot_encode_options options = {sizeof options, importance, INGOT_OVERFLOW_SATURATE};
    TRY(ingot_tensor_read(tensor, first, count, INGOT_DTYPE_F32, s->values, err));
    TRY(ingot_encode(dtype, s->values, s->bytes, rows, w->columns, &options, err));
    TRY(ingot_decode(dtype, s->bytes, s->rounded, count, err));
    for (size_t i = 0; i < count; i++) s->values[i] += error_gain * (s->rounded[i] - s->values[i]);
    return ingot_encode(w->info->dtype, s->values, s->bytes, rows, w->columns, &options, err);
}

static ingot_status upload_rows(const weight *w, const ingot_tensor *tensor, const group *as, size_t most_rows,
                                const slab *s, ingot_error *err) {
    const size_t height = w->info->shape[w->info->rank - 2], row_bytes = w->info->bytes / (w->matrices * height);
    for (size_t row = 0, rows; row < w->matrices * height; row += rows) {
        rows = smaller(most_rows, height - row % height);
        const uint64_t first = row * w->columns;
        TRY(as ? add_error(w, tensor, first, rows, as->dtype, importance_of(w, row / height, s->importance), s, err)
               : ingot_tensor_read(tensor, first, rows * w->columns, w->info->dtype, s->bytes, err));
        for (size_t i = 0; i < MOST_COPIES && w->copies[i]; i++)
            ggml_backend_tensor_set(w->copies[i], s->bytes, row * row_bytes, rows * row_bytes);
    }
    return INGOT_OK;
}

/* Gives llama.cpp the file's values again, with the error of `as` unless that is NULL. */
static ingot_status upload(const gatherer *g, const weight *w, const group *as) {
    ingot_tensor *tensor;
    TRY(ingot_model_get(g->file->gguf, w->info->name, &tensor, &g->job->error));
    const size_t rows = SLAB_VALUES / w->columns + 1, count = rows * w->columns;
    float *memory = cli_allocate(3 * count + w->columns, sizeof *memory);
    const slab s = {memory, memory + count, memory + 3 * count, memory + 2 * count};
    const ingot_status status = upload_rows(w, tensor, as, rows, &s, &g->job->error);
    free(memory);
    ingot_tensor_release(tensor);
    return status;
}

/* ---- Measuring */

/* Runs pieces from all over the text. Keeps the predictions if `mean` is NULL, and otherwise compares with those kept.
 */
static ingot_status measure(runner *r, const text *t, logit_gap *kept, double *mean) {
    const size_t length = run_length(t), runs = run_count(t), first = length / UNSCORED_SHARE;
    for (size_t run = 0; run < runs; run++) {
        TRY(runner_run(r, t->tokens + run * (t->chunks * t->chunk_length / runs), length, first));
        for (size_t position = first; position < length; position++, kept += r->vocabulary) {
            comparison found = {0};
            TRY(mean ? prediction_compare(r, position, kept, 0, &found) : prediction_keep(r, position, kept));
            if (mean) *mean += found.divergence / (double)(runs * (length - first));
        }
    }
    return INGOT_OK;
}

static ingot_status probe_group(gatherer *g, runner *r, const text *t, group probed, logit_gap *kept) {
    uint64_t values = 0;
    for (const weight *w = g->weights; w != g->weights + g->count; w++) {
        if (!is_in(w, r, probed)) continue;
        TRY(upload(g, w, &probed));
        values += values_of(w);
    }
    double divergence = 0;
    TRY(measure(r, t, kept, &divergence));
    const double error = error_gain * probed.error;
    for (weight *w = g->weights; w != g->weights + g->count; w++) {
        if (!is_in(w, r, probed)) continue;
        TRY(upload(g, w, NULL));
        w->is_probed = true;
        w->sensitivity = divergence / (error * error) * (double)values_of(w) / (double)values;
    }
    return INGOT_OK;
}

ingot_status probe_weights(gatherer *g, runner *r, const text *t) {
    logit_gap *kept = cli_allocate(run_count(t) * run_length(t) * r->vocabulary, sizeof *kept);
    ingot_status status = measure(r, t, kept, NULL);
    for (const weight *w = g->weights; status == INGOT_OK && w != g->weights + g->count; w++) {
        if (leads_group(g, r, w)) status = probe_group(g, r, t, group_of(w, r), kept);
    }
    free(kept);
    return status;
}
