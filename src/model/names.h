/* Finding transformers' tensors, whatever a training tool or a wrapping class has put around their names. */
#ifndef INGOT_MODEL_NAMES_H
#define INGOT_MODEL_NAMES_H

#include "format/model.h"

enum { INGOT_NAME_SIZE = 256 };

typedef struct {
    char text[INGOT_NAME_SIZE];
} ingot_name;

/* A model's tensors by their bare names: "layers.0.mlp.up_proj.weight". Start from zero. */
typedef struct {
    const ingot_model *model;
    const char **bare; /* For each entry. */
    ingot_name_index index;
    ingot_arena texts;
} ingot_bare_names;

/* The length of the step that `name` starts with, if a training tool put it there. Otherwise 0. */
size_t ingot_wrapper_length(const char *name);
/* A name without its prefixes, such as "model." or "_orig_mod.", and with today's spelling of a norm's parts. */
ingot_name ingot_bare_name(const char *name);

/* Fails if two tensors have one bare name. The caller frees `names` whatever the result. */
ingot_status ingot_bare_names_index(ingot_bare_names *names, const ingot_model *model, ingot_error *err);
void ingot_bare_names_free(ingot_bare_names *names);

/* The tensor that has one of the spellings, as in "experts.3.(w1|gate_proj).weight", or NULL. */
const ingot_entry *ingot_bare_names_find(const ingot_bare_names *names, const char *spellings);
ingot_name ingot_first_spelling(const char *spellings);

#endif
