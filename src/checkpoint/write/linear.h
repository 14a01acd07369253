/* What a module's name says about it, since a file does not record its class. Names here lack their ".weight". */
#ifndef INGOT_CHECKPOINT_WRITE_LINEAR_H
#define INGOT_CHECKPOINT_WRITE_LINEAR_H

#include "checkpoint/write/writer.h"

/* Embeddings, output heads, norms and the routers of experts. */
bool ingot_module_stays_plain(const char *name);

/* NULL, or why transformers may not load the module once the writer has quantized it. */
const char *ingot_module_caution(const ingot_scheme_writer *writer, const ingot_linear_module *module);

/* Gives each module that has a group a global scale, which the caller releases. Layers that inference engines fuse into
 * one matrix, such as Q, K and V, share theirs. */
ingot_status ingot_add_global_scales(ingot_linear_module *modules, size_t count, float top, ingot_error *err);

#endif
