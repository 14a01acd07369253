/* What a layer's name says about it, since a file does not record its class. Names here lack their ".weight". */
#ifndef INGOT_CHECKPOINT_WRITE_LINEAR_H
#define INGOT_CHECKPOINT_WRITE_LINEAR_H

#include "checkpoint/write/writer.h"

/* Embeddings, output heads, norms and the routers of experts. */
bool ingot_layer_stays_plain(const char *name);

/* Whether transformers holds it as a Conv1D, which its quantizers do not take for a linear layer. */
bool ingot_layer_is_conv1d(const char *name);

/* Gives each layer that has a group a global scale, which the caller releases. Layers that inference engines fuse into
 * one matrix, such as Q, K and V, share theirs. */
ingot_status ingot_add_global_scales(ingot_linear_layer *layers, size_t count, float top, ingot_error *err);

#endif
