/* What a module's name says about it, since a file does not record its class. Names here lack their ".weight". */
#ifndef INGOT_CHECKPOINT_WRITE_LINEAR_H
#define INGOT_CHECKPOINT_WRITE_LINEAR_H

#include "base/notes.h"
#include "checkpoint/write/writer.h"

/* What transformers' models call their output head, up to a NULL. */
extern const char *const ingot_head_names[];

/* Embeddings and norms, which are not linear modules. */
bool ingot_module_is_lookup(const char *name);
/* Those, output heads, the routers of experts, and modules that transformers cannot load in this scheme. */
bool ingot_module_stays_plain(const ingot_scheme_writer *writer, const char *name);

/* For a matrix of one expert, as in "mlp.experts.7.up_proj", the length of the name up to "experts". Otherwise 0. */
size_t ingot_experts_length(const char *name);

/* Once each module has its group: leaves plain the experts that transformers could not load otherwise, and warns of
 * those and of what else some loader will refuse or get wrong. */
ingot_status ingot_suit_loaders(const ingot_scheme_writer *writer, ingot_linear_module *modules, size_t count,
                                ingot_notes *notes, ingot_error *err);

/* Gives each module that has a group a global scale, which the caller releases. Modules that inference engines fuse
 * into one matrix, such as Q, K and V, share theirs. */
ingot_status ingot_add_global_scales(ingot_linear_module *modules, size_t count, float top, ingot_error *err);

/* plain.c: a JSON list of the modules that stay plain, as the scheme's loaders take it. */
void ingot_write_plain_modules(const ingot_scheme_writer *writer, const ingot_linear_module *modules, size_t count,
                               ingot_bytes *json);

#endif
