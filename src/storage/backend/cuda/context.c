#include "storage/backend/cuda/context.h"

#include <inttypes.h>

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
static ingot_os_mutex lock = INGOT_OS_MUTEX_INIT;

static void find_devices(void) {
#define SYMBOL(function) INGOT_OS_SYMBOL(ingot_cu, function)
    static const ingot_os_symbol symbols[] = {INGOT_CUDA_FUNCTIONS(SYMBOL)};
    opener = ingot_driver_open("libcuda.so.1", symbols, INGOT_COUNT_OF(symbols));
    int count;
    if (!opener || ingot_cu.cuInit(0) != CUDA_SUCCESS || ingot_cu.cuDeviceGetCount(&count) != CUDA_SUCCESS) return;
    for (int i = 0; i < count && i < MOST_DEVICES; i++, device_count++) {
        cuda_device *device = &devices[i];
        if (ingot_cu.cuDeviceGet(&device->handle, i) != CUDA_SUCCESS) return;
        if (ingot_cu.cuDeviceGetName(device->description, DESCRIPTION_BYTES - 1, device->handle) != CUDA_SUCCESS)
            return;
    }
}

uint32_t ingot_cuda_device_count(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, find_devices);
    return device_count;
}

const char *ingot_cuda_describe(uint32_t index) { return devices[index].description; }

ingot_status ingot_cuda_check(uint32_t index, CUresult result, const char *action, ingot_error *err) {
    if (result == CUDA_SUCCESS) return INGOT_OK;
    const char *cause;
    if (ingot_cu.cuGetErrorString(result, &cause) != CUDA_SUCCESS) cause = "unknown error";
    return ingot_fail(err, result == CUDA_ERROR_OUT_OF_MEMORY ? INGOT_ERR_NO_DEVICE_MEMORY : INGOT_ERR_DEVICE,
                      "cuda:%" PRIu32 " cannot %s: %s (CUresult %d)", index, action, cause, (int)result);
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
    return ingot_cuda_check(index, result, "load its decoders", err);
}
