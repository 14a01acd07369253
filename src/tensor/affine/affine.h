/* The tensor that every scheme's layers become: packed codes, with a scale for each group of them.
 *
 *     value = (level of the code - zero point) * scale + bias
 *
 * It is a matrix of `rows` by `columns`, whose rows may stand for several leading axes. Its components are tensors too,
 * and a scheme that stores one the other way round gives a transposed view of it. */
#ifndef INGOT_TENSOR_AFFINE_AFFINE_H
#define INGOT_TENSOR_AFFINE_AFFINE_H

#include "tensor/tensor.h"

/* Where the code of row n and column k lies, in a matrix of units: bytes or 32-bit words. A unit holds P codes. */
typedef enum {
    INGOT_CODES_ARE_LEVELS,    /* Unit [n, k] is I8, F8_E4M3 or F8_E5M2, and is the level. */
    INGOT_CODES_ALONG_ROW,     /* Field k of row n, taken as one little-endian bit string. */
    INGOT_CODES_HIGH_FIRST,    /* Byte [n, k / 2], where even columns are the high nibbles. */
    INGOT_CODES_NEAR_ROWS,     /* Field n % P of unit [n / P, k]. */
    INGOT_CODES_EVEN_ODD_ROWS, /* The same, but a unit has its even rows first and then its odd ones. */
    INGOT_CODES_FAR_ROWS,      /* Field n / R of unit [n % R, k], in a matrix of R rows. */
} ingot_code_layout;

/* What becomes of every scale first. */
typedef enum { INGOT_NO_FACTOR, INGOT_TIMES_FACTOR, INGOT_OVER_FACTOR, INGOT_FACTOR_OVER_SCALE } ingot_factor_use;

typedef struct {
    uint64_t rows, columns;

    ingot_tensor *codes;
    ingot_code_layout packing;
    unsigned bits;
    uint32_t added_to_words; /* To each whole unit, before its fields are taken. */
    bool has_codebook;       /* Otherwise a code is its own level. */
    bool is_fp4;             /* The codebook is E2M1. */
    float codebook[16];

    uint64_t group_rows, group_columns; /* A group is a box. Zeros make it one whole row. */
    /* A matrix each, of any real dtype, with a value for each group. Each may be NULL. */
    ingot_tensor *scales, *zero_points, *biases;
    float zero_point; /* Of every group, or added to `zero_points`. */
    ingot_factor_use factor_use;
    float factor;
    /* NULL, or a vector that gives each column's group. Then groups are one row high, and have no biases. */
    ingot_tensor *group_index;
    /* Set by ingot_affine_new(), which also transposes the scales and zero points if it keeps the index. */
    uint64_t indexed_groups;
} ingot_affine;

/* Gives it the levels of E2M1. */
void ingot_affine_use_fp4(ingot_affine *affine);

/* An F32 tensor, of rank 2 or more. It retains the components, whose shapes the caller has
 * checked. Reads a group index, to check its range; if that puts the columns in equal runs, it is not needed again. */
ingot_status ingot_affine_new(const ingot_affine *affine, const uint64_t *shape, size_t rank, ingot_tensor **out,
                              ingot_error *err);

/* NULL unless ingot_affine_new() made the tensor. */
const ingot_affine *ingot_affine_of(const ingot_tensor *tensor);

#endif
