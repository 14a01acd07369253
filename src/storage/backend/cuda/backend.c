/* The CUDA backend. Work goes to the default stream, and has ended when a call returns. */
#include "storage/backend/backend.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "storage/backend/cuda/context.h"
#include "storage/backend/cuda/kernels.h"

typedef struct {
    uint32_t index;
    CUdeviceptr address;
} allocation;

static const char *kernel_of(ingot_dtype dtype) {
#define KERNEL_CASE(NAME, name) \
    case INGOT_DTYPE_##NAME: return "ingot_decode_" #NAME;
    switch (dtype) {
        INGOT_CUDA_DECODERS(KERNEL_CASE)
    default: return NULL;
    }
}

static bool decodes(ingot_dtype dtype) { return kernel_of(dtype) != NULL; }

static uint64_t device_address(void *memory) { return ((const allocation *)memory)->address; }

static void release(void *memory) {
    const allocation *held = memory;
    if (ingot_cuda_enter(held->index, NULL) == INGOT_OK) {
        (void)ingot_cu.cuMemFree(held->address);
        ingot_cuda_leave();
    }
    free(memory);
}

/* Waits for the work that `started` reports on. Even the plain copies may return before theirs is done. */
static ingot_status await(uint32_t index, CUresult started, const char *action, ingot_error *err) {
    const CUresult result = started == CUDA_SUCCESS ? ingot_cu.cuStreamSynchronize(NULL) : started;
    return ingot_cuda_check(index, result, action, err);
}

/* Enters the device and allocates, so that the caller can fill the memory and then call hand_over(). */
static ingot_status start_allocation(uint32_t index, uint64_t size, allocation *out, ingot_error *err) {
    const ingot_device device = {INGOT_BACKEND_CUDA, index};
    if (size > PTRDIFF_MAX) return ingot_driver_fail_memory(device, size, err);
    INGOT_TRY(ingot_cuda_enter(index, err));
    out->index = index;
    const CUresult result = ingot_cu.cuMemAlloc(&out->address, ingot_max(size, 1)); /* It refuses 0. */
    if (result == CUDA_SUCCESS) return INGOT_OK;
    ingot_cuda_leave();
    return result == CUDA_ERROR_OUT_OF_MEMORY ? ingot_driver_fail_memory(device, size, err)
                                              : ingot_cuda_check(index, result, "allocate a buffer", err);
}

static ingot_status hand_over(allocation made, ingot_status filled, void **out, ingot_error *err) {
    allocation *record = filled == INGOT_OK ? malloc(sizeof *record) : NULL;
    if (!record) (void)ingot_cu.cuMemFree(made.address);
    ingot_cuda_leave();
    INGOT_TRY(filled);
    if (!record) return ingot_fail_memory(err);
    *record = made;
    *out = record;
    return INGOT_OK;
}

static ingot_status allocate(uint32_t index, uint64_t size, void **memory, ingot_error *err) {
    allocation made = {0};
    INGOT_TRY(start_allocation(index, size, &made, err));
    const CUresult started = ingot_cu.cuMemsetD8(made.address, 0, ingot_max(size, 1));
    return hand_over(made, await(index, started, "clear a buffer", err), memory, err);
}

static ingot_status upload(void *memory, uint64_t offset, const void *src, size_t length, ingot_error *err) {
    const allocation *to = memory;
    INGOT_TRY(ingot_cuda_enter(to->index, err));
    const CUresult started = ingot_cu.cuMemcpyHtoD(to->address + offset, src, length);
    const ingot_status status = await(to->index, started, "upload", err);
    ingot_cuda_leave();
    return status;
}

static ingot_status download(void *memory, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    const allocation *from = memory;
    INGOT_TRY(ingot_cuda_enter(from->index, err));
    const CUresult result = ingot_cu.cuMemcpyDtoH(dst, from->address + offset, length);
    ingot_cuda_leave();
    return ingot_cuda_check(from->index, result, "download", err);
}

static ingot_status copy_range(void *memory, uint64_t offset, uint64_t length, void **out, ingot_error *err) {
    const allocation *from = memory;
    allocation to = {0};
    INGOT_TRY(start_allocation(from->index, length, &to, err));
    const CUresult started = ingot_cu.cuMemcpyDtoD(to.address, from->address + offset, length);
    return hand_over(to, await(to.index, started, "copy", err), out, err);
}

/* One grid covers 8 TiB of values, which is more than could have been allocated. */
static ingot_status launch(CUdeviceptr blocks, ingot_dtype dtype, uint64_t count, allocation to, ingot_error *err) {
    CUfunction kernel;
    INGOT_TRY(ingot_cuda_find_kernel(to.index, kernel_of(dtype), &kernel, err));
    const unsigned grid = (unsigned)ingot_ceil_div(count, INGOT_CUDA_BLOCK_THREADS * INGOT_CUDA_THREAD_VALUES);
    void *arguments[] = {&blocks, &to.address, &count};
    const CUresult started =
        ingot_cu.cuLaunchKernel(kernel, grid, 1, 1, INGOT_CUDA_BLOCK_THREADS, 1, 1, 0, NULL, arguments, NULL);
    return await(to.index, started, "decode", err);
}

static ingot_status decode(void *memory, uint64_t offset, ingot_dtype dtype, uint64_t count, void **out,
                           ingot_error *err) {
    const allocation *from = memory;
    allocation to = {0};
    INGOT_TRY(start_allocation(from->index, count * sizeof(float), &to, err));
    return hand_over(to, launch(from->address + offset, dtype, count, to, err), out, err);
}

const ingot_backend_ops ingot_backend_cuda = {
    .device_count = ingot_cuda_device_count,
    .failure = ingot_cuda_failure,
    .describe = ingot_cuda_describe,
    .allocate = allocate,
    .upload = upload,
    .download = download,
    .copy_range = copy_range,
    .release = release,
    .device_address = device_address,
    .decodes = decodes,
    .decode = decode,
};
