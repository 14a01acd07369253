/* The tensor that every scheme's layers become: packed codes, with a scale for each group of them.
 *
 *     value = (level of the code - zero point) * scale + bias
 *
 * It is a matrix of `rows` by `columns`, whose rows may stand for several leading axes. Its components are tensors too,
 * and a scheme that stores one the other way round gives a transposed view of it. */
#ifndef INGOT_CHECKPOINT_PACKED_H
#define INGOT_CHECKPOINT_PACKED_H

#include "tensor/tensor.h"

/* Where the code of row n and column k lies, in a matrix of units: bytes or 32-bit words. A unit holds P codes. */
typedef enum {
    INGOT_PACKED_NOT,           /* Unit [n, k] is an I8 or an F8_E4M3, and is the level. */
    INGOT_PACKED_ALONG_ROW,     /* Field k of row n, taken as one little-endian bit string. */
    INGOT_PACKED_HIGH_FIRST,    /* Byte [n, k / 2], where even columns are the high nibbles. */
    INGOT_PACKED_NEAR_ROWS,     /* Field n % P of unit [n / P, k]. */
    INGOT_PACKED_EVEN_ODD_ROWS, /* The same, but a unit has its even rows first and then its odd ones. */
    INGOT_PACKED_FAR_ROWS,      /* Field n / R of unit [n % R, k], in a matrix of R rows. */
} ingot_code_layout;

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
    /* Every scale is multiplied, or divided, by `factor` first. */
    enum { INGOT_NO_FACTOR, INGOT_TIMES_FACTOR, INGOT_OVER_FACTOR } factor_use;
    float factor;
    /* NULL, or a vector that gives each column's group. Then groups are one row high, and have no biases. */
    ingot_tensor *group_index;
    /* Set by ingot_packed_new(), which also transposes the scales and zero points if it keeps the index. */
    uint64_t indexed_groups;
} ingot_packed;

/* Gives it the levels of E2M1. */
void ingot_packed_use_fp4(ingot_packed *packed);

/* An F32 tensor, of rank 2 or more. It retains the components, whose shapes the caller has
 * checked. Reads a group index, to check its range; if that puts the columns in equal runs, it is not needed again. */
ingot_status ingot_packed_new(const ingot_packed *packed, const uint64_t *shape, size_t rank, ingot_tensor **out,
                              ingot_error *err);

/* NULL unless ingot_packed_new() made the tensor. */
const ingot_packed *ingot_packed_of(const ingot_tensor *tensor);

#endif
