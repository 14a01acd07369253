/* A layer's feed-forward half: a dense one, experts, shared experts, or several of those. */
#include "base/checked.h"
#include "model/recipe/weights.h"
#include "model/sketch/functions.h"
#include "model/sketch/state.h"

enum { MOST_EXPERTS = 4096 };

typedef struct {
    const ingot_entry *gate, *up, *down; /* With no gate, `up` may have the gate's rows and then its own. */
} perceptron;

static perceptron find_perceptron(const ingot_sketch *s, const char *gate, const char *up, const char *down) {
    return (perceptron){ingot_find_weight(s, gate), ingot_find_weight(s, up), ingot_find_weight(s, down)};
}

/* In CHANGE. */
static ingot_rows apply(ingot_sketch *s, perceptron p, size_t matrix, ingot_rows input, const float *shares) {
    ingot_rows gate = p.gate ? ingot_multiply_matrix(s, p.gate, matrix, input, shares, FIRST) : (ingot_rows){0};
    ingot_rows inner = ingot_multiply_matrix(s, p.up, matrix, input, shares, SECOND);
    if (!p.gate && inner.width == 2 * ingot_info_columns(&p.down->info)) {
        gate = ingot_features(inner, 0, inner.width / 2);
        inner = ingot_features(inner, gate.width, gate.width);
    }
    ingot_activate(s, inner, gate, s->traits.activation);
    return ingot_multiply_matrix(s, p.down, matrix, inner, shares, CHANGE);
}

/* ---- Experts */

static void score_experts(ingot_lanes *scores, size_t experts, size_t row, bool by_sigmoid) {
    float highest = scores[0][row], total = 0;
    for (size_t e = 0; e < experts; e++) highest = scores[e][row] > highest ? scores[e][row] : highest;
    for (size_t e = 0; e < experts; e++)
        total += scores[e][row] = by_sigmoid ? ingot_sigmoid(scores[e][row]) : ingot_exp(scores[e][row] - highest);
    for (size_t e = 0; !by_sigmoid && e < experts; e++) scores[e][row] /= total;
}

/* The first copy's logits become each expert's factor for each row, which is 0 unless it is chosen. All copies go by
 * these, since a choice that flips would drown what a probe measures. */
static void route(ingot_sketch *s, ingot_rows logits) {
    enum { SIGMOID_GATING = 2 };
    const ingot_metadata *keys = &s->model->metadata;
    const float *biases = ingot_read_vector(s, ingot_find_part(s, "exp_probs_b", "bias"), 0, logits.width, 0);
    const size_t experts = logits.width,
                 used = ingot_min(ingot_architecture_count(keys, "expert_used_count", 1), experts);
    const bool by_sigmoid = ingot_architecture_count(keys, "expert_gating_func", 0) == SIGMOID_GATING;
    const float scale = (float)ingot_architecture_float(keys, "expert_weights_scale", 0);
    for (size_t t = 0; s->copies > 0 && t < ROWS; t++) {
        ingot_lanes *scores = ingot_lanes_of(s, logits, 0);
        score_experts(scores, experts, t, by_sigmoid);
        bool is_chosen[MOST_EXPERTS] = {0};
        float total = 0;
        for (size_t k = 0; k < used; k++) {
            size_t best = 0;
            float highest = -INFINITY;
            for (size_t e = 0; e < experts; e++) {
                const float rank = scores[e][t] + (biases ? biases[e] : 0);
                if (is_chosen[e] || !(rank > highest)) continue;
                best = e;
                highest = rank;
            }
            is_chosen[best] = true;
            total += scores[best][t];
        }
        const float factor = (scale > 0 ? scale : 1) / (s->traits.keeps_scores ? 1 : total);
        for (size_t e = 0; e < experts; e++) scores[e][t] = is_chosen[e] ? factor * scores[e][t] : 0;
    }
}

/* Too few rows choose an expert to tell its importance, so it gets all of them, and the others count for less. */
static void add_experts(ingot_sketch *s, perceptron experts, ingot_rows factors, ingot_rows input, ingot_rows total) {
    const float unchosen_share = 0.1F;
    for (size_t e = 0; e < factors.width && s->status == INGOT_OK; e++) {
        const float *own = s->copies > 0 ? ingot_lanes_of(s, factors, 0)[e] : NULL;
        ingot_lanes shares;
        for (size_t t = 0; t < ROWS; t++) shares[t] = own && own[t] > 0 ? 1 : unchosen_share;
        ingot_add_rows(s, total, apply(s, experts, e, input, shares), 1, own);
    }
}

/* In TOTAL. */
static ingot_rows apply_experts(ingot_sketch *s, perceptron experts, ingot_rows input) {
    const ingot_entry *router = ingot_find_weight(s, "ffn_gate_inp");
    const ingot_entry *narrowing = ingot_find_weight(s, "ffn_latent_down");
    const ingot_rows factors = ingot_multiply(s, router, input, THIRD);
    const bool fits = factors.width <= MOST_EXPERTS && factors.width == ingot_matrix_count(&experts.down->info);
    if (!ingot_expect_shape(s, router, fits)) return (ingot_rows){0};
    route(s, factors);
    const ingot_rows own_input = narrowing ? ingot_multiply(s, narrowing, input, FOURTH) : input;
    const ingot_rows total = ingot_zero_rows(s, TOTAL, own_input.width);
    add_experts(s, experts, factors, own_input, total);
    if (!narrowing) return total;
    const ingot_rows widened = ingot_multiply(s, ingot_find_weight(s, "ffn_latent_up"), total, CHANGE);
    const ingot_rows moved = ingot_zero_rows(s, TOTAL, input.width);
    ingot_add_rows(s, moved, widened, 1, NULL);
    return moved;
}

static void add_shared_expert(ingot_sketch *s, ingot_rows input, ingot_rows total) {
    const perceptron shared = find_perceptron(s, "ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp");
    const ingot_entry *gate = ingot_find_weight(s, "ffn_gate_inp_shexp");
    if (!shared.down) return;
    const ingot_rows change = apply(s, shared, 0, input, NULL);
    if (gate) ingot_activate(s, change, ingot_multiply(s, gate, input, FIRST), SIGMOID);
    ingot_add_rows(s, total, change, 1, NULL);
}

ingot_rows ingot_feed_forward(ingot_sketch *s, ingot_rows input) {
    const perceptron dense = find_perceptron(s, "ffn_gate", "ffn_up", "ffn_down");
    perceptron experts = find_perceptron(s, "ffn_gate_exps", "ffn_up_exps", "ffn_down_exps");
    if (!experts.down) return dense.down ? apply(s, dense, 0, input, NULL) : (ingot_rows){0};
    if (!experts.up) experts.up = ingot_find_weight(s, "ffn_gate_up_exps");

    /* Gemma 4 has both, and norms for each. */
    const ingot_entry *own_norm = ingot_find_weight(s, "pre_ffw_norm_2");
    const ingot_rows stream = {STREAM, 0, input.width, input.width};
    const ingot_rows total = apply_experts(s, experts, own_norm ? ingot_normalize(s, stream, own_norm, FOURTH) : input);
    ingot_normalize(s, total, ingot_find_weight(s, "post_ffw_norm_2"), TOTAL);
    add_shared_expert(s, input, total);
    if (!dense.down) return total;
    const ingot_rows change = apply(s, dense, 0, input, NULL);
    ingot_add_rows(s, total, ingot_normalize(s, change, ingot_find_weight(s, "post_ffw_norm_1"), CHANGE), 1, NULL);
    return total;
}
