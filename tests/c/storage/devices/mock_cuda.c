/* A CUDA driver with two devices in host memory, which runs the kernels' source as C. It aborts on misuse: no current
 * context, another device's memory, a range past an allocation's end, or memory still held at exit.
 * It shows that the host code and the kernels' indexing are right, and nothing of what nvcc or a GPU does. */
#include "mock_cuda.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    _Alignas(16) float x;
    float y, z, w;
} float4;

static float4 make_float4(float x, float y, float z, float w) { return (float4){x, y, z, w}; }

static _Thread_local struct { unsigned x; } blockIdx, threadIdx;

#include "storage/backend/cuda/decode.cu"

enum { DEVICES = 2, MOST_ALLOCATIONS = 256, DEEPEST_STACK = 4, OFFSET_BITS = 32, ALIGNMENT = 256, GARBAGE = 0xA5 };

struct CUctx_st {
    int device;
};

struct CUmod_st {
    int device;
};

struct CUfunc_st {
    const char *name;
    void (*run)(const uint8_t *, float *, uint64_t);
    size_t block_bytes, block_values;
};

/* An address is a place in this table, from 1, and an offset. So the host cannot follow one. */
static struct {
    atomic_bool taken;
    int device;
    uint8_t *bytes;
    size_t size;
} allocations[MOST_ALLOCATIONS];

static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local size_t depth;
static int calls_before_failure = -1;

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "mock CUDA: not %s\n", #condition), abort()))

void mock_cuda_fail_after(int calls) { calls_before_failure = calls; }
size_t mock_cuda_pushed_contexts(void) { return depth; }

size_t mock_cuda_live_allocations(void) {
    size_t count = 0;
    for (size_t i = 0; i < MOST_ALLOCATIONS; i++) count += allocations[i].taken;
    return count;
}

__attribute__((destructor)) static void check_for_leaks(void) { EXPECT(mock_cuda_live_allocations() == 0); }

static bool fails(void) { return calls_before_failure >= 0 && calls_before_failure-- == 0; }
static CUresult outcome(void) { return fails() ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS; }

static int current_device(void) {
    EXPECT(depth > 0);
    return stack[depth - 1]->device;
}

static void *bytes_at(CUdeviceptr address, size_t length) {
    const size_t place = (address >> OFFSET_BITS) - 1, offset = (uint32_t)address;
    EXPECT(place < MOST_ALLOCATIONS && allocations[place].taken && allocations[place].device == current_device());
    EXPECT(offset + length <= allocations[place].size);
    return allocations[place].bytes + offset;
}

/* The parameters are not named as in cuda.h. NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

CUresult cuInit(unsigned flags) {
    EXPECT(flags == 0);
    const char *result = getenv("MOCK_CUDA_INIT_RESULT");
    return result ? (CUresult)strtol(result, NULL, 10) : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **out) {
    *out = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "mock failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *out) {
    *out = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *out, int ordinal) {
    EXPECT(ordinal >= 0 && ordinal < DEVICES);
    *out = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "Mock GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) {
    static struct CUctx_st contexts[DEVICES] = {{0}, {1}};
    *out = &contexts[device];
    return outcome();
}

CUresult cuCtxPushCurrent(CUcontext context) {
    EXPECT(context && depth < DEEPEST_STACK);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *out) {
    EXPECT(depth > 0);
    *out = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    EXPECT(!stream && depth > 0);
    return outcome();
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size) {
    EXPECT(size > 0);
    if (size >> OFFSET_BITS || fails()) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t place = 0;
    for (; atomic_exchange(&allocations[place].taken, true); place++) EXPECT(place + 1 < MOST_ALLOCATIONS);
    void *bytes;
    EXPECT(posix_memalign(&bytes, ALIGNMENT, size) == 0);
    allocations[place].device = current_device();
    allocations[place].bytes = memset(bytes, GARBAGE, size);
    allocations[place].size = size;
    *out = (CUdeviceptr)(place + 1) << OFFSET_BITS;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    EXPECT((uint32_t)address == 0);
    free(bytes_at(address, 0));
    allocations[(address >> OFFSET_BITS) - 1].taken = false;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t length) {
    memset(bytes_at(to, length), byte, length);
    return outcome();
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t length) {
    memcpy(bytes_at(to, length), from, length);
    return outcome();
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t length) {
    memcpy(to, bytes_at(from, length), length);
    return outcome();
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t length) {
    memcpy(bytes_at(to, length), bytes_at(from, length), length);
    return outcome();
}

CUresult cuModuleLoadData(CUmodule *out, const void *image) {
    static struct CUmod_st modules[DEVICES] = {{0}, {1}};
    const uint32_t fatbin_magic = 0xBA55ED50;
    EXPECT(u32_at(image) == fatbin_magic);
    *out = &modules[current_device()];
    return outcome();
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name) {
#define KERNEL_ROW(NAME, formula) {"ingot_decode_" #NAME, ingot_decode_##NAME, BYTES_OF_##NAME, VALUES_OF_##NAME},
    static struct CUfunc_st kernels[] = {INGOT_CUDA_DECODERS(KERNEL_ROW){0}};
    EXPECT(module->device == current_device());
    for (*out = kernels; (*out)->name; ++*out) {
        if (strcmp((*out)->name, name) == 0) return outcome();
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
    EXPECT(grid_x > 0 && grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1);
    EXPECT(shared_bytes == 0 && !stream && !extra);
    const uint64_t count = *(uint64_t *)arguments[2];
    const uint8_t *blocks = bytes_at(*(CUdeviceptr *)arguments[0], count / kernel->block_values * kernel->block_bytes);
    float *values = bytes_at(*(CUdeviceptr *)arguments[1], count * sizeof(float));
    for (blockIdx.x = 0; blockIdx.x < grid_x; blockIdx.x++) {
        for (threadIdx.x = 0; threadIdx.x < block_x; threadIdx.x++) kernel->run(blocks, values, count);
    }
    return outcome();
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
