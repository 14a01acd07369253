/* The tensors of a folder that its family's rules have no place for. */
#ifndef INGOT_MODEL_LEFTOVERS_H
#define INGOT_MODEL_LEFTOVERS_H

#include "model/config.h"

/* Refuses a model that was saved with its LoRA layers in place. */
ingot_status ingot_check_no_adapter(const ingot_bare_names *names, ingot_error *err);

/* Refuses any tensor that is not taken and may change the model's results, and tells `notes` of the rest. */
ingot_status ingot_check_leftovers(ingot_config *config, const bool *is_taken, ingot_notes *notes, ingot_error *err);

/* It reads them only as far as their first difference. With `b` NULL, whether `a` is all zeros. */
ingot_status ingot_have_same_values(const ingot_entry *a, const ingot_entry *b, bool *out, ingot_error *err);

#endif
