/* --prune-layers: leaving layers out, and renumbering the rest. */
#ifndef INGOT_CONVERT_PLAN_PRUNING_H
#define INGOT_CONVERT_PLAN_PRUNING_H

#include "format/model.h"

/* Start from zero, and free `numbers`. */
typedef struct {
    uint64_t *numbers; /* None is repeated. */
    size_t count, capacity;
} ingot_layer_set;

/* Adds the layers of `lists`, such as "20,21", which the model must have. `lists` is NULL or ends with NULL. */
ingot_status ingot_pruned_layers_read(const ingot_model *model, const char *const *lists, ingot_layer_set *pruned,
                                      ingot_error *err);

/* A tensor's new name, for the caller to free, or NULL if its layer is pruned. */
ingot_status ingot_name_after_pruning(const ingot_layer_set *pruned, const char *name, char **out, ingot_error *err);

/* Makes `metadata` true of the layers of `model` that `lists` leave: their count, and keys with a value for each. */
ingot_status ingot_prune_keys(const ingot_model *model, const char *const *lists, ingot_metadata *metadata,
                              ingot_error *err);

#endif
