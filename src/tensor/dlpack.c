#include <inttypes.h>
#include <stdlib.h>

#include <ingot/dlpack.h>

#include "base/checked.h"
#include "base/error.h"
#include "storage/storage.h"
#include "tensor/address.h"
#include "tensor/kinds.h"
#include "tensor/strided.h"

enum { MAJOR = 1, MINOR = 1 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_COMPLEX = 5, CODE_BOOL = 6 };

/* DLPack names a type by a code and its width in bits. */
static const struct {
    ingot_dtype dtype;
    uint8_t code;
} types[] = {
    {INGOT_DTYPE_I1, CODE_INT},      {INGOT_DTYPE_I2, CODE_INT},       {INGOT_DTYPE_I4, CODE_INT},
    {INGOT_DTYPE_I8, CODE_INT},      {INGOT_DTYPE_I16, CODE_INT},      {INGOT_DTYPE_I32, CODE_INT},
    {INGOT_DTYPE_I64, CODE_INT},     {INGOT_DTYPE_U1, CODE_UINT},      {INGOT_DTYPE_U2, CODE_UINT},
    {INGOT_DTYPE_U4, CODE_UINT},     {INGOT_DTYPE_U8, CODE_UINT},      {INGOT_DTYPE_U16, CODE_UINT},
    {INGOT_DTYPE_U32, CODE_UINT},    {INGOT_DTYPE_U64, CODE_UINT},     {INGOT_DTYPE_F16, CODE_FLOAT},
    {INGOT_DTYPE_F32, CODE_FLOAT},   {INGOT_DTYPE_F64, CODE_FLOAT},    {INGOT_DTYPE_BF16, CODE_BFLOAT},
    {INGOT_DTYPE_C64, CODE_COMPLEX}, {INGOT_DTYPE_C128, CODE_COMPLEX}, {INGOT_DTYPE_BOOL, CODE_BOOL},
    {INGOT_DTYPE_F8_E4M3, 10},       {INGOT_DTYPE_F8_E4M3_FNUZ, 11},   {INGOT_DTYPE_F8_E5M2, 12},
    {INGOT_DTYPE_F8_E5M2_FNUZ, 13},  {INGOT_DTYPE_F8_E8M0, 14},        {INGOT_DTYPE_F6_E2M3, 15},
    {INGOT_DTYPE_F6_E3M2, 16},       {INGOT_DTYPE_F4_E2M1, 17},
};

static ingot_status code_of(ingot_dtype dtype, uint8_t *out, ingot_error *err) {
    for (size_t i = 0; i < INGOT_COUNT_OF(types); i++) {
        *out = types[i].code;
        if (types[i].dtype == dtype) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "DLPack has no type for %s; convert the tensor first",
                      ingot_dtype_name(dtype));
}

static ingot_status dtype_of(const ingot_dl_managed_tensor *managed, ingot_dtype *out, ingot_error *err) {
    const ingot_dl_tensor *dl = &managed->tensor;
    const bool lanes_fill_a_byte = dl->type_bits * dl->type_lanes == 8;
    if (dl->type_bits < 8 && !lanes_fill_a_byte && (managed->flags & INGOT_DL_SUBBYTE_PADDED)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "%u-bit elements must be packed, not padded to bytes",
                          dl->type_bits);
    }
    for (size_t i = 0; i < INGOT_COUNT_OF(types) && (dl->type_lanes == 1 || lanes_fill_a_byte); i++) {
        *out = types[i].dtype;
        if (types[i].code == dl->type_code && ingot_dtype_bit_width(*out) == dl->type_bits) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "no dtype is DLPack's code %u with %u bits and %u lanes",
                      dl->type_code, dl->type_bits, dl->type_lanes);
}

typedef struct {
    ingot_dl_managed_tensor managed; /* Its context is the pinned tensor. */
    int64_t shape_and_strides[];
} exported;

static void delete_exported(ingot_dl_managed_tensor *self) {
    ingot_tensor_release(self->context);
    free(self);
}

/* Owns `pinned` if it succeeds. */
static ingot_status lend(ingot_tensor *pinned, uint8_t code, uint64_t flags, ingot_dl_managed_tensor **out,
                         ingot_error *err) {
    const ingot_device device = ingot_tensor_device(pinned);
    const size_t rank = pinned->rank;
    exported *loan = malloc(sizeof *loan + 2 * rank * sizeof(int64_t));
    if (!loan) return ingot_fail_memory(err);
    const ingot_dl_tensor dl = {.data = ingot_pinned_address(pinned),
                                .device_type =
                                    device.backend == INGOT_BACKEND_CUDA ? INGOT_DL_DEVICE_CUDA : INGOT_DL_DEVICE_CPU,
                                .device_index = (int32_t)device.index,
                                .rank = (int32_t)rank,
                                .type_code = code,
                                .type_bits = (uint8_t)ingot_dtype_bit_width(pinned->dtype),
                                .type_lanes = 1,
                                .shape = loan->shape_and_strides,
                                .strides = loan->shape_and_strides + rank};
    for (size_t k = 0; k < rank; k++) {
        dl.shape[k] = (int64_t)pinned->shape[k];
        dl.strides[k] = ingot_tensor_strides(pinned)[k];
    }
    loan->managed = (ingot_dl_managed_tensor){MAJOR, MINOR, pinned, delete_exported, flags, dl};
    *out = &loan->managed;
    return INGOT_OK;
}

ingot_status ingot_tensor_to_dlpack(const ingot_tensor *tensor, ingot_dl_managed_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(tensor && out, err);
    *out = NULL;
    uint8_t code;
    INGOT_TRY(code_of(tensor->dtype, &code, err));
    ingot_tensor *pinned;
    bool copied;
    INGOT_TRY(ingot_tensor_pin(tensor, &pinned, &copied, err));
    const uint64_t flags = INGOT_DL_READ_ONLY | (copied ? INGOT_DL_COPIED : 0);
    const ingot_status status = lend(pinned, code, flags, out, err);
    if (status != INGOT_OK) ingot_tensor_release(pinned);
    return status;
}

static ingot_status check_importable(const ingot_dl_managed_tensor *managed, ingot_error *err) {
    if (managed->major != MAJOR) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "DLPack %" PRIu32 ".%" PRIu32 " is not supported, only %d.x",
                          managed->major, managed->minor, MAJOR);
    }
    const ingot_dl_tensor *dl = &managed->tensor;
    if (dl->device_type != INGOT_DL_DEVICE_CPU && dl->device_type != INGOT_DL_DEVICE_CUDA_HOST) {
        return ingot_fail(err, INGOT_ERR_WRONG_BACKEND,
                          "DLPack device type %" PRId32 " is not host memory; copy the tensor to the CPU first",
                          dl->device_type);
    }
    if (dl->rank < 0) return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "rank %" PRId32 " is negative", dl->rank);
    return INGOT_OK;
}

/* Makes the frame, and finds the memory that it reaches: `*lead` bytes lie before the first value, of `*size` in all.
 * An item of several lanes is a byte, and the frame is then one of bytes. */
static ingot_status read_frame(const ingot_dl_managed_tensor *managed, ingot_dtype dtype, ingot_frame *frame,
                               uint64_t *lead, uint64_t *size, ingot_error *err) {
    const ingot_dl_tensor *dl = &managed->tensor;
    if (dl->type_lanes > 1) dtype = INGOT_DTYPE_U8;
    /* A negative extent reads as one that overflows. */
    INGOT_TRY(ingot_frame_dense(frame, dtype, (const uint64_t *)dl->shape, (size_t)dl->rank, err));
    *lead = *size = 0;
    if (ingot_shape_product(frame->shape, frame->rank) == 0) return INGOT_OK;
    INGOT_REQUIRE(dl->data, err);
    for (size_t k = 0; k < frame->rank && dl->strides; k++) {
        if (frame->shape[k] > 1) frame->strides[k] = dl->strides[k];
    }
    const int64_t farthest = INT64_MAX / 256; /* Leaves room to count bits. */
    int64_t lowest, highest;
    if (!ingot_strides_reach(frame->shape, frame->strides, frame->rank, 0, &lowest, &highest) || lowest < -farthest ||
        highest > farthest) {
        return ingot_fail(err, INGOT_ERR_OVERFLOW, "the strides reach further than any memory");
    }
    frame->start = (int64_t)ingot_round_up((uint64_t)-lowest, ingot_dtype_block_elements(dtype));
    *lead = ingot_dtype_bytes_of(dtype, (uint64_t)frame->start);
    *size = ingot_dtype_bytes_of(dtype, (uint64_t)(frame->start + highest + 1));
    return INGOT_OK;
}

/* Views a frame of bytes as the `lanes` elements of `dtype` that each holds, which lengthen the last axis. */
static ingot_status view_lanes(ingot_frame *frame, ingot_dtype dtype, uint16_t lanes, ingot_tensor **out,
                               ingot_error *err) {
    const size_t rank = frame->rank;
    INGOT_TRY(ingot_rank_check(rank + 1, err));
    frame->dtype = dtype;
    frame->start *= lanes;
    for (size_t k = 0; k < rank; k++) frame->strides[k] = (int64_t)((uint64_t)frame->strides[k] * lanes);
    frame->shape[rank] = lanes;
    frame->strides[frame->rank++] = 1;
    INGOT_TRY(ingot_strided_new(frame, out, err));
    if (rank == 0) return INGOT_OK;
    frame->shape[rank - 1] *= lanes;
    ingot_tensor *joined;
    return ingot_tensor_replace(out, &joined, ingot_tensor_reshape(*out, frame->shape, rank, &joined, err));
}

static void return_to_producer(void *context) {
    ingot_dl_managed_tensor *managed = context;
    if (managed->deleter) managed->deleter(managed);
}

ingot_status ingot_tensor_from_dlpack(ingot_dl_managed_tensor *managed, ingot_tensor **out, ingot_error *err) {
    INGOT_REQUIRE(managed && out, err);
    *out = NULL;
    INGOT_TRY(check_importable(managed, err));
    ingot_frame frame;
    uint64_t lead, size;
    ingot_dtype dtype;
    INGOT_TRY(dtype_of(managed, &dtype, err));
    INGOT_TRY(read_frame(managed, dtype, &frame, &lead, &size, err));
    uint8_t *data = size > 0 ? (uint8_t *)managed->tensor.data + managed->tensor.byte_offset - lead : NULL;
    ingot_buffer *buffer;
    INGOT_TRY(managed->flags & INGOT_DL_READ_ONLY ? ingot_buffer_wrap(data, size, NULL, managed, &buffer, err)
                                                  : ingot_buffer_wrap_mutable(data, size, NULL, managed, &buffer, err));
    INGOT_TRY(ingot_storage_adopt(buffer, dtype, &frame.storage, err));
    const uint16_t lanes = managed->tensor.type_lanes;
    const ingot_status status =
        lanes > 1 ? view_lanes(&frame, dtype, lanes, out, err) : ingot_strided_new(&frame, out, err);
    if (status == INGOT_OK) frame.storage->buffer->source.release = return_to_producer; /* Only now is it ours. */
    ingot_storage_release(frame.storage);
    return status;
}
