/* Views that join several tensors into one. They copy nothing and read nothing, and retain their parts. */
#ifndef INGOT_JOIN_H
#define INGOT_JOIN_H

#include <ingot/tensor.h>

INGOT_BEGIN_DECLS

/* Lays `count` tensors end to end along `axis`. They must agree in every other extent (INGOT_ERR_SHAPE_MISMATCH).
 * Floats and quantized types may be mixed, which gives F32, or F64 if one is; any other mixture is
 * INGOT_ERR_DTYPE_MISMATCH. The caller releases `*out`, which is NULL on failure. */
INGOT_API ingot_status ingot_tensor_concatenate(ingot_tensor *const *parts, size_t count, size_t axis,
                                                ingot_tensor **out, ingot_error *err);

/* Makes `count` tensors of one shape the coordinates of a new axis, which is axis `axis` of the result. Types mix as in
 * ingot_tensor_concatenate(), and a new last axis cuts through quantized blocks, which gives F32. The caller releases
 * `*out`, which is NULL on failure. */
INGOT_API ingot_status ingot_tensor_stack(ingot_tensor *const *parts, size_t count, size_t axis, ingot_tensor **out,
                                          ingot_error *err);

INGOT_END_DECLS

#endif
