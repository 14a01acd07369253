#include "storage/backend/cuda/context.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/error.h"
#include "os/thread.h"

extern const unsigned char ingot_cuda_kernels[]; /* decode.cu as a fatbin, which the build embeds. */

enum { MOST_DEVICES = 64, DESCRIPTION_BYTES = 128 };

/* The context and the module are made when first needed, under `lock`, and kept until the process ends. */
typedef struct {
    CUdevice handle;
    char description[DESCRIPTION_BYTES];
    CUcontext context;
    CUmodule module;
} cuda_device;

ingot_cuda_functions ingot_cu;

static uint64_t opener;
static cuda_device devices[MOST_DEVICES];
static uint32_t device_count;
static char failure[256];
static ingot_os_mutex lock = INGOT_OS_MUTEX_INIT;

static const char *cause_of(CUresult result) {
    const char *cause;
    return ingot_cu.cuGetErrorString(result, &cause) == CUDA_SUCCESS ? cause : "unknown error";
}

static CUresult list_devices(void) {
    int count = 0;
    CUresult result = ingot_cu.cuInit(0);
    if (result == CUDA_SUCCESS) result = ingot_cu.cuDeviceGetCount(&count);
    for (int i = 0; result == CUDA_SUCCESS && i < count && i < MOST_DEVICES; i++) {
        cuda_device *device = &devices[i];
        result = ingot_cu.cuDeviceGet(&device->handle, i);
        if (result == CUDA_SUCCESS)
            result = ingot_cu.cuDeviceGetName(device->description, DESCRIPTION_BYTES - 1, device->handle);
        device_count += result == CUDA_SUCCESS;
    }
    return result;
}

static void find_devices(void) {
#define SYMBOL(function) INGOT_OS_SYMBOL(ingot_cu, function)
    static const ingot_os_symbol symbols[] = {INGOT_CUDA_FUNCTIONS(SYMBOL)};
    opener = ingot_driver_open(INGOT_OS_CUDA_LIBRARY, symbols, INGOT_COUNT_OF(symbols));
    const CUresult result = opener ? list_devices() : CUDA_ERROR_NO_DEVICE;
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NO_DEVICE) return;
    snprintf(failure, sizeof failure, "the CUDA driver failed: %s (CUresult %d)", cause_of(result), (int)result);
}

uint32_t ingot_cuda_device_count(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, find_devices);
    return device_count;
}

const char *ingot_cuda_failure(void) {
    ingot_cuda_device_count();
    return *failure ? failure : NULL;
}

const char *ingot_cuda_describe(uint32_t index) { return devices[index].description; }

ingot_status ingot_cuda_check(uint32_t index, CUresult result, const char *action, ingot_error *err) {
    if (result == CUDA_SUCCESS) return INGOT_OK;
    return ingot_fail(err, result == CUDA_ERROR_OUT_OF_MEMORY ? INGOT_ERR_NO_DEVICE_MEMORY : INGOT_ERR_DEVICE,
                      "cuda:%" PRIu32 " cannot %s: %s (CUresult %d)", index, action, cause_of(result), (int)result);
}

ingot_status ingot_cuda_enter(uint32_t index, ingot_error *err) {
    INGOT_TRY(ingot_driver_check_process(opener, (ingot_device){INGOT_BACKEND_CUDA, index}, err));
    cuda_device *device = &devices[index];
    ingot_os_lock(&lock);
    CUcontext context = device->context;
    const CUresult result = context ? CUDA_SUCCESS : ingot_cu.cuDevicePrimaryCtxRetain(&context, device->handle);
    if (result == CUDA_SUCCESS) device->context = context;
    ingot_os_unlock(&lock);
    return ingot_cuda_check(index, result == CUDA_SUCCESS ? ingot_cu.cuCtxPushCurrent(context) : result, "start", err);
}

void ingot_cuda_leave(void) {
    CUcontext ours;
    (void)ingot_cu.cuCtxPopCurrent(&ours);
}

ingot_status ingot_cuda_find_kernel(uint32_t index, const char *name, CUfunction *out, ingot_error *err) {
    ingot_os_lock(&lock);
    CUmodule module = devices[index].module;
    CUresult result = module ? CUDA_SUCCESS : ingot_cu.cuModuleLoadData(&module, ingot_cuda_kernels);
    if (result == CUDA_SUCCESS) devices[index].module = module;
    ingot_os_unlock(&lock);
    if (result == CUDA_SUCCESS) result = ingot_cu.cuModuleGetFunction(out, module, name);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
        result == CUDA_ERROR_INVALID_IMAGE) {
        return ingot_fail(err, INGOT_ERR_DEVICE,
                          "cuda:%" PRIu32
                          " cannot load decoders that CUDA %d.%d built: %s; update the driver, or build "
                          "ingot with an nvcc that suits it and this GPU",
                          index, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10, cause_of(result));
    }
    return ingot_cuda_check(index, result, "load its decoders", err);
}
