/* SHA-256 of a tensor's values as row-major little-endian F32. It is the same in any container, and for any type that
 * keeps the values. */
#ifndef INGOT_HASH_H
#define INGOT_HASH_H

#include <ingot/model.h>
#include <ingot/run.h>

INGOT_BEGIN_DECLS

typedef struct ingot_hash {
    char hex[65]; /* Empty for a complex tensor, which has none. It is read all the same, so that damage shows. */
} ingot_hash;

/* Hashes the tensor's values, on one thread. `options` may be NULL. */
INGOT_API ingot_status ingot_tensor_hash(const ingot_tensor *tensor, const ingot_run_options *options, ingot_hash *out,
                                         ingot_error *err);

/* Hashes each of the model's tensors into `out`, which has room for one for each. `options` may be NULL. A tensor of
 * unknown type gives INGOT_ERR_UNSUPPORTED_DTYPE. */
INGOT_API ingot_status ingot_model_hashes(const ingot_model *model, const ingot_run_options *options, ingot_hash *out,
                                          ingot_error *err);

INGOT_END_DECLS

#endif
