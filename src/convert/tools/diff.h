/* A comparison of two models. */
#ifndef INGOT_CONVERT_TOOLS_DIFF_H
#define INGOT_CONVERT_TOOLS_DIFF_H

#include <ingot/diff.h>

#include "format/model.h"
#include "tensor/distance.h"

typedef struct {
    ingot_tensor_pair pair;
    const ingot_entry *a, *b;
    ingot_error_sums sums;
} ingot_diff_row;

typedef struct {
    ingot_key_difference difference;
    ingot_value a, b; /* What the difference points to. */
} ingot_diff_key_row;

struct ingot_diff {
    const ingot_model *a, *b; /* The caller's. */
    ingot_model *translated;  /* NULL, or one of them under llama.cpp's names. */
    ingot_model *resolved;    /* NULL, or the one that is a GGUF, as it would leave GGUF. */
    ingot_diff_row *rows;
    size_t row_count;
    ingot_distance total;
    ingot_diff_key_row *keys;
    size_t key_count;
    ingot_notes notes;
};

#endif
