/* Weights: noting what each is multiplied by, and multiplying. A panel of a weight's rows is a job. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "model/recipe/weights.h"
#include "model/sketch/state.h"
#include "tensor/tensor.h"

_Static_assert(ROWS % INGOT_PRODUCT_STEP == 0, "the kernel reads whole steps");

enum {
    PANEL_ROWS = 32,
    DEPTH = 64, /* Columns taken at once. That many features stay in the first-level cache. */
};

static size_t rows_of(const ingot_entry *weight) {
    return weight->info.rank >= 2 ? weight->info.shape[weight->info.rank - 2] : 1;
}

/* ---- Importance */

/* To within an eighth, and of those above 0: padding says nothing of the rest. */
static float median(const float *values, size_t count) {
    enum { DROPPED_BITS = 20, BINS = 1 << (32 - DROPPED_BITS) };
    uint32_t counts[BINS] = {0}, bits;
    for (size_t j = 0; j < count; j++) {
        memcpy(&bits, &values[j], sizeof bits);
        counts[bits >> DROPPED_BITS]++;
    }
    size_t left = (count - counts[0] + 1) / 2;
    for (bits = 1; counts[bits] < left; bits++) left -= counts[bits];
    bits <<= DROPPED_BITS;
    float found;
    memcpy(&found, &bits, sizeof found);
    return found;
}

/* So few rows miss some columns that text would use, so all get a share of the median. */
static void measure(ingot_lanes *in, size_t columns, const float *shares, float *importance) {
    const float median_share = 0.25F, largest = 1e30F;
    bool is_finite = true;
    for (size_t j = 0; j < columns; j++) {
        float sum = 0;
        for (size_t t = 0; t < ROWS; t++) sum += in[j][t] * in[j][t] * (shares ? shares[t] : 1);
        importance[j] = sum / ROWS;
        is_finite &= importance[j] < largest;
    }
    const float least = is_finite ? median_share * median(importance, columns) : 0;
    for (size_t j = 0; j < columns; j++) importance[j] = is_finite ? importance[j] + least : 1;
}

void ingot_note_input(ingot_sketch *s, const ingot_entry *weight, size_t matrix, ingot_rows in, const float *shares) {
    if (!weight) return;
    const ingot_tensor_info *info = &weight->info;
    const bool fits = info->rank <= 3 && ingot_info_columns(info) == in.width && in.width <= MOST_FEATURES &&
                      matrix < ingot_matrix_count(info) && ingot_info_elements(info) > 0;
    if (!ingot_expect_shape(s, weight, fits) || !ingot_is_llama_weight(&s->model->metadata, info)) return;
    ingot_sketched *own = &s->sketched[weight - s->model->entries];
    if (s->purpose == SURVEYING && !own->is_estimated) {
        own->is_estimated = true;
        ingot_group_weight(s, weight);
    }
    if (s->copies == 0) return;
    if (!own->importance) own->importance = calloc(ingot_matrix_count(info) * in.width, sizeof(float));
    if (ingot_keep_status(s, own->importance ? INGOT_OK : ingot_fail_memory(&s->error)))
        measure(ingot_lanes_of(s, in, 0), in.width, shares, own->importance + matrix * in.width);
}

/* ---- Products */

/* The kernel takes dense weights, so each run of DEPTH columns is made a matrix of its own. */
static void pack(const float *weights, size_t rows, size_t columns, float *packed) {
    for (size_t first = 0; first < columns; first += DEPTH) {
        const size_t depth = ingot_min(DEPTH, columns - first);
        for (size_t i = 0; i < rows; i++, packed += depth)
            memcpy(packed, weights + i * columns + first, depth * sizeof *packed);
    }
}

void ingot_add_product(const ingot_sketch *s, const float *matrix, size_t rows, size_t depth, ingot_lanes *in,
                       ingot_lanes *out) {
    const ingot_product product = {.left = matrix,
                                   .right = (const float *)in,
                                   .rows = rows,
                                   .depth = depth,
                                   .columns = ROWS,
                                   .right_stride = ROWS,
                                   .scale = 1};
    s->kernel->add_product(&product, (float *)out, ROWS);
}

static void multiply_copy(const ingot_sketch *s, const float *packed, ingot_weight_panel panel, size_t copy) {
    ingot_lanes *in = ingot_lanes_of(s, panel.in, copy), *out = ingot_lanes_of(s, panel.out, copy);
    const size_t rows = panel.out.width, columns = panel.in.width;
    for (size_t first = 0; first < columns; first += DEPTH)
        ingot_add_product(s, packed + first * rows, rows, ingot_min(DEPTH, columns - first), in + first, out);
}

ingot_status ingot_multiply_panel(const ingot_sketch *s, ingot_sketch_worker *worker, ingot_weight_panel panel,
                                  ingot_error *err) {
    const size_t rows = panel.out.width, columns = panel.in.width;
    const ingot_sketched *own = &s->sketched[panel.weight - s->model->entries];
    const float *weights = (const float *)worker->weights.data;
    float *packed = (float *)ingot_scratch_take(&worker->packed, rows * columns * sizeof *packed);
    if (!packed) return ingot_fail_memory(err);
    pack(weights, rows, columns, packed);
    const bool is_probed = own->copy > 0 && own->copy < s->copies;
    for (size_t copy = 0; copy < s->copies; copy++) {
        if (!is_probed || copy != own->copy) multiply_copy(s, packed, panel, copy);
    }
    if (!is_probed) return INGOT_OK;
    INGOT_TRY(ingot_perturb(worker, rows, columns, own->importance + panel.matrix * columns, err));
    pack(weights, rows, columns, packed);
    multiply_copy(s, packed, panel, own->copy);
    return INGOT_OK;
}

typedef struct {
    const ingot_sketch *s;
    ingot_weight_panel whole;
    size_t panel_rows;
    const float *biases;
} product_step;

static ingot_status multiply_job(void *context, size_t worker_number, uint64_t job, ingot_error *err) {
    const product_step *step = context;
    const ingot_sketch *s = step->s;
    ingot_sketch_worker *worker = &s->workers[worker_number];
    ingot_weight_panel panel = step->whole;
    const size_t first = job * step->panel_rows, rows = ingot_min(step->panel_rows, panel.out.width - first);
    const size_t columns = panel.in.width, start = (panel.matrix * panel.out.width + first) * columns;
    float *weights = (float *)ingot_scratch_take(&worker->weights, rows * columns * sizeof *weights);
    if (!weights) return ingot_fail_memory(err);
    INGOT_TRY(ingot_read_floats(&worker->reader, panel.weight, start, rows * columns, weights, err));
    panel.out = ingot_features(panel.out, first, rows);
    for (size_t copy = 0; copy < s->copies; copy++) {
        ingot_lanes *out = ingot_lanes_of(s, panel.out, copy);
        for (size_t i = 0; i < rows; i++) {
            const float bias = step->biases ? step->biases[first + i] : 0;
            for (size_t t = 0; t < ROWS; t++) out[i][t] = bias;
        }
    }
    return ingot_multiply_panel(s, worker, panel, err);
}

ingot_rows ingot_multiply_matrix(ingot_sketch *s, const ingot_entry *weight, size_t matrix, ingot_rows in,
                                 const float *shares, ingot_room slot) {
    ingot_note_input(s, weight, matrix, in, shares);
    if (!ingot_expect_shape(s, weight, weight && rows_of(weight) <= MOST_FEATURES)) return (ingot_rows){0};
    const size_t rows = rows_of(weight);
    product_step step = {s, {weight, matrix, in, ingot_rows_in(s, slot, rows)}, PANEL_ROWS, NULL};
    step.biases = ingot_read_vector(s, ingot_find_bias(s, weight), matrix * rows, rows, 0);
    ingot_declare_read(s, weight, matrix * rows * in.width, rows * in.width);
    if (s->copies == 0) return step.whole.out;
    /* A transposed source reads well only many rows at a time. */
    const ingot_tensor *tensor = weight->tensor;
    step.panel_rows = ingot_max(PANEL_ROWS, ingot_min(tensor->panel_rows, INGOT_PANEL_ELEMENTS / in.width));
    ingot_share_out(s, ingot_ceil_div(rows, step.panel_rows), multiply_job, &step);
    return step.whole.out;
}
