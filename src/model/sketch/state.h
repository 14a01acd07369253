/* Inside a sketch.
 *
 * Every step runs for each of `copies`. With none it computes nothing but still checks its shapes, so the one
 * description of a layer also serves to survey a model and to announce reads. A failure is kept in `status` and sets
 * `copies` to 0, so steps need not be checked one by one. */
#ifndef INGOT_MODEL_SKETCH_STATE_H
#define INGOT_MODEL_SKETCH_STATE_H

#include "codec/product.h"
#include "model/config.h"
#include "model/sketch/sketch.h"
#include "storage/buffer.h"
#include "tensor/reader.h"

enum { ROWS = INGOT_SKETCH_ROWS, RUN = INGOT_SKETCH_RUN, MOST_FEATURES = 1 << 19 };

/* One feature of all the rows. No sum runs across these, so a loop over them gives the same bytes at any width. */
typedef float ingot_lanes[ROWS];

/* The memory that holds rows, named for its main use. */
typedef enum { STREAM, INPUT, FIRST, SECOND, THIRD, FOURTH, CHANGE, TOTAL, SLOT_COUNT } ingot_room;

/* Features from `first` in a slot, where each copy has `step`. A width of 0 stands for none. */
typedef struct {
    ingot_room slot;
    size_t first, width, step;
} ingot_rows;

typedef enum { SILU, GELU, RELU_SQUARED, CLAMPED_SILU, SIGMOID } ingot_activation;

/* What a model's family and keys say of its arithmetic. */
typedef struct {
    size_t layers, width;
    ingot_activation activation;
    bool is_rough; /* Its attention is not the usual one, so a plain mean stands in. */
    bool centres;  /* Its norms take out the mean. */
    bool is_causal, is_parallel;
    bool pairs_neighbours; /* Its rope does, and not a head's two halves. */
    bool keeps_scores;     /* The chosen experts' scores are not scaled to add up to 1. */
    const char *turns;     /* A formula: whether a layer has rope. */
    float epsilon, embedding_scale, residual_scale, logit_scale;
} ingot_traits;

/* Probes group weights by depth and by kind. The first copy meets no quantized weight, and the last the output's. */
enum { BANDS = 3, KINDS = 4, MOST_COPIES = BANDS * KINDS + 2 };

typedef struct {
    bool is_estimated;
    float *importance; /* NULL outside its stage. */
    size_t copy;       /* The one that meets it quantized, or 0. */
} ingot_sketched;

typedef struct {
    ingot_reader reader;
    ingot_scratch weights, encoded, packed;
} ingot_sketch_worker;

struct ingot_sketch {
    const ingot_model *model;
    ingot_config config; /* Its family may be NULL. */
    ingot_traits traits;
    const ingot_multiplier *kernel;
    const ingot_entry *embedding, *head; /* These may be one, and the head NULL. */
    uint64_t tokens[ROWS];
    ingot_sketched *sketched; /* For each of the model's tensors. */
    size_t rough_layers;
    size_t copy_of[BANDS][KINDS]; /* 0 for a group that has no weights. */
    double divergences[MOST_COPIES];

    /* The walk through a stage. */
    enum { SURVEYING, ANNOUNCING, COMPUTING } purpose;
    ingot_read_notice notice;
    size_t stage, copies;
    ingot_status status;
    ingot_error error;

    /* The pass. */
    ingot_sketch_pass pass;
    size_t done, announced, released; /* Counts of stages. */
    size_t carried;                   /* Copies in the stream. */
    ingot_scratch slots[SLOT_COUNT], vectors[2];
    ingot_sketch_worker *workers;
};

/* ---- traits.c */

void ingot_read_traits(ingot_sketch *s);
bool ingot_layer_has(ingot_sketch *s, const char *formula); /* False if the family cannot say. */

/* ---- rows.c: memory, tensors and failures */

static inline ingot_lanes *ingot_lanes_of(const ingot_sketch *s, ingot_rows rows, size_t copy) {
    return (ingot_lanes *)s->slots[rows.slot].data + copy * rows.step + rows.first;
}
static inline ingot_rows ingot_features(ingot_rows rows, size_t first, size_t width) {
    return (ingot_rows){rows.slot, rows.first + first, width, rows.step};
}

/* Room for each copy. What the slot held stays only if it was at least as wide. */
ingot_rows ingot_rows_in(ingot_sketch *s, ingot_room slot, size_t width);
/* Keeps the first failure, whose message is in `s->error`. Returns whether all is still well. */
bool ingot_keep_status(ingot_sketch *s, ingot_status status);
/* Fails the sketch for a tensor that is NULL, or not as it should be. */
void ingot_refuse_tensor(ingot_sketch *s, const ingot_entry *entry);
/* Does that unless the tensor `fits`. Returns whether all is still well. */
static inline bool ingot_expect_shape(ingot_sketch *s, const ingot_entry *entry, bool fits) {
    if (entry && fits) return s->status == INGOT_OK;
    ingot_refuse_tensor(s, entry);
    return false;
}
/* Runs jobs on the pass's threads, in the default floating-point mode. */
void ingot_share_out(ingot_sketch *s, uint64_t jobs, ingot_job run, void *context);

/* NAME.weight or NAME.SUFFIX, in the layer in hand or, at the last stage, outside the layers. NULL if it is absent. */
const ingot_entry *ingot_find_weight(const ingot_sketch *s, const char *name);
const ingot_entry *ingot_find_part(const ingot_sketch *s, const char *name, const char *suffix);
const ingot_entry *ingot_find_bias(const ingot_sketch *s, const ingot_entry *weight);

/* Every read is first declared, which tells a remote source if that is the walk's purpose. */
void ingot_declare_read(ingot_sketch *s, const ingot_entry *entry, uint64_t first, uint64_t count);
ingot_status ingot_read_floats(ingot_reader *reader, const ingot_entry *entry, uint64_t first, uint64_t count,
                               float *out, ingot_error *err);
/* Declares and reads values into one of `vectors`. NULL if `entry` is, or if there are no copies. */
const float *ingot_read_vector(ingot_sketch *s, const ingot_entry *entry, uint64_t first, uint64_t count, size_t which);

/* ---- lanes.c: arithmetic on rows. Where a step makes rows, `slot` may be that of its input. */

/* `rows` themselves, if there is no such norm. One that is narrower than they are applies to each run of its width. */
ingot_rows ingot_normalize(ingot_sketch *s, ingot_rows rows, const ingot_entry *norm, ingot_room slot);
/* These change `rows`. The first multiplies them by the activation of `gate`, or with no gate activates them. */
void ingot_activate(ingot_sketch *s, ingot_rows rows, ingot_rows gate, ingot_activation activation);
/* Adds `scale` times `other`, with each row times its factor unless `factors` is NULL. */
void ingot_add_rows(ingot_sketch *s, ingot_rows rows, ingot_rows other, float scale, const float *factors);
void ingot_scale_rows(ingot_sketch *s, ingot_rows rows, float scale);
ingot_rows ingot_zero_rows(ingot_sketch *s, ingot_room slot, size_t width);

/* ---- product.c: weights */

/* Some rows of a weight, as F32 in the worker's `weights`, and the features of `out` that they give. */
typedef struct {
    const ingot_entry *weight;
    size_t matrix;
    ingot_rows in, out;
} ingot_weight_panel;

/* Notes the importance of one of a weight's matrices. `shares` is NULL, or how much each row counts. */
void ingot_note_input(ingot_sketch *s, const ingot_entry *weight, size_t matrix, ingot_rows in, const float *shares);
/* Notes that too, and gives the product with its bias. A NULL weight fails the sketch. */
ingot_rows ingot_multiply_matrix(ingot_sketch *s, const ingot_entry *weight, size_t matrix, ingot_rows in,
                                 const float *shares, ingot_room slot);
static inline ingot_rows ingot_multiply(ingot_sketch *s, const ingot_entry *weight, ingot_rows in, ingot_room slot) {
    return ingot_multiply_matrix(s, weight, 0, in, NULL, slot);
}
/* Adds a dense matrix, `rows` by `depth`, times that many features to `out`. */
void ingot_add_product(const ingot_sketch *s, const float *matrix, size_t rows, size_t depth, ingot_lanes *in,
                       ingot_lanes *out);
/* Adds the panel's product to its `out`, for each copy. */
ingot_status ingot_multiply_panel(const ingot_sketch *s, ingot_sketch_worker *worker, ingot_weight_panel panel,
                                  ingot_error *err);

/* ---- attention.c, feed_forward.c: a layer's two halves. Each gives what it adds to the stream, or none. */

ingot_rows ingot_mix_tokens(ingot_sketch *s, ingot_rows input); /* In CHANGE. It leaves INPUT alone. */
ingot_rows ingot_feed_forward(ingot_sketch *s, ingot_rows input);

/* ---- layers.c */

void ingot_walk_stage(ingot_sketch *s);

/* ---- probes.c */

/* While surveying: puts a weight of the stage in its group. */
void ingot_group_weight(ingot_sketch *s, const ingot_entry *weight);
size_t ingot_copies_at(const ingot_sketch *s, size_t stage); /* In a pass that probes. */
/* Quantizes the worker's `weights` and decodes them again, where their type has blocks that fit. */
ingot_status ingot_perturb(ingot_sketch_worker *worker, size_t rows, size_t columns, const float *importance,
                           ingot_error *err);
/* Sets `divergences`, from the last rows of each copy. */
void ingot_compare_copies(ingot_sketch *s, ingot_rows last);

#endif
