/* A whole tensor as another type, on several threads. */
#ifndef INGOT_TENSOR_ENCODE_H
#define INGOT_TENSOR_ENCODE_H

#include <ingot/codec.h>
#include <ingot/run.h>
#include <ingot/tensor.h>

INGOT_BEGIN_DECLS

/* Writes the tensor's values, row-major, as the ingot_dtype_storage_bytes() of `dtype` at `dst`. They convert as in
 * ingot_encode(), but from any type and with one rounding. Both options may be NULL. A call that fails may have written
 * part of `dst`. */
INGOT_API ingot_status ingot_tensor_encode(const ingot_tensor *tensor, ingot_dtype dtype, void *dst,
                                           const ingot_encode_options *encoding, const ingot_run_options *options,
                                           ingot_error *err);

INGOT_END_DECLS

#endif
