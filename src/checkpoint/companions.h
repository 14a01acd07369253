/* The tensors that lie beside a quantized weight. Each is a component of it, is known to be harmless, or is refused. */
#ifndef INGOT_CHECKPOINT_COMPANIONS_H
#define INGOT_CHECKPOINT_COMPANIONS_H

#include "checkpoint/substitute.h"

/* Whether the tensor, by its name and type, could be a quantized weight's codes. Indices and masks could not. */
bool ingot_may_be_codes(const ingot_entry *entry);
/* Whether its name says that it is a scale of weights or of activations. */
bool ingot_may_be_scale(const ingot_entry *entry);

/* The first codes that are not taken and have a scale beside them, or NULL. `is_taken` may be NULL. */
ingot_status ingot_find_loose_codes(const ingot_model *model, const bool *is_taken, const ingot_entry **out,
                                    ingot_error *err);

/* Once every weight has its substitute: takes the scales of activations, counting them, and refuses what is left
 * beside a weight but for its bias. */
ingot_status ingot_check_companions(ingot_substitution *substitution, size_t *dropped, ingot_error *err);

#endif
