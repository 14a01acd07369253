/* Models that stand for another, with other tensors. One must be closed before the model that it is like. */
#ifndef INGOT_FORMAT_DERIVED_H
#define INGOT_FORMAT_DERIVED_H

#include "format/model.h"

/* A model with no tensors or notes, and otherwise the same as `model`: its files, its folder and its metadata. */
ingot_status ingot_model_create_like(const ingot_model *model, ingot_model **out, ingot_error *err);

/* Counts the other's files among those that the model reads. */
ingot_status ingot_model_share_inputs(ingot_model *model, const ingot_model *other, ingot_error *err);

/* As ingot_model_adopt(), under the name of another model's entry, and as stored in the same file and scheme. */
ingot_status ingot_model_adopt_like(ingot_model *model, const ingot_entry *entry, ingot_tensor *tensor,
                                    ingot_error *err);

/* Lists another model's entry as it is, under `name`. Its type may be unknown. */
ingot_status ingot_model_add_same(ingot_model *model, const char *name, const ingot_entry *entry, ingot_error *err);

/* Ends the making of `*model`, which may be NULL. If that or its notes failed, it is closed and becomes NULL. */
ingot_status ingot_model_finish(ingot_model **model, ingot_status status, ingot_error *err);

#endif
