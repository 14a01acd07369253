/* Listing, in place of some of a model's tensors, the tensors that they encode. */
#ifndef INGOT_CHECKPOINT_SUBSTITUTE_H
#define INGOT_CHECKPOINT_SUBSTITUTE_H

#include "format/model.h"

typedef struct {
    ingot_tensor *tensor; /* NULL if there is no substitute. */
    char *name;
    const char *scheme; /* Static, or NULL. */
    uint64_t bytes;     /* As stored. */
} ingot_substitute;

/* The arrays have an item for each of the model's tensors. It owns the substitutes' tensors and names. */
typedef struct {
    const ingot_model *model;
    size_t count;
    bool *is_taken;                /* It is to be left out. */
    ingot_substitute *substitutes; /* What is listed in its place. */
} ingot_substitution;

/* The caller frees it, whatever the result. */
ingot_status ingot_substitution_start(const ingot_model *model, ingot_substitution *out, ingot_error *err);
void ingot_substitution_free(ingot_substitution *substitution);

/* Adds the tensors that result to `list`. A name that occurs twice is an error. */
ingot_status ingot_substitution_list(const ingot_substitution *substitution, ingot_model *list, ingot_error *err);
/* Gives `model` the tensors of `list`, which is then only to be closed. */
void ingot_swap_tensors(ingot_model *model, ingot_model *list);

/* A note, for a count. */
#define INGOT_DROPPED_ACTIVATIONS "dropped %zu activation scale(s), which are no part of the weights; --raw keeps them"

#endif
