/* Tensors that quantize a matrix as they are read. A block's scale depends on that block alone, and a code on its row,
 * so the codes and the scales agree however each is cut up between threads. */
#ifndef INGOT_TENSOR_AFFINE_ROUNDING_H
#define INGOT_TENSOR_AFFINE_ROUNDING_H

#include "tensor/feedback.h"

typedef struct {
    ingot_tensor *matrix;
    uint64_t block_rows, block_columns; /* Blocks at an edge may be short. */
    /* F8_E4M3; F4_E2M1; I4, which is stored raised by 8; or U4, for NF4 with the high nibble first. */
    ingot_dtype code_dtype;
    float top; /* What a block's largest magnitude is scaled to. */
    ingot_dtype scale_dtype;
    ingot_tensor *global_scale; /* NULL, or one F32 by which a reader divides every scale. */
    /* NULL, or a value for each column, to fit scales by. Codes then have 4 bits, and rows are whole blocks. */
    ingot_tensor *importance;
    ingot_feedback *feedback; /* NULL to round to nearest. It needs importance, and has steps of 1. */
} ingot_rounding;

/* Each row's codes, as whole units of `dtype`. Reading either tensor fails if a value is not finite. */
ingot_status ingot_rounded_codes_new(const ingot_rounding *rounding, ingot_dtype dtype, ingot_tensor **out,
                                     ingot_error *err);
ingot_status ingot_rounded_scales_new(const ingot_rounding *rounding, ingot_tensor **out, ingot_error *err);

#endif
