/* The formulas of the families' tables. They are ours, never a user's, and are written as in C:
 *
 *     numbers, and names of settings        ?:  ||  &&  == !=  < <= > >=  + -  * / %  ! -  ( )
 *     layer                                 the number of the layer in hand
 *     name[i]                               a setting at another layer
 *     floor(x), sqrt(x)                     for "/" does not round
 *     any(x), first(x)                      over the layers; if x holds for none, first() is their count
 *     has('name'), rows('name')             of the input's tensor, or 0; the name may have {layer}
 *     optional, zeroed, unused              the values of ingot_presence
 *
 * Values are doubles. One that is not known is NaN, for which no condition holds. */
#ifndef INGOT_MODEL_FORMULA_H
#define INGOT_MODEL_FORMULA_H

#include "format/model.h"

enum { INGOT_MOST_LAYERS = 512 }; /* llama.cpp's limit. */

/* Neither name is terminated. */
typedef struct ingot_scope {
    double (*setting)(struct ingot_scope *scope, const char *name, size_t length, uint64_t layer);
    const ingot_entry *(*tensor)(struct ingot_scope *scope, const char *name, size_t length, uint64_t layer);
} ingot_scope;

/* Reads one formula from `*text`, and leaves that at what follows it. */
double ingot_formula_next(ingot_scope *scope, const char **text, uint64_t layer);

static inline double ingot_formula(ingot_scope *scope, const char *text, uint64_t layer) {
    return ingot_formula_next(scope, &text, layer);
}

/* NULL holds. */
bool ingot_formula_holds(ingot_scope *scope, const char *text, uint64_t layer);
/* A number of repeats, cut off just past INGOT_MOST_LAYERS. NULL gives 1. */
uint64_t ingot_formula_repeats(ingot_scope *scope, const char *text);

/* Formulas with commas between them, at most INGOT_MAX_RANK. Fails unless each is a whole number from 0. */
ingot_status ingot_formula_sizes(ingot_scope *scope, const char *text, uint64_t layer, uint64_t *sizes, size_t *count,
                                 ingot_error *err);

/* Appends `text` to what `out` holds, with the value of each formula in braces. It is cut short if need be. */
void ingot_formula_expand(ingot_scope *scope, const char *text, uint64_t layer, char *out, size_t capacity);

#endif
