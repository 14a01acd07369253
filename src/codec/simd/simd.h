/* The vector language of the kernels: compiler vector extensions, plus the operations declared here, which one header
 * per instruction set defines. Each gives the same lanes on every set; portable.h is the reference. */
#ifndef INGOT_CODEC_SIMD_H
#define INGOT_CODEC_SIMD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "codec/half.h"

#if defined(INGOT_SIMD_AVX512)
#define VECTOR_BYTES 64
#elif defined(INGOT_SIMD_AVX2)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

enum { LANES = VECTOR_BYTES / 4 }; /* Of 32 bits. */

#define INLINE static inline __attribute__((always_inline))

/* For loops of a fixed, small count, whose vectors should stay in registers. */
#if defined(INGOT_COMPACT_KERNELS) /* For builds whose speed matters less than their compile time. */
#define UNROLLED
#elif defined(__clang__)
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 64")
#endif

typedef float vf32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vi16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t vi8 __attribute__((vector_size(VECTOR_BYTES)));

/* Fixed widths, for the bit fields of a block. */
typedef uint8_t u8x16 __attribute__((vector_size(16)));
typedef int8_t i8x16 __attribute__((vector_size(16)));
typedef uint16_t u16x8 __attribute__((vector_size(16)));
typedef uint32_t u32x4 __attribute__((vector_size(16)));
typedef uint64_t u64x2 __attribute__((vector_size(16)));
typedef float f32x4 __attribute__((vector_size(16)));

INLINE vf32 f32_fma(vf32 a, vf32 b, vf32 c); /* a * b + c, rounded once. */
INLINE vf32 f32_min(vf32 a, vf32 b);         /* a < b ? a : b, so a NaN in `a` gives `b`. */
INLINE vf32 f32_max(vf32 a, vf32 b);         /* a > b ? a : b, likewise. */
INLINE vf32 f32_sqrt(vf32 a);
INLINE vf32 f32_round(vf32 a);                              /* Ties to even. */
INLINE vf32 f32_select(vi32 mask, vf32 yes, vf32 no);       /* `mask` comes from a comparison. */
INLINE vi32 i32_lookup(const int32_t table[4], vi32 index); /* By the two low bits of `index`. */
INLINE vi32 f32_to_nearest_i32(vf32 a);                     /* Ties to even. INT32_MIN if out of range or NaN. */
INLINE vi32 f32_to_truncated_i32(vf32 a);                   /* Likewise. */
INLINE vi32 i32_min(vi32 a, vi32 b);
INLINE vi32 i32_max(vi32 a, vi32 b);
INLINE vi32 u32_max(vi32 a, vi32 b); /* Compares the bits as unsigned. */
INLINE vi16 i16_min(vi16 a, vi16 b);
INLINE vi16 i16_max(vi16 a, vi16 b);
INLINE vi16 i16_abs(vi16 a);
INLINE vi16 i16_mul_high(vi16 a, vi16 b);      /* a * b / 2^16, rounded down. */
INLINE vi16 i16_mul_round(vi16 a, vi16 b);     /* a * b / 2^15, to nearest, halves up. */
INLINE vi32 i16_dot(vi32 sum, vi16 a, vi16 b); /* Adds both products of each 32-bit lane to `sum`. */
INLINE vi16 i16_pair(vi32 low, vi32 high);     /* The low half of each, side by side in their lane. */
INLINE vi8 i8_min(vi8 a, vi8 b);
INLINE vi8 i8_max(vi8 a, vi8 b);
INLINE vi8 i8_narrow(const vi32 four[4]);        /* In order, saturating. */
INLINE vi8 u8_narrow(const vi32 four[4]);        /* In order. Lanes must be from 0 to 255. */
INLINE vi32 i8_widen(u8x16 bytes, size_t first); /* LANES signed bytes, from a constant multiple of LANES. */
INLINE void i8_split(vi8 bytes, u8x16 parts[VECTOR_BYTES / 16]); /* Unlike a store, this stays in registers. */
INLINE vu16 u16_narrow(vu32 first, vu32 second);                 /* In order. Lanes must fit 16 bits. */
INLINE unsigned lanes_set(vi32 mask);                            /* Bit k is the sign of lane k. */
INLINE bool any_byte_set(vi8 bytes);                             /* Whether any is negative. */
INLINE unsigned bytes_set(u8x16 bytes);                          /* Bit k is the top bit of byte k. */

/* Memory, at any alignment. Each of these reads or writes LANES elements. */
INLINE vi32 load_i8_widened(const void *from);
INLINE vi32 load_u8_widened(const void *from);
INLINE vu32 load_u16_widened(const void *from);
INLINE vf32 load_f16_widened(const void *from);
INLINE void store_f16_narrowed(void *to, vf32 values);

/* Bypasses the cache. A stream_fence() must follow the last store. It stores in pieces, which memory does not notice,
 * so that `to` need only be aligned as malloc() aligns. */
enum { STREAM_ALIGNMENT = 16 };
INLINE void stream_f32(float *to, vf32 values);
INLINE void stream_fence(void);

/* One F16 field. */
INLINE float load_f16(const void *from);

/* Transposes: lane k of out[i] is from[k * stride + i]. */
INLINE void load_four_columns(const float *from, size_t stride, vf32 out[4]);

/* Lane k of the result combines all the lanes of vectors[k], in no particular order. */
INLINE vi32 fold_each(const vi32 vectors[LANES], vi32 (*combine)(vi32, vi32));

/* What vector extensions do well on every instruction set. */

#define INGOT_DEFINE_VECTOR_MEMORY(name, type)  \
    INLINE type load_##name(const void *from) { \
        type vector;                            \
        memcpy(&vector, from, sizeof vector);   \
        return vector;                          \
    }                                           \
    INLINE void store_##name(void *to, type vector) { memcpy(to, &vector, sizeof vector); }

INGOT_DEFINE_VECTOR_MEMORY(f32, vf32)
INGOT_DEFINE_VECTOR_MEMORY(i32, vi32)
INGOT_DEFINE_VECTOR_MEMORY(u16, vu16)
INGOT_DEFINE_VECTOR_MEMORY(u8x16, u8x16)

INLINE vi32 i32_all(int32_t value) { return (vi32){0} + value; }
INLINE vf32 f32_all(float value) { return value - (vf32){0}; } /* Adding to zero would lose the sign of -0. */
INLINE vi16 i16_all(int16_t value) { return (vi16){0} + value; }
INLINE vi8 i8_all(int8_t value) { return (vi8){0} + value; }
INLINE vf32 i32_to_f32(vi32 a) { return __builtin_convertvector(a, vf32); }
INLINE vi32 magnitude_bits(vf32 a) { return (vi32)a & F32_MAGNITUDE_MASK; }
INLINE vf32 f32_abs(vf32 a) { return (vf32)magnitude_bits(a); }
INLINE vi32 i32_select(vi32 mask, vi32 yes, vi32 no) { return (mask & yes) | (~mask & no); }
INLINE vf32 f32_or_zero(vi32 mask, vf32 a) { return (vf32)(mask & (vi32)a); }

INLINE vi32 lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_i32(numbers);
}

/* NaN gives `low`. */
INLINE vf32 f32_clamp(vf32 a, float low, float high) { return f32_min(f32_max(a, f32_all(low)), f32_all(high)); }

/* Added to a float below 2^22 in magnitude, this rounds it to an integer and leaves that in the low bits. */
#define ROUNDING_BIAS 0x1.8p23F

/* 1 / a, or 0 where that is not finite. */
INLINE vf32 f32_inverse(vf32 a) {
    const vf32 inverse = 1.0F / a;
    return f32_or_zero(magnitude_bits(inverse) < F32_INFINITY_BITS, inverse);
}

INLINE vf32 f32_round_to_f16(vf32 a) {
    uint16_t halves[LANES];
    store_f16_narrowed(halves, a);
    return load_f16_widened(halves);
}

#if defined(INGOT_SIMD_AVX512)
#include "codec/simd/avx512.h"
#elif defined(INGOT_SIMD_AVX2)
#include "codec/simd/avx2.h"
#elif defined(INGOT_SIMD_NEON)
#include "codec/simd/neon.h"
#else
#include "codec/simd/portable.h"
#endif

#endif
