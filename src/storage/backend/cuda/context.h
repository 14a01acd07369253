/* The CUDA driver, and a device's primary context. That is the one that the CUDA runtime uses too, so addresses are
 * good in PyTorch and its like. */
#ifndef INGOT_STORAGE_CUDA_CONTEXT_H
#define INGOT_STORAGE_CUDA_CONTEXT_H

#include <cuda.h>

#include "storage/backend/driver.h"

/* clang-format off */
#define INGOT_CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuStreamSynchronize) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemsetD8) X(cuMemcpyHtoD) X(cuMemcpyDtoH) X(cuMemcpyDtoD) \
    X(cuModuleLoadData) X(cuModuleGetFunction) X(cuLaunchKernel)
/* clang-format on */

typedef struct {
    INGOT_CUDA_FUNCTIONS(INGOT_OS_MEMBER)
} ingot_cuda_functions;

/* The first call opens the driver. The rest of this header is for use after a call has returned more than 0. */
uint32_t ingot_cuda_device_count(void);
const char *ingot_cuda_failure(void); /* For use at any time. */

extern ingot_cuda_functions ingot_cu;

const char *ingot_cuda_describe(uint32_t index);

/* Makes the device's context current on this thread, until ingot_cuda_leave() puts the caller's own back. */
ingot_status ingot_cuda_enter(uint32_t index, ingot_error *err);
void ingot_cuda_leave(void);

/* The status for a driver's result. `action` completes "cannot ...". */
ingot_status ingot_cuda_check(uint32_t index, CUresult result, const char *action, ingot_error *err);

/* A kernel of decode.cu. The device has been entered. */
ingot_status ingot_cuda_find_kernel(uint32_t index, const char *name, CUfunction *out, ingot_error *err);

#endif
