/* H = L' D L is factored from the last column to the first. What is left of H after any number of them is still the
 * diagonal plus U M U', so only the small matrix M is kept. */
#include "codec/feedback/gains.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory.h"
#include "codec/product.h"

enum { BATCH = INGOT_COLUMN_BATCH };

_Static_assert(BATCH % INGOT_PRODUCT_STEP == 0, "the rows of every matrix here must be whole steps of a product");

#define DAMPING 0.1
/* No column is taken to be more predictable than this from the others, which keeps M within F32's precision. */
#define MOST_EXPLAINED 0.99F

double ingot_damp_importance(const float *importance, size_t columns, float *damped) {
    double largest = 0, sum = 0;
    for (size_t i = 0; i < columns; i++) {
        largest = importance[i] > largest ? importance[i] : largest;
        sum += importance[i];
    }
    const double added = DAMPING * sum / (double)columns, scale = largest > 0 ? 1 / (largest + added) : 0;
    for (size_t i = 0; i < columns; i++) damped[i] = largest > 0 ? (float)((importance[i] + added) * scale) : 1;
    return scale;
}

/* ---- The order: what matters most goes first, when the most columns are left to make up for it. */

typedef struct {
    float importance;
    uint32_t first;
} turn;

static int by_falling_importance(const void *a, const void *b) {
    const turn *x = a, *y = b;
    if (x->importance != y->importance) return x->importance > y->importance ? -1 : 1;
    return (x->first > y->first) - (x->first < y->first);
}

static ingot_status choose_order(ingot_gains *g, size_t step, ingot_error *err) {
    const size_t count = g->columns / step;
    turn *turns = calloc(count, sizeof *turns);
    if (!turns) return ingot_fail_memory(err);
    for (size_t i = 0; i < g->columns; i++) turns[i / step].importance += g->importance[i];
    for (size_t i = 0; i < count; i++) turns[i].first = (uint32_t)(i * step);
    qsort(turns, count, sizeof *turns, by_falling_importance);
    for (size_t i = 0; i < g->columns; i++) g->order[i] = turns[i / step].first + (uint32_t)(i % step);
    free(turns);
    return INGOT_OK;
}

/* ---- Factoring */

typedef struct {
    const ingot_codec_set *kernels;
    ingot_gains *g;
    float *diagonal; /* H less U U', in the gains' order. */
    float *middle;   /* M */
    /* For one batch: its rows of U, those times M, and those times U'. */
    float *lines, *projected, *square;
} factoring;

static void add_product(const factoring *f, ingot_product product, float *sums) {
    product.right_stride = product.columns;
    f->kernels->multiplier->add_product(&product, sums, (ptrdiff_t)product.columns);
}

/* Fills in U and the diagonal. `lengths` is room for a number for each column. */
static void split_statistics(const factoring *f, const ingot_input_statistics *in, double scale, float *lengths) {
    const ingot_gains *g = f->g;
    const size_t columns = g->columns;
    memset(lengths, 0, columns * sizeof *lengths);
    for (const float *row = in->factors; row < in->factors + in->rank * columns; row += columns) {
        for (size_t i = 0; i < columns; i++) lengths[i] += row[i] * row[i];
    }
    for (size_t j = 0; j < columns; j++) {
        const size_t i = g->order[j];
        const float variance = (float)(in->importance[i] * scale), explained = fminf(lengths[i], MOST_EXPLAINED);
        f->diagonal[j] = g->importance[i] - variance * explained;
        lengths[i] = explained > 0 ? sqrtf(variance * (explained / lengths[i])) : 0;
    }
    for (size_t j = columns; j % BATCH != 0; j++) f->diagonal[j] = 1;
    for (size_t k = 0; k < in->rank; k++) {
        const float *row = in->factors + k * columns;
        for (size_t j = 0; j < columns; j++)
            g->factors[(j / BATCH * g->rank + k) * BATCH + j % BATCH] = row[g->order[j]] * lengths[g->order[j]];
    }
}

/* For the batch that starts at `first`. */
static void project(const factoring *f, size_t first) {
    const size_t rank = f->g->rank;
    f->kernels->rounder->transpose(f->g->factors + first * rank, rank, BATCH, f->lines);
    memset(f->projected, 0, BATCH * rank * sizeof(float));
    add_product(f, (ingot_product){f->lines, f->middle, BATCH, rank, rank, .scale = 1}, f->projected);
}

/* False if rounding has left M so far from positive definite that nothing more can be trusted. */
static bool eliminate(const factoring *f, size_t first) {
    const size_t rank = f->g->rank;
    float *gains = f->g->gains + first * rank, *couplings = f->g->couplings + first * BATCH;
    project(f, first);
    memset(f->square, 0, sizeof(float) * BATCH * BATCH);
    add_product(f, (ingot_product){f->projected, f->g->factors + first * rank, BATCH, rank, BATCH, .scale = 1},
                f->square);
    for (size_t j = BATCH; j-- > 0;) {
        const size_t later = BATCH - 1 - j;
        float shares[BATCH], *projected = f->projected + j * rank, *square = f->square + j * BATCH;
        for (size_t k = 0; k < later; k++) shares[k] = couplings[(j + 1 + k) * BATCH + j];
        add_product(f, (ingot_product){shares, projected + rank, 1, later, rank, .scale = -1}, projected);
        add_product(f, (ingot_product){shares, square + BATCH, 1, later, BATCH, .scale = -1}, square);
        const float own = f->diagonal[first + j], pivot = own + square[j];
        if (!(pivot > own / 2)) return false;
        add_product(f, (ingot_product){&(float){1}, projected, 1, 1, rank, .scale = 1 / pivot}, gains + j * rank);
        add_product(f, (ingot_product){&(float){1}, square, 1, 1, BATCH, .scale = 1 / pivot}, couplings + j * BATCH);
    }
    f->kernels->rounder->transpose(f->projected, BATCH, rank, f->lines);
    add_product(f, (ingot_product){f->lines, gains, rank, BATCH, rank, .scale = -1}, f->middle);
    return true;
}

/* An error in a step matters only as far as later steps cannot make up for it. */
static void discount_importance(const factoring *f, size_t first) {
    const ingot_gains *g = f->g;
    project(f, first);
    for (size_t j = 0; j < BATCH; j++) {
        float left = 0, *importance = &g->importance[g->order[first + j]];
        for (size_t k = j * g->rank; k < (j + 1) * g->rank; k++) left += f->projected[k] * f->lines[k];
        *importance = fminf(f->diagonal[first + j] + fmaxf(left, 0), *importance);
    }
}

/* The columns of a step are all shifted together, from the state before it. M must have had the step taken out. */
static void share_gains(const factoring *f, size_t first) {
    const size_t rank = f->g->rank;
    project(f, first);
    for (size_t j = 0; j < BATCH; j++) {
        const float inverse = 1 / f->diagonal[first + j];
        for (size_t k = 0; k < rank; k++) f->g->gains[(first + j) * rank + k] = f->projected[j * rank + k] * inverse;
    }
}

static bool factor(const factoring *f, size_t step) {
    const size_t rank = f->g->rank, length = ingot_max(step, BATCH);
    for (size_t k = 0; k < rank; k++) f->middle[k * rank + k] = 1;
    for (size_t end = ingot_round_up(f->g->columns, BATCH); end > 0; end -= length) {
        for (size_t at = end - length; step > 1 && at < end; at += BATCH) discount_importance(f, at);
        for (size_t at = end; at > end - length; at -= BATCH) {
            if (!eliminate(f, at - BATCH)) return false;
        }
        for (size_t at = end - length; step > 1 && at < end; at += BATCH) share_gains(f, at);
    }
    return true;
}

static float *zeros(size_t count) {
    float *values = ingot_allocate_aligned(count * sizeof *values);
    return values ? memset(values, 0, count * sizeof *values) : NULL;
}

ingot_status ingot_gains_make(const ingot_codec_set *kernels, const ingot_input_statistics *inputs, size_t step,
                              ingot_gains *gains, ingot_error *err) {
    const size_t padded = ingot_round_up(inputs->columns, BATCH),
                 rank = ingot_round_up(inputs->rank, INGOT_PRODUCT_STEP);
    const size_t per_column = 2 * rank + BATCH;
    *gains = (ingot_gains){inputs->columns, rank, .order = calloc(inputs->columns, sizeof *gains->order),
                           .gains = zeros(padded * (per_column + 1) + INGOT_LARGEST_BATCH)};
    if (!gains->order || !gains->gains) return ingot_fail_memory(err);
    gains->couplings = gains->gains + padded * rank;
    gains->factors = gains->couplings + padded * BATCH;
    gains->importance = gains->factors + padded * rank;
    const double scale = ingot_damp_importance(inputs->importance, inputs->columns, gains->importance);
    INGOT_TRY(choose_order(gains, step, err));

    factoring f = {kernels, gains, .diagonal = zeros(2 * padded + rank * rank + BATCH * per_column)};
    if (!f.diagonal) return ingot_fail_memory(err);
    f.middle = f.diagonal + 2 * padded;
    f.lines = f.middle + rank * rank;
    f.projected = f.lines + BATCH * rank;
    f.square = f.projected + BATCH * rank;
    split_statistics(&f, inputs, scale, f.diagonal + padded);
    if (!factor(&f, step)) {
        memset(gains->gains, 0, padded * per_column * sizeof(float));
        ingot_damp_importance(inputs->importance, inputs->columns, gains->importance);
    }
    for (size_t i = 0; i < INGOT_LARGEST_BATCH; i++) gains->importance[inputs->columns + i] = gains->importance[i];
    ingot_free_aligned(f.diagonal);
    return INGOT_OK;
}

void ingot_gains_free(ingot_gains *gains) {
    free(gains->order);
    ingot_free_aligned(gains->gains); /* The other arrays lie behind it. */
}
