/* The one table of element types.
 *
 * Columns: name; bytes and elements of a block; bit width (0 where elements have none); flags; ggml id and ONNX id
 * (-1 for none); the codec in src/codec/formats/; other spellings.
 * Flags: Universal, Float, Signed integer, Packed, packed and sigNed, Quantized. */
#ifndef INGOT_DTYPE_TABLE_H
#define INGOT_DTYPE_TABLE_H

/* clang-format off */
#define INGOT_DTYPE_TABLE(ROW) \
    ROW(F32,            4,   1,  32, U | F,  0,  1, f32,          "float32 fp32 float single") \
    ROW(F16,            2,   1,  16, F,      1, 10, f16,          "float16 fp16 half") \
    ROW(BF16,           2,   1,  16, F,     30, 16, bf16,         "bfloat16") \
    ROW(F64,            8,   1,  64, U | F, 28, 11, f64,          "float64 fp64 double") \
    ROW(F8_E4M3,        1,   1,   8, F,     43, 17, f8_e4m3,      "f8e4m3 float8_e4m3fn f8_e4m3fn fp8_e4m3") \
    ROW(F8_E4M3_FNUZ,   1,   1,   8, F,     -1, 18, f8_e4m3_fnuz, "f8_e4m3fnuz float8_e4m3fnuz") \
    ROW(F8_E5M2,        1,   1,   8, F,     -1, 19, f8_e5m2,      "f8 f8e5m2 float8e5m2 float8_e5m2 fp8_e5m2") \
    ROW(F8_E5M2_FNUZ,   1,   1,   8, F,     -1, 20, f8_e5m2_fnuz, "f8_e5m2fnuz float8_e5m2fnuz") \
    ROW(C64,            8,   1,  64, 0,     -1, 14, none,         "complex64 cfloat") \
    ROW(C128,          16,   1, 128, 0,     -1, 15, none,         "complex128 cdouble") \
    ROW(I8,             1,   1,   8, U | S, 24,  3, i8,           "int8") \
    ROW(I16,            2,   1,  16, U | S, 25,  5, i16,          "int16 short") \
    ROW(I32,            4,   1,  32, U | S, 26,  6, i32,          "int32") \
    ROW(I64,            8,   1,  64, U | S, 27,  7, i64,          "int64 long") \
    ROW(U8,             1,   1,   8, U,     -1,  2, u8,           "uint8") \
    ROW(U16,            2,   1,  16, U,     -1,  4, u16,          "uint16") \
    ROW(U32,            4,   1,  32, U,     -1, 12, u32,          "uint32") \
    ROW(U64,            8,   1,  64, U,     -1, 13, u64,          "uint64") \
    ROW(BOOL,           1,   1,   8, U,     -1,  9, boolean,      "bool_") \
    ROW(I4,             1,   2,   4, P | N, -1, 22, i4,           "int4") \
    ROW(U4,             1,   2,   4, P,     -1, 21, u4,           "uint4") \
    ROW(F4_E2M1,        1,   2,   4, P | F, -1, 23, f4_e2m1,      "f4 float4_e2m1fn") \
    ROW(Q4_0,          18,  32,   0, Q,      2, -1, q4_0,         "") \
    ROW(Q4_1,          20,  32,   0, Q,      3, -1, q4_1,         "") \
    ROW(Q5_0,          22,  32,   0, Q,      6, -1, q5_0,         "") \
    ROW(Q5_1,          24,  32,   0, Q,      7, -1, q5_1,         "") \
    ROW(Q8_0,          34,  32,   0, Q,      8, -1, q8_0,         "") \
    ROW(Q8_1,          36,  32,   0, Q,      9, -1, q8_1,         "") \
    ROW(Q2_K,          84, 256,   0, Q,     10, -1, q2_k,         "") \
    ROW(Q3_K,         110, 256,   0, Q,     11, -1, q3_k,         "") \
    ROW(Q4_K,         144, 256,   0, Q,     12, -1, q4_k,         "") \
    ROW(Q5_K,         176, 256,   0, Q,     13, -1, q5_k,         "") \
    ROW(Q6_K,         210, 256,   0, Q,     14, -1, q6_k,         "") \
    ROW(Q8_K,         292, 256,   0, Q,     15, -1, q8_k,         "") \
    ROW(IQ1_S,         50, 256,   0, Q,     19, -1, iq1_s,        "") \
    ROW(IQ1_M,         56, 256,   0, Q,     29, -1, iq1_m,        "") \
    ROW(IQ2_XXS,       66, 256,   0, Q,     16, -1, iq2_xxs,      "") \
    ROW(IQ2_XS,        74, 256,   0, Q,     17, -1, iq2_xs,       "") \
    ROW(IQ2_S,         82, 256,   0, Q,     22, -1, iq2_s,        "") \
    ROW(IQ3_XXS,       98, 256,   0, Q,     18, -1, iq3_xxs,      "") \
    ROW(IQ3_S,        110, 256,   0, Q,     21, -1, iq3_s,        "") \
    ROW(IQ4_NL,        18,  32,   0, Q,     20, -1, iq4_nl,       "") \
    ROW(IQ4_XS,       136, 256,   0, Q,     23, -1, iq4_xs,       "") \
    ROW(BITSET,         1,   1,   8, 0,     -1, -1, u8,           "") \
    ROW(I2,             1,   4,   2, P | N, -1, 26, i2,           "int2") \
    ROW(I1,             1,   8,   1, P | N, -1, -1, i1,           "int1") \
    ROW(U2,             1,   4,   2, P,     -1, 25, u2,           "uint2") \
    ROW(U1,             1,   8,   1, P,     -1, -1, u1,           "uint1") \
    ROW(T2,             1,   4,   2, P,     -1, -1, t2,           "") \
    ROW(T1,             1,   8,   1, P,     -1, -1, t1,           "") \
    ROW(F8_E8M0,        1,   1,   8, F,     -1, 24, f8_e8m0,      "float8_e8m0fnu") \
    ROW(F6_E2M3,        3,   4,   6, P | F, -1, 27, f6_e2m3,      "float6_e2m3fn") \
    ROW(F6_E3M2,        3,   4,   6, P | F, -1, 28, f6_e3m2,      "float6_e3m2fn") \
    ROW(TQ1_0,         54, 256,   0, Q,     34, -1, tq1_0,        "") \
    ROW(TQ2_0,         66, 256,   0, Q,     35, -1, tq2_0,        "") \
    ROW(MXFP4,         17,  32,   0, Q,     39, -1, mxfp4,        "") \
    ROW(NVFP4,         36,  64,   0, Q,     40, -1, nvfp4,        "") \
    ROW(Q1_0,          18, 128,   0, Q,     41, -1, q1_0,         "") \
    ROW(Q2_0,          18,  64,   0, Q,     42, -1, q2_0,         "")
/* clang-format on */

#endif
