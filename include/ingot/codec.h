/* Values to stored bytes, and back.
 *
 * Calls run on the calling thread and take pointers of any alignment. The source and the destination must not overlap.
 * Results are the same on every instruction set, whatever the caller's rounding or flush-to-zero mode. */
#ifndef INGOT_CODEC_H
#define INGOT_CODEC_H

#include <ingot/dtype.h>

INGOT_BEGIN_DECLS

/* What becomes of a value that is too large for its new type. */
typedef enum ingot_overflow {
    /* Floats do as in ml_dtypes: they become infinity, or NaN if they lack that, or else their largest value. NVFP4
     * clamps. Other types fail with INGOT_ERR_OUT_OF_RANGE. */
    INGOT_OVERFLOW_DEFAULT = 0,
    /* It becomes the nearest finite value. So does infinity, unless it is for a block. */
    INGOT_OVERFLOW_SATURATE = 1,
    /* Every type fails. A NaN or infinity that was there already is kept if the new type has one. */
    INGOT_OVERFLOW_ERROR = 2
} ingot_overflow;

/* How widely the searched formats search. The others ignore it. */
typedef enum ingot_effort {
    INGOT_EFFORT_DEFAULT = 0, /* No more error than ggml has. */
    INGOT_EFFORT_BEST = 1     /* Less error, in several times the time. */
} ingot_effort;

typedef struct ingot_encode_options {
    size_t struct_size; /* sizeof(ingot_encode_options) */
    /* How much each column's error matters, such as its mean squared activation: one finite, non-negative number per
     * column, or NULL. Types that have no search ignore it. */
    const float *importance;
    ingot_overflow overflow;
    ingot_effort effort;
} ingot_encode_options;

/* Whether ingot_encode() takes the dtype. It takes every real-valued one. */
INGOT_API bool ingot_dtype_can_encode(ingot_dtype dtype);

/* Whether ingot_decode() takes the dtype. It takes every real-valued one. */
INGOT_API bool ingot_dtype_can_decode(ingot_dtype dtype);

/* Encodes a row-major matrix into ingot_dtype_storage_bytes(dtype, rows * columns) bytes. `options` may be NULL.
 *
 * Casts round once, to nearest with ties to even. BOOL stores whether the value is not zero. Integers refuse NaN.
 * Quantized types need rows of whole blocks. They refuse NaN and infinity
 * (INGOT_ERR_NOT_FINITE), and values whose block scale would not be finite (INGOT_ERR_OUT_OF_RANGE). The message
 * gives the value's index, and `dst` may then be partly written. */
INGOT_API ingot_status ingot_encode(ingot_dtype dtype, const float *src, void *dst, size_t rows, size_t columns,
                                    const ingot_encode_options *options, ingot_error *err);

/* Decodes `count` stored values to F32. For a quantized type that is a whole number of blocks, or else
 * INGOT_ERR_PARTIAL_QUANTIZED_BLOCK. Every bit pattern is accepted. */
INGOT_API ingot_status ingot_decode(ingot_dtype dtype, const void *src, float *dst, size_t count, ingot_error *err);

/* The instruction set in use: "portable", "avx2", "avx512" or "neon". It is the best that the CPU has, capped by the
 * environment variable INGOT_ISA, which is read once. If that names no instruction set, this gives NULL and calls
 * that need a codec fail. */
INGOT_API const char *ingot_isa(void);

INGOT_END_DECLS

#endif
