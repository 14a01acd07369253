/* Where a translation puts the values of a model's matrices. It is found by trying: the matrices are replaced with
 * ones whose values are their own positions, and a row and a column of each result are read. So it holds for every
 * family, whatever its tables do. */
#ifndef INGOT_MODEL_LORA_LINKS_H
#define INGOT_MODEL_LORA_LINKS_H

#include "format/model.h"

/* Some rows and columns of one of an entry's matrices, which are its last two axes. */
typedef struct {
    size_t entry;
    uint64_t matrix;
    const uint64_t *lines[2];
    bool is_transposed; /* Then the first list names columns, and the second rows. */
} ingot_link_end;

/* Both ends hold the same values, at each pair of an item of their first list and an item of their second. */
typedef struct {
    ingot_link_end original, translated;
    uint64_t counts[2];
} ingot_link;

typedef struct {
    /* `*out` is NULL if it has nothing to translate. */
    ingot_status (*translate)(const ingot_model *model, ingot_model **out, ingot_error *err);
    ingot_status (*visit)(void *context, const ingot_link *link, ingot_error *err);
    void *context;
} ingot_link_search;

/* Visits every link. A translated entry has the number that it has in the model's own translation. Values that are not
 * moved as whole rows and columns have none. */
ingot_status ingot_find_links(const ingot_model *model, const ingot_link_search *search, ingot_error *err);

#endif
