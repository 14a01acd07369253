/* Norms, activations and sums. Each copy of the rows is a job. */
#include "model/sketch/functions.h"
#include "model/sketch/state.h"

/* ---- Norms */

typedef struct {
    const ingot_sketch *s;
    ingot_rows in, out;
    size_t run, period; /* Features that are normalized together, and those after which the weights repeat. */
    const float *weights, *biases;
} norm_step;

static void normalize_run(const norm_step *step, ingot_lanes *in, ingot_lanes *out, size_t first) {
    ingot_lanes mean = {0}, scale = {0};
    const float count = (float)step->run;
    for (size_t j = 0; step->s->traits.centres && j < step->run; j++) {
        for (size_t t = 0; t < ROWS; t++) mean[t] += in[j][t] / count;
    }
    for (size_t j = 0; j < step->run; j++) {
        for (size_t t = 0; t < ROWS; t++) scale[t] += (in[j][t] - mean[t]) * (in[j][t] - mean[t]);
    }
    for (size_t t = 0; t < ROWS; t++) scale[t] = 1 / sqrtf(scale[t] / count + step->s->traits.epsilon);
    for (size_t j = 0; j < step->run; j++) {
        const float weight = step->weights[first + j], bias = step->biases ? step->biases[first + j] : 0;
        ingot_lanes result;
        for (size_t t = 0; t < ROWS; t++) result[t] = (in[j][t] - mean[t]) * scale[t] * weight + bias;
        memcpy(out[j], result, sizeof result);
    }
}

static ingot_status normalize_copy(void *context, size_t worker, uint64_t copy, ingot_error *err) {
    (void)worker, (void)err;
    const norm_step *step = context;
    ingot_lanes *in = ingot_lanes_of(step->s, step->in, copy), *out = ingot_lanes_of(step->s, step->out, copy);
    for (size_t j = 0; j < step->in.width; j += step->run) normalize_run(step, in + j, out + j, j % step->period);
    return INGOT_OK;
}

ingot_rows ingot_normalize(ingot_sketch *s, ingot_rows rows, const ingot_entry *norm, ingot_room slot) {
    if (!norm || rows.width == 0) return rows;
    norm_step step = {s, rows, .run = ingot_info_columns(&norm->info), .period = ingot_info_elements(&norm->info)};
    if (!ingot_expect_shape(s, norm, step.period > 0 && rows.width % step.period == 0)) return rows;
    step.weights = ingot_read_vector(s, norm, 0, step.period, 0);
    step.biases = ingot_read_vector(s, ingot_find_bias(s, norm), 0, step.period, 1);
    step.out = slot == rows.slot ? rows : ingot_rows_in(s, slot, rows.width);
    ingot_share_out(s, s->copies, normalize_copy, &step);
    return step.out;
}

/* ---- Activations */

typedef struct {
    const ingot_sketch *s;
    ingot_rows rows, gate;
    ingot_activation activation;
} activation_step;

static const float clamp_limit = 7, clamp_slope = 1.702F; /* gpt-oss's. */

static void activate(ingot_activation activation, ingot_lanes x) {
    const float gelu_slope = 1.5957691F, gelu_cubic = 0.044715F; /* Of GELU's form with a hyperbolic tangent. */
    switch (activation) {
    case SILU:
        for (size_t t = 0; t < ROWS; t++) x[t] *= ingot_sigmoid(x[t]);
        break;
    case GELU:
        for (size_t t = 0; t < ROWS; t++) x[t] *= ingot_sigmoid(gelu_slope * x[t] * (1 + gelu_cubic * x[t] * x[t]));
        break;
    case RELU_SQUARED:
        for (size_t t = 0; t < ROWS; t++) x[t] *= x[t] > 0 ? x[t] : 0;
        break;
    case CLAMPED_SILU:
        for (size_t t = 0; t < ROWS; t++) x[t] = x[t] > clamp_limit ? clamp_limit : x[t];
        for (size_t t = 0; t < ROWS; t++) x[t] *= ingot_sigmoid(clamp_slope * x[t]);
        break;
    case SIGMOID:
        for (size_t t = 0; t < ROWS; t++) x[t] = ingot_sigmoid(x[t]);
        break;
    }
}

static ingot_status activate_copy(void *context, size_t worker, uint64_t copy, ingot_error *err) {
    (void)worker, (void)err;
    const activation_step *step = context;
    ingot_lanes *rows = ingot_lanes_of(step->s, step->rows, copy);
    if (step->gate.width == 0) {
        for (size_t j = 0; j < step->rows.width; j++) activate(step->activation, rows[j]);
        return INGOT_OK;
    }
    ingot_lanes *gates = ingot_lanes_of(step->s, step->gate, copy);
    for (size_t j = 0; j < step->rows.width; j++) {
        ingot_lanes gate;
        memcpy(gate, gates[j % step->gate.width], sizeof gate);
        activate(step->activation, gate);
        float *x = rows[j];
        for (size_t t = 0; step->activation == CLAMPED_SILU && t < ROWS; t++)
            x[t] = 1 + (x[t] > clamp_limit ? clamp_limit : x[t] < -clamp_limit ? -clamp_limit : x[t]);
        for (size_t t = 0; t < ROWS; t++) x[t] *= gate[t];
    }
    return INGOT_OK;
}

void ingot_activate(ingot_sketch *s, ingot_rows rows, ingot_rows gate, ingot_activation activation) {
    ingot_share_out(s, s->copies, activate_copy, &(activation_step){s, rows, gate, activation});
}

/* ---- Sums, which are too quick to be worth threads */

void ingot_add_rows(ingot_sketch *s, ingot_rows rows, ingot_rows other, float scale, const float *factors) {
    if (other.width == 0 || !ingot_expect_shape(s, s->embedding, other.width == rows.width)) return;
    for (size_t copy = 0; copy < s->copies; copy++) {
        ingot_lanes *to = ingot_lanes_of(s, rows, copy), *from = ingot_lanes_of(s, other, copy), scales, term;
        for (size_t t = 0; t < ROWS; t++) scales[t] = factors ? scale * factors[t] : scale;
        for (size_t j = 0; j < rows.width; j++) {
            for (size_t t = 0; t < ROWS; t++) term[t] = scales[t] * from[j][t];
            for (size_t t = 0; t < ROWS; t++) to[j][t] += term[t];
        }
    }
}

void ingot_scale_rows(ingot_sketch *s, ingot_rows rows, float scale) {
    for (size_t copy = 0; copy < s->copies; copy++) {
        ingot_lanes *values = ingot_lanes_of(s, rows, copy);
        for (size_t j = 0; j < rows.width; j++) {
            for (size_t t = 0; t < ROWS; t++) values[j][t] *= scale;
        }
    }
}

ingot_rows ingot_zero_rows(ingot_sketch *s, ingot_room slot, size_t width) {
    const ingot_rows rows = ingot_rows_in(s, slot, width);
    if (s->copies > 0) memset(ingot_lanes_of(s, rows, 0), 0, s->copies * width * sizeof(ingot_lanes));
    return rows;
}
