/* Element types. Each stores a block of `block_elements` values in `block_bytes` bytes, little-endian. */
#ifndef INGOT_DTYPE_H
#define INGOT_DTYPE_H

#include <ingot/error.h>

INGOT_BEGIN_DECLS

/* The numbers are fixed for good, and run from 0 to ingot_dtype_count() - 1. */
typedef enum ingot_dtype {
    INGOT_DTYPE_F32 = 0,
    INGOT_DTYPE_F16 = 1,
    INGOT_DTYPE_BF16 = 2,
    INGOT_DTYPE_F64 = 3,
    INGOT_DTYPE_F8_E4M3 = 4,
    INGOT_DTYPE_F8_E4M3_FNUZ = 5,
    INGOT_DTYPE_F8_E5M2 = 6,
    INGOT_DTYPE_F8_E5M2_FNUZ = 7,
    INGOT_DTYPE_C64 = 8,
    INGOT_DTYPE_C128 = 9,
    INGOT_DTYPE_I8 = 10,
    INGOT_DTYPE_I16 = 11,
    INGOT_DTYPE_I32 = 12,
    INGOT_DTYPE_I64 = 13,
    INGOT_DTYPE_U8 = 14,
    INGOT_DTYPE_U16 = 15,
    INGOT_DTYPE_U32 = 16,
    INGOT_DTYPE_U64 = 17,
    INGOT_DTYPE_BOOL = 18,
    INGOT_DTYPE_I4 = 19,
    INGOT_DTYPE_U4 = 20,
    INGOT_DTYPE_F4_E2M1 = 21,
    INGOT_DTYPE_Q4_0 = 22,
    INGOT_DTYPE_Q4_1 = 23,
    INGOT_DTYPE_Q5_0 = 24,
    INGOT_DTYPE_Q5_1 = 25,
    INGOT_DTYPE_Q8_0 = 26,
    INGOT_DTYPE_Q8_1 = 27,
    INGOT_DTYPE_Q2_K = 28,
    INGOT_DTYPE_Q3_K = 29,
    INGOT_DTYPE_Q4_K = 30,
    INGOT_DTYPE_Q5_K = 31,
    INGOT_DTYPE_Q6_K = 32,
    INGOT_DTYPE_Q8_K = 33,
    INGOT_DTYPE_IQ1_S = 34,
    INGOT_DTYPE_IQ1_M = 35,
    INGOT_DTYPE_IQ2_XXS = 36,
    INGOT_DTYPE_IQ2_XS = 37,
    INGOT_DTYPE_IQ2_S = 38,
    INGOT_DTYPE_IQ3_XXS = 39,
    INGOT_DTYPE_IQ3_S = 40,
    INGOT_DTYPE_IQ4_NL = 41,
    INGOT_DTYPE_IQ4_XS = 42,
    INGOT_DTYPE_BITSET = 43,
    INGOT_DTYPE_I2 = 44,
    INGOT_DTYPE_I1 = 45,
    INGOT_DTYPE_U2 = 46,
    INGOT_DTYPE_U1 = 47,
    INGOT_DTYPE_T2 = 48,
    INGOT_DTYPE_T1 = 49,
    INGOT_DTYPE_F8_E8M0 = 50,
    INGOT_DTYPE_F6_E2M3 = 51,
    INGOT_DTYPE_F6_E3M2 = 52,
    INGOT_DTYPE_TQ1_0 = 53,
    INGOT_DTYPE_TQ2_0 = 54,
    INGOT_DTYPE_MXFP4 = 55,
    INGOT_DTYPE_NVFP4 = 56,
    INGOT_DTYPE_Q1_0 = 57,
    INGOT_DTYPE_Q2_0 = 58
} ingot_dtype;

/* How many dtypes the running library has, which may be more than this header lists. */
INGOT_API size_t ingot_dtype_count(void);

/* Finds a dtype by its name in any letter case, or by its NumPy, ml_dtypes, PyTorch or safetensors spelling. Fails with
 * INGOT_ERR_UNSUPPORTED_DTYPE. */
INGOT_API ingot_status ingot_dtype_parse(const char *text, ingot_dtype *out, ingot_error *err);

/* The name that output shows, such as "Q4_K", which the library owns. NULL for a number that is no dtype. */
INGOT_API const char *ingot_dtype_name(ingot_dtype dtype);

/* The bytes of one block: 4 for F32, 1 for I4 and 144 for Q4_K. 0 for a number that is no dtype. */
INGOT_API size_t ingot_dtype_block_bytes(ingot_dtype dtype);

/* The values in one block: 1 for F32, 2 for I4 and 256 for Q4_K. 0 for a number that is no dtype. */
INGOT_API size_t ingot_dtype_block_elements(ingot_dtype dtype);

/* The bits of one element. 0 for a quantized type, whose values share scales, and for a number that is no dtype. */
INGOT_API unsigned ingot_dtype_bit_width(ingot_dtype dtype);

/* Whether every backend supports the type. Like each predicate, it is false for a number that is no dtype. */
INGOT_API bool ingot_dtype_is_universal(ingot_dtype dtype);

/* Whether each element is a real floating-point number, of any width. Quantized and complex types are not. */
INGOT_API bool ingot_dtype_is_float(ingot_dtype dtype);

/* Whether the type is I8, I16, I32 or I64. */
INGOT_API bool ingot_dtype_is_signed_int(ingot_dtype dtype);

/* Whether the type's elements are narrower than a byte. The first lies in a byte's lowest bits. */
INGOT_API bool ingot_dtype_is_packed(ingot_dtype dtype);

/* Whether the type is I4, I2 or I1. */
INGOT_API bool ingot_dtype_is_packed_signed(ingot_dtype dtype);

/* Whether the type is one of ggml's block formats, whose values share scales within a block. */
INGOT_API bool ingot_dtype_is_quantized(ingot_dtype dtype);

/* Whether each element takes whole bytes of its own: the type is neither packed nor quantized. */
INGOT_API bool ingot_dtype_is_plain(ingot_dtype dtype);

/* The storage units that `count` elements take: elements if the type is plain, bytes (rounded up) if it is packed, and
 * blocks if it is quantized. Fails with INGOT_ERR_PARTIAL_QUANTIZED_BLOCK. */
INGOT_API ingot_status ingot_dtype_storage_units(ingot_dtype dtype, uint64_t count, uint64_t *out, ingot_error *err);

/* The bytes that `count` elements take. Packed types round up to a byte.
 * Fails with INGOT_ERR_PARTIAL_QUANTIZED_BLOCK or INGOT_ERR_OVERFLOW. */
INGOT_API ingot_status ingot_dtype_storage_bytes(ingot_dtype dtype, uint64_t count, uint64_t *out, ingot_error *err);

/* The dtype's number in ggml's ggml_type. Fails with INGOT_ERR_UNSUPPORTED_DTYPE if ggml lacks the type. */
INGOT_API ingot_status ingot_dtype_to_ggml(ingot_dtype dtype, uint32_t *out, ingot_error *err);

/* The dtype that has this number in ggml's ggml_type. Fails with INGOT_ERR_UNSUPPORTED_DTYPE. */
INGOT_API ingot_status ingot_dtype_from_ggml(uint32_t id, ingot_dtype *out, ingot_error *err);

/* The dtype's number in ONNX's TensorProto.DataType. Fails with INGOT_ERR_UNSUPPORTED_DTYPE if ONNX lacks the type. */
INGOT_API ingot_status ingot_dtype_to_onnx(ingot_dtype dtype, uint32_t *out, ingot_error *err);

/* The dtype that has this number in ONNX's TensorProto.DataType. Fails with INGOT_ERR_UNSUPPORTED_DTYPE. */
INGOT_API ingot_status ingot_dtype_from_onnx(uint32_t id, ingot_dtype *out, ingot_error *err);

/* How a schema's JSON spells the dtype: by its name, except for "Bool", "Bitset" and "F8" (F8_E5M2). NULL for a number
 * that is no dtype. */
INGOT_API const char *ingot_dtype_json_name(ingot_dtype dtype);

/* Finds a dtype by its name or by its spelling in a schema's JSON, in exactly that letter case. Fails with
 * INGOT_ERR_UNSUPPORTED_DTYPE. */
INGOT_API ingot_status ingot_dtype_from_json_name(const char *text, ingot_dtype *out, ingot_error *err);

/* A dtype's content address. It describes only the block's bytes, so equal ones never make dtypes interchangeable. */
typedef struct ingot_shape_identity {
    const char *iri;     /* The same for every dtype. */
    uint64_t id;         /* The block's bytes, which is also its site count. */
    uint64_t cycle_size; /* 256 to that power, or UINT64_MAX if that is less. */
} ingot_shape_identity;

/* The content address of the dtype's block. All zeros for a number that is no dtype. */
INGOT_API ingot_shape_identity ingot_dtype_shape_identity(ingot_dtype dtype);

INGOT_END_DECLS

#endif
