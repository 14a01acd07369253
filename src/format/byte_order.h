/* Big-endian data, seen as little-endian. */
#ifndef INGOT_FORMAT_BYTE_ORDER_H
#define INGOT_FORMAT_BYTE_ORDER_H

#include <ingot/buffer.h>
#include <ingot/dtype.h>

/* Reverses each of `count` numbers of 1, 2, 4 or 8 bytes. */
void ingot_swap_numbers(uint8_t *bytes, size_t width, size_t count);

/* A buffer of `length` bytes, whole blocks of `dtype`, that reads `source` from `offset` and swaps every number on the
 * way: elements, the halves of complex ones, and the wide fields of quantized blocks. */
ingot_status ingot_buffer_swapped(ingot_buffer *source, uint64_t offset, uint64_t length, ingot_dtype dtype,
                                  ingot_buffer **out, ingot_error *err);

#endif
