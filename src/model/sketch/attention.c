/* How a layer mixes its tokens. The usual attention is followed in full, since a model's outliers depend on where it
 * looks. For any other kind a plain mean of the values stands in, and a recurrent layer adds nothing. */
#include "base/checked.h"
#include "model/recipe/weights.h"
#include "model/sketch/functions.h"
#include "model/sketch/state.h"

enum { WIDEST_HEAD = 4096 };

typedef struct {
    const ingot_sketch *s;
    ingot_rows queries, keys, values, out; /* With no queries, every token that a row sees counts alike. */
    size_t head, group;                    /* A head's width, and how many share their keys and values. */
    float scale, cap;
    const float *sinks;
} attention_step;

/* ---- Positions */

static void turn_pair(ingot_lanes a, ingot_lanes b, const ingot_lanes cosines, const ingot_lanes sines) {
    ingot_lanes first, second;
    for (size_t t = 0; t < ROWS; t++) {
        first[t] = a[t] * cosines[t] - b[t] * sines[t];
        second[t] = a[t] * sines[t] + b[t] * cosines[t];
    }
    memcpy(a, first, sizeof first);
    memcpy(b, second, sizeof second);
}

/* The factor by which the rope is stretched, if that is done in this way, and otherwise 1. */
static double stretch_of(const ingot_metadata *keys, const char *way) {
    const double factor = ingot_architecture_float(keys, "rope.scaling.factor", 1);
    const bool is_stretched = ingot_metadata_says(keys, ingot_architecture_key(keys, "rope.scaling.type").text, way) &&
                              factor > 1 && isfinite(factor);
    return is_stretched ? factor : 1;
}

/* Other ways to stretch it change only the slow pairs, which hardly turn in so few positions. */
static void apply_rope(ingot_sketch *s, ingot_rows rows, size_t head) {
    const ingot_metadata *keys = &s->model->metadata;
    const size_t pairs = ingot_min(ingot_architecture_count(keys, "rope.dimension_count", head), head) / 2;
    double base = ingot_architecture_float(keys, "rope.freq_base", 10000);
    const bool slides = ingot_layer_has(s, "sliding");
    const double stretch = slides ? 1 : stretch_of(keys, "linear");
    if (slides) base = ingot_architecture_float(keys, "rope.freq_base_swa", base);
    if (s->copies == 0 || !ingot_layer_has(s, s->traits.turns) || !(base >= 1 && isfinite(base))) return;
    for (size_t pair = 0; pair < pairs; pair++) {
        const ingot_turn step =
            ingot_turn_by(ingot_exp((float)(-ingot_log(base) * (double)pair / (double)pairs)) / stretch);
        ingot_turn turn = step;
        ingot_lanes cosines, sines;
        for (size_t t = 0; t < ROWS; t++) {
            turn = t % RUN == 0 ? (ingot_turn){1, 0}
                                : (ingot_turn){turn.cosine * step.cosine - turn.sine * step.sine,
                                               turn.sine * step.cosine + turn.cosine * step.sine};
            cosines[t] = (float)turn.cosine;
            sines[t] = (float)turn.sine;
        }
        const size_t a = s->traits.pairs_neighbours ? 2 * pair : pair, b = a + (s->traits.pairs_neighbours ? 1 : pairs);
        for (size_t copy = 0; copy < s->copies; copy++) {
            ingot_lanes *x = ingot_lanes_of(s, rows, copy);
            for (size_t j = 0; j < rows.width; j += head) turn_pair(x[j + a], x[j + b], cosines, sines);
        }
    }
}

/* ---- Heads */

/* Scores, by the token that is seen and then the row that sees it, become shares. */
static void share_attention(const attention_step *step, float sink, ingot_lanes scores[ROWS]) {
    const float unseen = -1e30F;
    ingot_lanes highest, total;
    for (size_t t = 0; t < ROWS; t++) highest[t] = sink;
    for (size_t seen = 0; seen < ROWS; seen++) {
        float *score = scores[seen];
        for (size_t t = 0; t < ROWS; t++) score[t] *= step->scale;
        for (size_t t = 0; step->cap > 0 && t < ROWS; t++) score[t] = ingot_soft_cap(score[t], step->cap);
        const size_t start = seen / RUN * RUN;
        for (size_t t = 0; t < (step->s->traits.is_causal ? seen : start); t++) score[t] = unseen;
        for (size_t t = start + RUN; t < ROWS; t++) score[t] = unseen;
        for (size_t t = 0; t < ROWS; t++) highest[t] = score[t] > highest[t] ? score[t] : highest[t];
    }
    /* Shares too small to matter become 0, so that no product is subnormal, which is slow. */
    const float negligible = 1e-12F;
    for (size_t t = 0; t < ROWS; t++) total[t] = ingot_exp(sink - highest[t]);
    for (size_t seen = 0; seen < ROWS; seen++) {
        for (size_t t = 0; t < ROWS; t++) total[t] += scores[seen][t] = ingot_exp(scores[seen][t] - highest[t]);
    }
    for (size_t seen = 0; seen < ROWS; seen++) {
        for (size_t t = 0; t < ROWS; t++) scores[seen][t] = ((scores[seen][t] + negligible) - negligible) / total[t];
    }
}

/* A job is one copy of the heads that share their keys and values. */
static ingot_status attend_job(void *context, size_t worker, uint64_t job, ingot_error *err) {
    const attention_step *step = context;
    const ingot_sketch *s = step->s;
    const size_t head = step->head, shared_heads = step->values.width / head;
    const size_t copy = job / shared_heads, shared = job % shared_heads;
    float *keys = (float *)ingot_scratch_take(&s->workers[worker].packed, head * sizeof(ingot_lanes));
    if (!keys) return ingot_fail_memory(err);
    for (size_t j = 0; step->queries.width > 0 && j < head; j++) {
        const float *feature = ingot_lanes_of(s, step->keys, copy)[shared * head + j];
        for (size_t t = 0; t < ROWS; t++) keys[t * head + j] = feature[t];
    }
    const float *values = (const float *)(ingot_lanes_of(s, step->values, copy) + shared * head);
    for (size_t h = shared * step->group; h < (shared + 1) * step->group; h++) {
        ingot_lanes scores[ROWS] = {0};
        if (step->queries.width > 0)
            ingot_add_product(s, keys, ROWS, head, ingot_lanes_of(s, step->queries, copy) + h * head, scores);
        share_attention(step, step->sinks ? step->sinks[h] : -1e20F, scores);
        ingot_add_product(s, values, head, ROWS, scores, ingot_lanes_of(s, step->out, copy) + h * head);
    }
    return INGOT_OK;
}

static ingot_rows attend(ingot_sketch *s, attention_step step, ingot_room slot) {
    step.s = s;
    step.out = ingot_zero_rows(s, slot, step.values.width * step.group);
    ingot_share_out(s, s->copies * (step.values.width / step.head), attend_job, &step);
    return step.out;
}

/* YaRN sharpens attention at every length. */
static float score_scale(const ingot_metadata *keys, size_t head) {
    const double stated = ingot_architecture_float(keys, "attention.scale", 0);
    const double stretch = stretch_of(keys, "yarn"), sharpness = stretch > 1 ? 1 + 0.1 * ingot_log(stretch) : 1;
    return (float)((stated > 0 ? stated : 1 / sqrt((double)head)) * sharpness * sharpness);
}

/* Gemma 4's heads differ from layer to layer, which its norms show. */
static size_t head_width(const ingot_sketch *s, size_t all_heads) {
    const ingot_metadata *keys = &s->model->metadata;
    const ingot_entry *norm = ingot_find_weight(s, "attn_q_norm");
    if (norm && ingot_info_columns(&norm->info) < all_heads) return ingot_info_columns(&norm->info);
    const uint64_t heads = ingot_architecture_count(keys, INGOT_HEAD_COUNT_KEY, 0);
    return ingot_architecture_count(keys, "attention.value_length", all_heads / ingot_max(heads, 1));
}

/* Each head's queries are followed by as many gates, which go to TOTAL. The queries close up. */
static ingot_rows take_gates(ingot_sketch *s, ingot_rows *queries, size_t head) {
    queries->width /= 2;
    const ingot_rows gates = ingot_rows_in(s, TOTAL, queries->width);
    for (size_t copy = 0; copy < s->copies; copy++) {
        ingot_lanes *both = ingot_lanes_of(s, *queries, copy);
        for (size_t j = 0; j < gates.width; j += head) {
            memcpy(ingot_lanes_of(s, gates, copy) + j, both + 2 * j + head, head * sizeof *both);
            memmove(both + j, both + 2 * j, head * sizeof *both);
        }
    }
    return gates;
}

/* Queries, keys and values, from one weight or from three. A layer with no values of its own uses its keys. */
static attention_step project(ingot_sketch *s, ingot_rows input, size_t all_heads) {
    const ingot_entry *fused = ingot_find_weight(s, "attn_qkv"), *values = ingot_find_weight(s, "attn_v");
    if (!fused) {
        attention_step step = {.queries = ingot_multiply(s, ingot_find_weight(s, "attn_q"), input, FIRST)};
        step.keys = ingot_multiply(s, ingot_find_weight(s, "attn_k"), input, SECOND);
        step.values = values ? ingot_multiply(s, values, input, THIRD) : step.keys;
        return step;
    }
    const ingot_rows all = ingot_multiply(s, fused, input, FIRST);
    const size_t shared = (all.width - ingot_min(all_heads, all.width)) / 2;
    return (attention_step){.queries = ingot_features(all, 0, all_heads),
                            .keys = ingot_features(all, all_heads, shared),
                            .values = ingot_features(all, all_heads + shared, shared)};
}

static ingot_rows attend_as_usual(ingot_sketch *s, ingot_rows input, const ingot_entry *output) {
    const size_t all_heads = ingot_info_columns(&output->info), head = head_width(s, all_heads);
    attention_step step = project(s, input, all_heads);
    const size_t shared = step.values.width;
    const bool fits = head > 0 && head <= WIDEST_HEAD && shared > 0 && shared % head == 0 && all_heads % shared == 0 &&
                      all_heads > 0 && all_heads <= step.queries.width;
    if (!ingot_expect_shape(s, output, fits)) return (ingot_rows){0};
    const ingot_rows gates = step.queries.width == 2 * all_heads ? take_gates(s, &step.queries, head) : (ingot_rows){0};
    step.head = head;
    step.group = all_heads / shared;
    if (s->traits.is_rough || step.queries.width != all_heads || step.keys.width != shared) {
        s->rough_layers += s->purpose == SURVEYING;
        step.queries.width = 0;
    } else {
        ingot_normalize(s, step.queries, ingot_find_weight(s, "attn_q_norm"), step.queries.slot);
        ingot_normalize(s, step.keys, ingot_find_weight(s, "attn_k_norm"), step.keys.slot);
        apply_rope(s, step.queries, head);
        apply_rope(s, step.keys, head);
        step.scale = score_scale(&s->model->metadata, head);
        step.cap = (float)ingot_architecture_float(&s->model->metadata, "attn_logit_softcapping", 0);
        step.sinks = ingot_read_vector(s, ingot_find_weight(s, "attn_sinks"), 0, all_heads / head, 0);
    }
    const ingot_rows mixed = attend(s, step, FOURTH);
    if (gates.width > 0) ingot_activate(s, mixed, gates, SIGMOID);
    return mixed;
}

/* DeepSeek's: keys and values come from one narrow vector, by a matrix for each head or one for them all. */
static ingot_rows attend_by_latent(ingot_sketch *s, ingot_rows input, const ingot_entry *output) {
    const ingot_entry *narrowing = ingot_find_weight(s, "attn_q_a"), *norm = ingot_find_weight(s, "attn_kv_a_norm");
    s->rough_layers += s->purpose == SURVEYING;
    ingot_note_input(s, ingot_find_weight(s, "attn_q"), 0, input, NULL);
    if (narrowing) {
        const ingot_rows narrow = ingot_multiply(s, narrowing, input, FIRST);
        ingot_normalize(s, narrow, ingot_find_weight(s, "attn_q_a_norm"), FIRST);
        ingot_note_input(s, ingot_find_weight(s, "attn_q_b"), 0, narrow, NULL);
    }
    ingot_rows latent = ingot_multiply(s, ingot_find_weight(s, "attn_kv_a_mqa"), input, FIRST);
    const size_t rank = norm ? ingot_info_columns(&norm->info) : 0;
    if (!ingot_expect_shape(s, norm, rank > 0 && rank <= ingot_min(latent.width, WIDEST_HEAD))) return (ingot_rows){0};
    latent = ingot_normalize(s, ingot_features(latent, 0, rank), norm, FIRST);
    ingot_note_input(s, ingot_find_weight(s, "attn_kv_b"), 0, latent, NULL);
    const ingot_entry *widening = ingot_find_weight(s, "attn_v_b");
    if (!widening) return (ingot_rows){0};

    const ingot_rows mean = attend(s, (attention_step){.values = latent, .head = rank, .group = 1}, SECOND);
    const size_t heads = ingot_matrix_count(&widening->info), all_heads = ingot_info_columns(&output->info);
    if (!ingot_expect_shape(s, widening, heads > 0 && all_heads % heads == 0)) return (ingot_rows){0};
    const ingot_rows mixed = ingot_zero_rows(s, FOURTH, all_heads);
    for (size_t h = 0, head = all_heads / heads; h < heads && s->status == INGOT_OK; h++) {
        const ingot_rows values = ingot_multiply_matrix(s, widening, h, mean, NULL, THIRD);
        ingot_add_rows(s, ingot_features(mixed, h * head, head), values, 1, NULL);
    }
    return mixed;
}

/* What such a layer reads is known exactly, whatever it then does. */
static void note_other_mixer(ingot_sketch *s, ingot_rows input) {
    static const char *const readers[] = {"attn_q",    "attn_k", "attn_v",   "attn_qkv", "attn_gate",
                                          "ssm_alpha", "ssm_ba", "ssm_beta", "ssm_in",   "shortconv.in_proj"};
    bool is_found = false;
    for (size_t i = 0; i < INGOT_COUNT_OF(readers); i++) {
        const ingot_entry *weight = ingot_find_weight(s, readers[i]);
        ingot_note_input(s, weight, 0, input, NULL);
        is_found |= weight != NULL;
    }
    s->rough_layers += is_found && s->purpose == SURVEYING;
}

ingot_rows ingot_mix_tokens(ingot_sketch *s, ingot_rows input) {
    const ingot_entry *output = ingot_find_weight(s, "attn_output");
    ingot_rows mixed = {0};
    if (output && ingot_find_weight(s, "attn_kv_a_mqa")) {
        mixed = attend_by_latent(s, input, output);
    } else if (output && (ingot_find_weight(s, "attn_qkv") || ingot_find_weight(s, "attn_k"))) {
        mixed = attend_as_usual(s, input, output);
    } else {
        note_other_mixer(s, input);
    }
    return mixed.width > 0 ? ingot_multiply(s, output, mixed, CHANGE) : mixed;
}
