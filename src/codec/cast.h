/* The kernels of plain and packed types take whole steps of values. These run one over input of any length. */
#ifndef INGOT_CODEC_CAST_H
#define INGOT_CODEC_CAST_H

#include <ingot/codec.h>

enum { INGOT_CAST_STEP = 64 }; /* Values: they fill a vector of bytes, and whole bytes at any bit width. */

/* As in ingot_codec, but `count` is a multiple of INGOT_CAST_STEP. */
typedef void ingot_decode_steps_fn(const uint8_t *src, float *dst, size_t count);
typedef size_t ingot_encode_steps_fn(const float *src, uint8_t *dst, size_t count, ingot_overflow overflow);

/* `bits` is the width of a stored element. The spare bits of the last byte are ignored, or written as zero. */
void ingot_cast_decode(ingot_decode_steps_fn *decode, size_t bits, const uint8_t *src, float *dst, size_t count);
size_t ingot_cast_encode(ingot_encode_steps_fn *encode, size_t bits, const float *src, uint8_t *dst, size_t count,
                         ingot_overflow overflow);

#endif
