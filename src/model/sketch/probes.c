/* Probes: how far the model's predictions move when one group of its weights is quantized. */
#include "base/checked.h"
#include "codec/encode.h"
#include "model/recipe/weights.h"
#include "model/sketch/functions.h"
#include "model/sketch/state.h"

enum {
    PICKS = 16,   /* Tokens drawn from each row's prediction. */
    UNSCORED = 4, /* The first rows of a run, which have next to no context. */
};

/* ---- Groups */

/* Random tokens greatly overstate the first two layers. So those are not probed, and go by the ones that follow. */
static bool is_probed(const ingot_sketch *s, size_t stage) { return stage >= 2 || stage + 1 >= s->traits.layers; }

/* The first half, the second, and the last layer. */
static size_t band_of(const ingot_sketch *s, size_t stage) {
    return stage + 1 >= s->traits.layers ? 2 : stage <= 2 || stage < s->traits.layers / 2 ? 0 : 1;
}

/* What makes attention's scores, what carries its values, experts, and the rest. */
static size_t kind_of(const char *name) {
    switch (ingot_role_of(name)) {
    case INGOT_ROLE_QUERY:
    case INGOT_ROLE_KEY: return 0;
    case INGOT_ROLE_VALUE: return strstr(name, "qkv") ? 0 : 1;
    case INGOT_ROLE_ATTENTION_OUTPUT: return 1;
    default: return ingot_is_expert_name(name) ? 2 : 3;
    }
}

static size_t copies_so_far(const ingot_sketch *s, size_t stage) {
    size_t copies = 1;
    for (size_t band = 0; band <= band_of(s, stage); band++) {
        for (size_t kind = 0; kind < KINDS; kind++) copies += s->copy_of[band][kind] > 0;
    }
    return copies;
}

size_t ingot_copies_at(const ingot_sketch *s, size_t stage) {
    return is_probed(s, stage) ? copies_so_far(s, stage) + (stage == s->traits.layers) : 1;
}

void ingot_group_weight(ingot_sketch *s, const ingot_entry *weight) {
    size_t *own = &s->sketched[weight - s->model->entries].copy;
    if (s->stage == s->traits.layers) {
        *own = copies_so_far(s, s->stage);
        return;
    }
    size_t *shared = &s->copy_of[band_of(s, s->stage)][kind_of(weight->info.name)];
    if (*shared == 0) *shared = copies_so_far(s, s->stage);
    *own = *shared;
}

/* The two types have nearly the same error. Values that they refuse stay as they are, for the run to report. */
ingot_status ingot_perturb(ingot_sketch_worker *worker, size_t rows, size_t columns, const float *importance,
                           ingot_error *err) {
    const ingot_dtype dtype = columns % INGOT_LARGEST_BLOCK == 0 ? INGOT_DTYPE_Q4_K : INGOT_DTYPE_IQ4_NL;
    float *weights = (float *)worker->weights.data;
    uint8_t *encoded = ingot_scratch_take(&worker->encoded, rows * columns);
    if (!encoded) return ingot_fail_memory(err);
    const ingot_encode_options options = {.struct_size = sizeof options, .importance = importance};
    const ingot_status status = ingot_encode(dtype, weights, encoded, rows, columns, &options, NULL);
    if (status == INGOT_OK) return ingot_decode(dtype, encoded, weights, rows * columns, err);
    return status == INGOT_ERR_NO_MEMORY ? ingot_fail_memory(err) : INGOT_OK;
}

/* ---- Divergence. For small changes it is half the variance of the change in a logit, over the predicted tokens. So
 * only the first copy needs all its logits, and the others those of a few tokens drawn from them. */

/* Draws at even steps through each row's distribution. */
static void pick_tokens(const ingot_sketch *s, ingot_lanes *logits, size_t count, uint32_t picks[ROWS][PICKS]) {
    const float cap = (float)ingot_architecture_float(&s->model->metadata, "final_logit_softcapping", 0);
    const float scale = s->traits.logit_scale;
    ingot_lanes highest;
    double totals[ROWS] = {0}, sums[ROWS] = {0};
    for (size_t t = 0; t < ROWS; t++) highest[t] = -INFINITY;
    for (size_t v = 0; v < count; v++) {
        for (size_t t = 0; t < ROWS; t++) logits[v][t] *= scale;
        for (size_t t = 0; cap > 0 && t < ROWS; t++) logits[v][t] = ingot_soft_cap(logits[v][t], cap);
        for (size_t t = 0; t < ROWS; t++) highest[t] = logits[v][t] > highest[t] ? logits[v][t] : highest[t];
    }
    for (size_t v = 0; v < count; v++) {
        for (size_t t = 0; t < ROWS; t++) totals[t] += logits[v][t] = ingot_exp(logits[v][t] - highest[t]);
    }
    size_t picked[ROWS] = {0};
    for (size_t v = 0; v < count; v++) {
        for (size_t t = 0; t < ROWS; t++) {
            sums[t] += logits[v][t];
            while (picked[t] < PICKS && sums[t] * PICKS > ((double)picked[t] + 0.5) * totals[t])
                picks[t][picked[t]++] = (uint32_t)v;
        }
    }
}

typedef struct {
    const ingot_sketch *s;
    ingot_rows last, logits; /* The second has PICKS features for each row. */
    uint32_t picks[ROWS][PICKS];
} comparison;

static ingot_status score_picks(void *context, size_t worker_number, uint64_t row, ingot_error *err) {
    const comparison *c = context;
    ingot_sketch_worker *worker = &c->s->workers[worker_number];
    const size_t width = c->last.width;
    float *weights = (float *)ingot_scratch_take(&worker->weights, PICKS * width * sizeof *weights);
    if (!weights) return ingot_fail_memory(err);
    for (size_t k = 0; k < PICKS; k++)
        INGOT_TRY(
            ingot_read_floats(&worker->reader, c->s->head, c->picks[row][k] * width, width, weights + k * width, err));
    const ingot_weight_panel panel = {c->s->head, 0, c->last, ingot_features(c->logits, row * PICKS, PICKS)};
    return ingot_multiply_panel(c->s, worker, panel, err);
}

static double divergence_of(const comparison *c, size_t copy) {
    ingot_lanes *before = ingot_lanes_of(c->s, c->logits, 0), *after = ingot_lanes_of(c->s, c->logits, copy);
    double total = 0, scored = 0;
    for (size_t t = 0; t < ROWS; t++) {
        if (t % RUN < UNSCORED) continue;
        double sum = 0, squares = 0;
        for (size_t k = t * PICKS; k < (t + 1) * PICKS; k++) {
            const double change = ((double)after[k][t] - before[k][t]) * c->s->traits.logit_scale;
            sum += change / PICKS;
            squares += change * change / PICKS;
        }
        total += (squares - sum * sum) / 2;
        scored++;
    }
    return total / scored;
}

void ingot_compare_copies(ingot_sketch *s, ingot_rows last) {
    const size_t copies = s->copies;
    s->copies = ingot_min(copies, 1);
    const ingot_rows all = ingot_multiply(s, s->head, last, FIRST);
    if (s->copies == 0) return;
    comparison c = {s, .last = last};
    pick_tokens(s, ingot_lanes_of(s, all, 0), all.width, c.picks);
    s->copies = copies;
    c.logits = ingot_zero_rows(s, SECOND, (size_t)ROWS * PICKS);
    ingot_share_out(s, ROWS, score_picks, &c);
    for (size_t copy = 1; copy < s->copies; copy++) s->divergences[copy] = divergence_of(&c, copy);
}

/* ---- Sensitivities */

/* So few rows are noisy. The geometric mean of probe and guess does better than the probe where the guess is good, and
 * nearly as well where it is not. */
bool ingot_sketch_correct(const ingot_sketch *s, double *sensitivities) {
    const ingot_model *model = s->model;
    double guessed[MOST_COPIES] = {0}, all_guessed = 0, all_measured = 0;
    for (size_t i = 0; i < model->count; i++) {
        if (is_probed(s, ingot_sketch_stage_of(s, &model->entries[i])))
            guessed[s->sketched[i].copy] += sensitivities[i];
    }
    for (size_t copy = 1; copy < MOST_COPIES; copy++) {
        all_guessed += guessed[copy];
        all_measured += s->divergences[copy];
    }
    if (!(all_measured > 0 && isfinite(all_measured) && all_guessed > 0)) return false;
    const double least_ratio = 0.01;
    for (size_t i = 0; i < model->count; i++) {
        const size_t copy = s->sketched[i].copy;
        if (copy == 0 || guessed[copy] == 0) continue;
        sensitivities[i] *= sqrt(s->divergences[copy] / all_measured / (guessed[copy] / all_guessed) + least_ratio);
    }
    return true;
}
