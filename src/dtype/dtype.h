/* Dtype facts for the rest of the library. */
#ifndef INGOT_SRC_DTYPE_H
#define INGOT_SRC_DTYPE_H

#include <ingot/dtype.h>

#include "dtype/table.h"

#define INGOT_DTYPE_ROW_NUMBER(name, ...) INGOT_DTYPE_ROW_##name,
enum { INGOT_DTYPE_TABLE(INGOT_DTYPE_ROW_NUMBER) INGOT_DTYPE_COUNT };

/* A multiple of every dtype's block, so a cut at a multiple of this many values splits no block and no byte. */
enum { INGOT_LARGEST_BLOCK = 256 };

/* Refuses a number from a caller that is no dtype. */
ingot_status ingot_dtype_check(ingot_dtype dtype, ingot_error *err);

/* Storage bytes, for a count that is already known to be valid. */
uint64_t ingot_dtype_bytes_of(ingot_dtype dtype, uint64_t count);

/* Refuses a quantized dtype unless the shape's rows are whole blocks of it. */
ingot_status ingot_check_rows_of_blocks(ingot_dtype dtype, const uint64_t *shape, size_t rank, ingot_error *err);

/* The unit that copies move: a block of a quantized dtype, and an element of any other. */
uint64_t ingot_unit_elements(ingot_dtype dtype);
size_t ingot_unit_bits(ingot_dtype dtype);

bool ingot_dtype_is_complex(ingot_dtype dtype);
/* Booleans and packed integers included. */
bool ingot_dtype_is_integer(ingot_dtype dtype);

int ingot_dtype_ggml_id(ingot_dtype dtype); /* -1 if ggml lacks it. */
bool ingot_dtype_find_ggml_id(uint32_t id, ingot_dtype *out);

/* Floats and block types. */
static inline bool ingot_dtype_is_real(ingot_dtype dtype) {
    return ingot_dtype_is_float(dtype) || ingot_dtype_is_quantized(dtype);
}

#endif
