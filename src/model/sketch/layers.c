/* The stages: the embedding with the first layer, each further layer, and the output. Which norms a layer has shows how
 * it is wired. */
#include <string.h>

#include "base/checked.h"
#include "model/sketch/state.h"

static ingot_rows stream_of(const ingot_sketch *s) { return (ingot_rows){STREAM, 0, s->traits.width, s->traits.width}; }

/* ---- The start */

/* Adds a row of a table to the first copy of token `t`. */
static void add_row(ingot_sketch *s, const ingot_entry *table, uint64_t row, size_t t) {
    const size_t width = s->traits.width;
    const float *values = ingot_read_vector(s, table, row * width, width, 0);
    for (size_t j = 0; values && j < width; j++) ingot_lanes_of(s, stream_of(s), 0)[j][t] += values[j];
}

/* LFM2's last norm has the name that others give to a first one. */
static const ingot_entry *outer_norm(const ingot_sketch *s, bool is_last) {
    const ingot_entry *last = ingot_model_entry(s->model, "output_norm.weight");
    const ingot_entry *first = ingot_model_entry(s->model, "token_embd_norm.weight");
    const bool is_misnamed = !last && s->traits.is_causal;
    return is_misnamed ? (is_last ? first : NULL) : is_last ? last : first;
}

static void embed(ingot_sketch *s) {
    const size_t copies = s->copies, width = s->traits.width;
    const ingot_entry *positions = ingot_model_entry(s->model, "position_embd.weight");
    const uint64_t context = positions ? ingot_info_elements(&positions->info) / width : 0;
    s->copies = ingot_min(copies, 1);
    if (copies > 0) s->carried = 1;
    /* The stream gets room for the copies to come, too. */
    ingot_zero_rows(s, STREAM, width * (s->pass.probes ? ingot_copies_at(s, s->traits.layers) : 1));
    for (size_t t = 0; t < ROWS; t++) add_row(s, s->embedding, s->tokens[t], t);
    ingot_scale_rows(s, stream_of(s), s->traits.embedding_scale);
    for (size_t t = 0; t < ROWS; t++) {
        if (context > 0) add_row(s, positions, t % RUN % context, t);
        add_row(s, ingot_model_entry(s->model, "token_types.weight"), 0, t);
    }
    ingot_normalize(s, stream_of(s), outer_norm(s, false), STREAM);
    if (s->status == INGOT_OK) s->copies = copies;
}

/* ---- A layer */

static void add_to_stream(ingot_sketch *s, ingot_rows change, const char *norm_of_sum) {
    ingot_add_rows(s, stream_of(s), change, s->traits.residual_scale, NULL);
    ingot_normalize(s, stream_of(s), ingot_find_weight(s, norm_of_sum), STREAM);
}

static void walk_layer(ingot_sketch *s) {
    const ingot_rows stream = stream_of(s);
    const ingot_entry *before_mixing = ingot_find_weight(s, "attn_norm");
    const ingot_entry *after_mixing = ingot_find_weight(s, "post_attention_norm");
    const ingot_entry *before_feeding = ingot_find_weight(s, "ffn_norm");
    const ingot_entry *after_feeding = ingot_find_weight(s, "post_ffw_norm");
    if (!before_feeding && !after_feeding) {
        before_feeding = after_mixing;
        after_mixing = NULL;
    }
    /* With no norm for its second half, a layer runs the two side by side. Falcon's attention may then have its own. */
    const bool is_parallel = s->traits.is_parallel || (before_mixing && !before_feeding);
    if (!before_feeding) before_feeding = before_mixing;
    if (ingot_find_weight(s, "attn_norm_2")) before_mixing = ingot_find_weight(s, "attn_norm_2");

    ingot_rows change = ingot_mix_tokens(s, ingot_normalize(s, stream, before_mixing, INPUT));
    change = ingot_normalize(s, change, after_mixing, change.slot);
    if (!is_parallel) add_to_stream(s, change, "attn_output_norm");
    const ingot_rows input = ingot_normalize(s, stream, before_feeding, INPUT);
    if (is_parallel) add_to_stream(s, change, "attn_output_norm");
    change = ingot_feed_forward(s, input);
    add_to_stream(s, ingot_normalize(s, change, after_feeding, change.slot), "layer_output_norm");
    const float *scale = ingot_read_vector(s, ingot_find_weight(s, "layer_output_scale"), 0, 1, 0);
    if (scale) ingot_scale_rows(s, stream, *scale);
}

void ingot_walk_stage(ingot_sketch *s) {
    if (s->stage == 0) embed(s);
    /* A copy joins where its group begins. Until then it would have equalled the first. */
    for (size_t copy = s->carried; copy < s->copies; copy++) {
        memcpy(ingot_lanes_of(s, stream_of(s), copy), ingot_lanes_of(s, stream_of(s), 0),
               s->traits.width * sizeof(ingot_lanes));
    }
    if (s->copies > 0) s->carried = s->copies;
    if (s->stage < s->traits.layers) {
        walk_layer(s);
        return;
    }
    const ingot_rows last = ingot_normalize(s, stream_of(s), outer_norm(s, true), INPUT);
    ingot_note_input(s, s->head, 0, last, NULL);
    if (s->pass.probes) ingot_compare_copies(s, last);
}
