/* The tensors that a family's rules stand for, given a model's settings. */
#ifndef INGOT_MODEL_PLACES_H
#define INGOT_MODEL_PLACES_H

#include "model/config.h"

/* One tensor of transformers', or one stack of them, and the one or more that llama.cpp has in its place. */
typedef struct {
    const ingot_tensor_rule *rule;
    uint64_t layer;
    bool is_bias, is_stack;
    ingot_presence presence; /* Never INGOT_ABSENT. */
    ingot_name hf;           /* Bare (names.h), with its spellings and its "#". */
    ingot_name gguf_prefix;
    uint64_t shape[INGOT_MAX_RANK]; /* transformers'. */
    size_t rank;
} ingot_place;

typedef ingot_status (*ingot_place_visitor)(void *context, const ingot_place *place, ingot_error *err);

/* Visits the places in the order of the rules, and stops at a failure. */
ingot_status ingot_visit_places(ingot_config *config, ingot_place_visitor visit, void *context, ingot_error *err);

/* The spellings of a place's tensor, or of one in its stack. */
ingot_name ingot_place_spellings(const ingot_place *place, uint64_t index);
/* The name that transformers saves it under. */
ingot_name ingot_place_hf_name(const ingot_config *config, const ingot_place *place, uint64_t index);
/* llama.cpp's name for the place's own rule, or for one of its parts. */
ingot_name ingot_place_gguf_name(ingot_config *config, const ingot_place *place, const ingot_tensor_rule *rule);

/* The share of `whole`, which has been through the place's ops, that starts at `*first`. It moves that past the part.
 */
ingot_status ingot_place_cut(ingot_config *config, const ingot_place *place, const ingot_tensor_rule *part,
                             ingot_tensor *whole, uint64_t *first, ingot_tensor **out, ingot_error *err);

/* Lends an input's tensor, if it is a weight of this shape. Errors name it. */
ingot_status ingot_take_weight(const ingot_config *config, const ingot_entry *entry, const uint64_t *shape, size_t rank,
                               ingot_tensor **out, ingot_error *err);

#endif
