/* The ops of the families' tables (family.h), and their inverses. They make views and read nothing. */
#ifndef INGOT_MODEL_OPS_H
#define INGOT_MODEL_OPS_H

#include "model/family.h"
#include "model/formula.h"

/* Both replace the caller's reference in `*tensor` with the result, or with NULL on failure. */

/* Applies a rule's ops. */
ingot_status ingot_apply_ops(ingot_scope *scope, uint64_t layer, const ingot_op ops[INGOT_MOST_OPS],
                             ingot_tensor **tensor, ingot_error *err);

/* Undoes them. `original` has the shape that they started from, and its values do not matter. */
ingot_status ingot_undo_ops(ingot_scope *scope, uint64_t layer, const ingot_op ops[INGOT_MOST_OPS],
                            ingot_tensor *original, ingot_tensor **tensor, ingot_error *err);

#endif
