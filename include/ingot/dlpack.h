/* Exchanging tensors with other libraries through DLPack 1.x.
 *
 * The structs here have the layout of DLPack's, under our own names, so this header can be included beside dlpack.h.
 * Cast between ingot_dl_managed_tensor and DLManagedTensorVersioned. */
#ifndef INGOT_DLPACK_H
#define INGOT_DLPACK_H

#include <ingot/tensor.h>

INGOT_BEGIN_DECLS

enum { INGOT_DL_DEVICE_CPU = 1, INGOT_DL_DEVICE_CUDA = 2, INGOT_DL_DEVICE_CUDA_HOST = 3 };

enum {
    INGOT_DL_READ_ONLY = 1,
    INGOT_DL_COPIED = 2,        /* The producer made these bytes for the consumer alone. */
    INGOT_DL_SUBBYTE_PADDED = 4 /* Each narrow element has a byte to itself. */
};

typedef struct ingot_dl_tensor {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides;     /* In elements. NULL means row-major. */
    uint64_t byte_offset; /* From `data` to the first value. */
} ingot_dl_tensor;

typedef struct ingot_dl_managed_tensor {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct ingot_dl_managed_tensor *self); /* The consumer calls it once, from any thread. */
    uint64_t flags;
    ingot_dl_tensor tensor;
} ingot_dl_managed_tensor;

/* Lends the values, read-only, as ingot_tensor_map() finds them: without a copy unless INGOT_DL_COPIED is set. They
 * last until the deleter runs, and later writes to the storage do not reach them.
 * A CUDA tensor is lent on its device, ready for any stream. Fails with INGOT_ERR_UNSUPPORTED_DTYPE for a type that
 * DLPack lacks, such as a quantized one, then INGOT_ERR_WRONG_BACKEND on Vulkan. */
INGOT_API ingot_status ingot_tensor_to_dlpack(const ingot_tensor *tensor, ingot_dl_managed_tensor **out,
                                              ingot_error *err);

/* A tensor over the producer's host memory, with no copy. On success the library calls the deleter when nothing uses
 * that memory any more; on failure that is still the caller's job. Lanes that fill a byte, as those of PyTorch's
 * float4_e2m1fn_x2 do, become elements along the last axis. */
INGOT_API ingot_status ingot_tensor_from_dlpack(ingot_dl_managed_tensor *managed, ingot_tensor **out, ingot_error *err);

INGOT_END_DECLS

#endif
