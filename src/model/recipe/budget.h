/* Choosing one of each item's options, for the least total cost within a number of bytes. */
#ifndef INGOT_MODEL_RECIPE_BUDGET_H
#define INGOT_MODEL_RECIPE_BUDGET_H

#include <ingot/dtype.h>

#include "base/error.h"

enum { INGOT_MOST_OPTIONS = 20 };

typedef struct {
    ingot_dtype dtype;
    uint64_t bytes;
    double cost;
} ingot_option;

typedef struct {
    ingot_option options[INGOT_MOST_OPTIONS]; /* At least one, from the smallest. */
    size_t count, chosen;
} ingot_budget_item;

/* Sets each item's `chosen`. Their first options must fit `bytes`. It gives up a little cost, if it has to, to leave no
 * more than `slack` unspent. */
ingot_status ingot_spend_budget(ingot_budget_item *items, size_t count, uint64_t bytes, uint64_t slack,
                                ingot_error *err);

#endif
