/* The decoding kernels, made of the CPU's scalar formulas. The build turns off fused multiply-adds and flushing to
 * zero, so the results are the CPU's. This is also valid C, which the tests' mock driver runs on the host. */
#include "codec/scalar/fp4.h"
#include "codec/scalar/iq1.h"
#include "codec/scalar/iq2.h"
#include "codec/scalar/iq3.h"
#include "codec/scalar/iq4.h"
#include "codec/scalar/q1_0.h"
#include "codec/scalar/q2_k.h"
#include "codec/scalar/q3_k.h"
#include "codec/scalar/q4_k_q5_k.h"
#include "codec/scalar/q4_q5.h"
#include "codec/scalar/q6_k.h"
#include "codec/scalar/q8.h"
#include "codec/scalar/ternary.h"
#include "dtype/table.h"
#include "storage/backend/cuda/kernels.h"

#if defined(__CUDACC__)
#define KERNEL extern "C" __global__ __launch_bounds__(INGOT_CUDA_BLOCK_THREADS)
#else
#define KERNEL static
#endif

#define BLOCK_SIZES(NAME, bytes, values, ...) BYTES_OF_##NAME = (bytes), VALUES_OF_##NAME = (values),
enum { INGOT_DTYPE_TABLE(BLOCK_SIZES) };

INGOT_SCALAR float f16_value_at(const uint8_t *block, size_t i) { return f16_at(block + 2 * i); }
INGOT_SCALAR float bf16_value_at(const uint8_t *block, size_t i) {
    return f32_with_bits((uint32_t)u16_at(block + 2 * i) << 16);
}

/* As on the CPU, a float keeps its NaN, and a block format gives one fixed NaN. */
INGOT_SCALAR float settled(float value, size_t block_values) {
    return block_values > 1 && value != value ? f32_with_bits(F32_NAN_BITS) : value;
}

/* A thread stores four neighbours at once, so a warp writes 512 consecutive bytes. The four share their scales, which
 * the compiler then works out once. Only F16 and BF16 can end with fewer. */
#define DECODER(NAME, name)                                                                                           \
    KERNEL void ingot_decode_##NAME(const uint8_t *__restrict__ blocks, float *__restrict__ values, uint64_t count) { \
        const size_t length = VALUES_OF_##NAME;                                                                       \
        const uint64_t first =                                                                                        \
            ((uint64_t)blockIdx.x * INGOT_CUDA_BLOCK_THREADS + threadIdx.x) * INGOT_CUDA_THREAD_VALUES;               \
        if (first >= count) return;                                                                                   \
        const uint8_t *block = blocks + first / length * BYTES_OF_##NAME;                                             \
        const size_t i = first % length;                                                                              \
        if (length == 1 && count - first < INGOT_CUDA_THREAD_VALUES) {                                                \
            for (size_t k = 0; k < count - first; k++) values[first + k] = name##_value_at(block, k);                 \
            return;                                                                                                   \
        }                                                                                                             \
        *(float4 *)(values + first) = make_float4(                                                                    \
            settled(name##_value_at(block, i), length), settled(name##_value_at(block, i | 1), length),               \
            settled(name##_value_at(block, i | 2), length), settled(name##_value_at(block, i | 3), length));          \
    }

INGOT_CUDA_DECODERS(DECODER)
