/* The wide types have more than 24 significant bits, so F32 cannot carry their values. */
#ifndef INGOT_CODEC_WIDE_H
#define INGOT_CODEC_WIDE_H

#include <ingot/codec.h>

/* F64, and integers of 32 or 64 bits. */
bool ingot_is_wide(ingot_dtype dtype);

/* From one wide type to another, from F64 to F32, or from F32 to a wide integer. Returns `count`, or the index of the
 * first value that it refuses. */
size_t ingot_cast_wide(ingot_dtype from, const void *src, ingot_dtype to, uint8_t *dst, size_t count,
                       ingot_overflow overflow);

/* `values` are the nearest F32 to the wide values at `src`. This keeps them finite where the originals are. With
 * `to_odd` it also sets the last bit of an inexact one, so that rounding it to a narrower type gives what rounding the
 * original would. */
void ingot_mend_stand_ins(ingot_dtype from, const uint8_t *src, float *values, size_t count, bool to_odd);

/* The wide value at `index`, rounded if need be. */
double ingot_wide_value(ingot_dtype from, const uint8_t *src, size_t index);

#endif
